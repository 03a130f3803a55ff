#pragma once

#include "train/step/step.h"

namespace burnish::train {

/// Gradient caching, for a loss that needs all of a batch's predictions at once, as a contrastive one does. The
/// predictions are made a micro-batch at a time, and the loss gives their gradient. Each micro-batch is then run again
/// and takes its part of that. So memory holds one micro-batch's activations, for the price of a second forward pass.
class GradientCache {
 public:
  /// `predict` takes the weights as the step stores them. The loss gives `total_count` numbers.
  GradientCache(const Objective& objective, size_t weight_count, size_t total_count, const runtime::Target& target);

  /// For the batches of `with_gradients`: it has the real loss's totals and gradient, and couples no samples.
  static ir::Values loss(const ir::Values& predictions, const ir::Values& targets);

  /// The same inputs, with the predictions' gradients as targets. It predicts `rows` rows at a time.
  Batch with_gradients(const Batch& batch, const Arrays& weights, int64_t rows);

  /// A batch of the same types as that, to compile for. It computes nothing.
  Batch with_zero_gradients(const Batch& batch, const Arrays& weights) const;

 private:
  size_t total_count_;
  ir::Traceable prediction_;
  std::shared_ptr<size_t> prediction_count_ = std::make_shared<size_t>();
  runtime::Function predict_, differentiate_;
};

}  // namespace burnish::train
