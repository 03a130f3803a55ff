#pragma once

#include "onnx/edits/layers.h"

namespace burnish::importer {

/// Two small weights whose product is added to a layer's.
/// Beside a product they are [inputs, rank] and [rank, outputs]; beside a convolution, [rank, inputs, window...] and
/// [outputs, rank, 1...].
struct LoraFactors {
  std::string weight, down, up;

  /// As in the Layer. The factors can be folded into their weight unless that is quantised.
  bool is_quantised = false;
  bool has_outputs_first = false;
  double factor = 1;

  /// What the factors' product is multiplied by.
  double scale = 1;
};

/// Adds two factors beside each layer whose weight is `wanted`, and is used by layers alone. The second of each starts
/// at zero, so the model computes what it did.
std::vector<LoraFactors> add_lora_factors(Editor& editor, int64_t rank, uint64_t seed,
                                          const std::function<bool(const WeightInfo&)>& wanted, double scale = 1);

}  // namespace burnish::importer
