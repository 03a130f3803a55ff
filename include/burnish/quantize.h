#pragma once

#include "burnish/model.h"

namespace burnish {

struct QuantizeOptions {
  /// 8 or 4.
  int64_t bits = 8;

  /// As in DataOptions, for the data that calibrates and scores the model.
  std::string task;
  std::string target;

  /// A file to write, which is checked before any work.
  std::string out;

  Notes on_note;
};

/// A model before or after it was quantised.
struct QuantizeFigures {
  size_t weight_bytes = 0;

  /// Absent without data that has labels.
  std::optional<Score> score;

  /// For one sample, in burnish. Absent if no input could be made up.
  std::optional<double> seconds;
};

struct QuantizeResult {
  QuantizeFigures before, after;

  /// How many layers compute in integers, only have their weights rounded, and stay as they were.
  int64_t integer_layers = 0, weight_only_layers = 0, float_layers = 0;
};

struct Quantized {
  Model model;
  QuantizeResult result;
};

/// A copy of the model with weights of fewer bits. See docs/quantize.md.
BURNISH_API Quantized quantize(const Model& model, const QuantizeOptions& options = {});

/// In 8 bits, the data calibrates the activations too. A model that it shows to be ruined is an Error.
BURNISH_API Quantized quantize(const Model& model, const Dataset& data, const QuantizeOptions& options = {});

}  // namespace burnish
