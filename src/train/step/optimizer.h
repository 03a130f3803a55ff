#pragma once

#include <cstdint>

namespace burnish::train {

/// PyTorch's formulas and defaults, except that decay is off unless set.
struct Optimizer {
  enum class Kind : uint8_t { Sgd, Adam, AdamW };

  Kind kind = Kind::AdamW;
  double momentum = 0;  // SGD only
  double weight_decay = 0;

  /// The largest norm of all gradients together. Zero for no limit.
  double clip = 0;

  /// If not zero: the decay of an exponential moving average of the weights.
  double average_decay = 0;

  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
};

/// How the optimizer treats one weight.
struct WeightRule {
  bool decays = true;

  /// Multiplies the learning rate.
  double rate_factor = 1;

  /// A running statistic: its mean gradient is taken off it as it is, and counts for nothing in clipping.
  bool is_statistic = false;
};

}  // namespace burnish::train
