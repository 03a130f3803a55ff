#include "train/network.h"

#include <algorithm>

#include "graph/leaves.h"
#include "graph/views.h"

namespace burnish::train {
namespace {

int64_t declared_batch(const importer::ModelFile& file) {
  for (const importer::Port& port : file.inputs()) {
    const bool is_switch = port.name == "use_cache_branch" || port.name == "cache_position";
    if (!is_switch && port.shape && !port.shape->empty() && port.shape->front() > 0) return port.shape->front();
  }
  return 0;
}

}  // namespace

ir::Values Network::trace(const ir::Values& inputs, ir::Reader& reader, const std::vector<size_t>& positions,
                          const ir::Values& values, importer::Tracing tracing) const {
  ir::Values all(weights.size());
  for (size_t i = 0; i < positions.size(); ++i) all[positions[i]] = values[i];
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i]) all[i] = ir::constant(weights[i]);
  }
  for (const Tie& tie : ties) all[tie.twin] = ir::transpose(all[tie.source], tie.order);
  if (is_widened) tracing.widen_from = declared_batch(*file);
  return file->trace(inputs, all, reader, tracing);
}

ir::Value Network::predict(const ir::Values& inputs, ir::Reader& reader, const std::vector<size_t>& positions,
                           const ir::Values& values, importer::Tracing tracing) const {
  tracing.output = loss_at;
  const ir::Value prediction =
      trace(inputs, reader, positions, values, std::move(tracing))[loss_at.empty() ? file->prediction() : 0];
  // A model that ends in squeeze() also drops the axis of a batch of one.
  const auto has_one_row = [](const ir::Value& value) { return value.rank() > 0 && value.dim(0) == 1; };
  const bool lost_its_row = !inputs.empty() && std::ranges::all_of(inputs, has_one_row) && !has_one_row(prediction);
  return lost_its_row ? ir::expand_dims(prediction, 0) : prediction;
}

const std::string& Network::prediction_name() const {
  return loss_at.empty() ? file->outputs()[file->prediction()].name : loss_at;
}

runtime::Function Network::inference() const {
  return runtime::Function(
      [network = *this](const ir::Values& inputs, ir::Reader& reader) { return network.trace(inputs, reader); },
      target);
}

ir::Values Network::sketch_prediction(const Arrays& inputs, const std::vector<size_t>& positions) const {
  Arrays arguments = inputs;
  for (const size_t position : positions) arguments.push_back(weights[position]);
  ir::Values results;
  const auto keep_results = [&](const ir::Values& values, ir::Reader& reader) {
    const auto first_weight = values.begin() + std::ssize(inputs);
    results.assign(first_weight, values.end());
    results.insert(results.begin(), predict({values.begin(), first_weight}, reader, positions, results));
    return ir::Values{ir::scalar(0, DType::Float32)};
  };
  runtime::Function(keep_results, {.threads = target.threads})(arguments);
  return results;
}

int64_t Network::fixed_batch() const { return is_widened ? 0 : declared_batch(*file); }

Network Network::edited(const std::function<void(importer::Editor&)>& change) const {
  auto [changed, values] = file->edited(weights, change);
  return {std::move(changed), std::move(values), target};
}

std::optional<size_t> Network::position_of(std::string_view name) const {
  const auto found = std::ranges::find(file->weights(), name, &importer::WeightInfo::name);
  return found == file->weights().end() ? std::nullopt : std::optional<size_t>(found - file->weights().begin());
}

}  // namespace burnish::train
