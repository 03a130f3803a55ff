#include "train/step/device_step.h"

#include <cmath>

#include "runtime/transfer.h"

namespace burnish::train {

DeviceStep::DeviceStep(Update& update, Gradient gradient, const runtime::Target& target)
    : update_(update),
      gradient_(std::move(gradient)),
      device_(runtime::device_of(target)),
      function_(std::bind_front(&DeviceStep::build, this), target, update.overwrites()) {}

ir::Values DeviceStep::build(const ir::Values& inputs, ir::Reader& reader) const {
  const auto first_of_batch = inputs.begin() + static_cast<int64_t>(update_.argument_count());
  const ir::Values arguments(inputs.begin(), first_of_batch);
  ir::Values gradients = gradient_(update_.weights_among(arguments), {first_of_batch, inputs.end()}, reader);
  const ir::Values totals = ir::part(gradients, update_.weight_count(), gradients.size());
  gradients.resize(update_.weight_count());
  ir::Values outputs = update_.trace(arguments, gradients, totals[0], totals[1]);
  outputs.insert(outputs.end(), totals.begin(), totals.end());
  return outputs;
}

const Batch& DeviceStep::upload(const Batch& batch) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): this one is a member
  if (&batch == &uploaded_) return batch;
  uploaded_ = batch;
  buffers_.resize(batch.inputs.size() + batch.targets.size());
  auto buffer = buffers_.begin();
  for (Arrays* arrays : {&uploaded_.inputs, &uploaded_.targets}) {
    for (Array& array : *arrays) {
      if (!*buffer || buffer->bytes() < array.bytes()) {
        *buffer = runtime::uninitialized_on(device_, {DType::UInt8, {static_cast<int64_t>(array.bytes())}});
      }
      const Array placed(array.type(), (buffer++)->storage(), device_);
      runtime::transfer(placed, array);
      array = placed;
    }
  }
  return uploaded_;
}

void DeviceStep::bind(const Batch& batch, double learning_rate) {
  const std::span<const Array> arguments = update_.arguments(learning_rate);
  inputs_.assign(arguments.begin(), arguments.end());
  upload(batch);
  for (const Arrays* arrays : {&uploaded_.inputs, &uploaded_.targets})
    inputs_.insert(inputs_.end(), arrays->begin(), arrays->end());
}

size_t DeviceStep::arena_bytes(const Batch& batch) {
  bind(batch, 0);
  return function_.arena_bytes(inputs_);
}

std::vector<double> DeviceStep::take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile) {
  bind(batch, learning_rate);
  function_.run(inputs_, outputs_, runtime::Results::OnDevice);
  if (meanwhile) meanwhile();
  std::vector<double> totals;
  for (size_t i = update_.weight_count() * update_.slots(); i < outputs_.size(); ++i)
    totals.push_back(runtime::to_host(outputs_[i]).get<double>(0));
  if (totals[1] > 0 && std::isfinite(totals[0])) update_.set_steps(update_.steps() + 1);
  return totals;
}

}  // namespace burnish::train
