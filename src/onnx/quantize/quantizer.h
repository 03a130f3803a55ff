#pragma once

#include <set>

#include "onnx/message/editor.h"
#include "onnx/quantize/rounding.h"

namespace burnish::importer {

struct QuantizationPlan {
  int bits = 8;

  /// The layers that compute in integers, by their outputs' names. Of the others only the weights are rounded.
  std::set<std::string> integer_layers;

  /// For each tensor that `calibration_needs` names.
  std::map<std::string, ValueRange> ranges;
};

struct CalibrationNeeds {
  std::set<std::string> layers;  // that can compute in integers
  std::vector<std::string> tensors;
};

CalibrationNeeds calibration_needs(const Editor& editor);

struct QuantizedLayers {
  int64_t in_integers = 0, weights_alone = 0, in_float = 0;
};

QuantizedLayers quantize_graph(Editor& editor, const QuantizationPlan& plan);

}  // namespace burnish::importer
