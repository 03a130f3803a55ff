#include "train/network.h"

#include "graph/leaves.h"

namespace burnish::train {

ir::Values Network::trace(const ir::Values& inputs, ir::Reader& reader, const std::vector<size_t>& positions,
                          const ir::Values& values, const ir::Value& random_key) const {
  ir::Values all(weights.size());
  for (size_t i = 0; i < positions.size(); ++i) all[positions[i]] = values[i];
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i]) all[i] = ir::constant(weights[i]);
  }
  return file->trace(inputs, all, reader, random_key);
}

runtime::Function Network::inference() const {
  return runtime::Function(
      [network = *this](const ir::Values& inputs, ir::Reader& reader) { return network.trace(inputs, reader); },
      target);
}

ir::Values Network::sketch(const Arrays& inputs) const {
  ir::Values outputs;
  const auto keep_outputs = [&](const ir::Values& values, ir::Reader& reader) {
    outputs = trace(values, reader);
    return ir::Values{ir::scalar(0, DType::Float32)};
  };
  const runtime::Function function(keep_outputs, target);
  function(inputs);
  return outputs;
}

int64_t Network::fixed_batch() const {
  for (const importer::Port& port : file->inputs()) {
    if (port.shape && !port.shape->empty() && port.shape->front() > 0) return port.shape->front();
  }
  return 0;
}

}  // namespace burnish::train
