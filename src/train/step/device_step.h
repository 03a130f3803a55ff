#pragma once

#include "train/step/step.h"
#include "train/step/update.h"

namespace burnish::train {

/// The gradient and update programs as one, for a device that takes a whole step's batch at once. That is one launch
/// for the host to make, and no gradient outlives it.
class DeviceStep {
 public:
  /// From the weights, and a batch's inputs and targets: the gradients, and then the objective's totals.
  using Gradient = std::function<ir::Values(const ir::Values& weights, const ir::Values& batch, ir::Reader&)>;

  DeviceStep(Update& update, Gradient gradient, const runtime::Target& target);
  DeviceStep(const DeviceStep&) = delete;
  DeviceStep& operator=(const DeviceStep&) = delete;

  size_t arena_bytes(const Batch& batch);

  /// As in Step, but it gives the objective's totals.
  const Batch& upload(const Batch& batch);
  std::vector<double> take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile);

 private:
  ir::Values build(const ir::Values& inputs, ir::Reader& reader) const;
  void bind(const Batch& batch, double learning_rate);

  Update& update_;
  Gradient gradient_;
  const Device* device_;
  Arrays buffers_;  // bytes for each array of the largest batch so far
  Batch uploaded_;
  Arrays inputs_, outputs_;
  runtime::Function function_;
};

}  // namespace burnish::train
