#include "api/model_state.h"

#include <algorithm>

#include "api/access.h"
#include "api/transform_scope.h"
#include "core/errors.h"
#include "model/adapt/adapter_file.h"
#include "model/class_names.h"
#include "model/ports.h"

namespace burnish {
namespace {

std::vector<ModelInfo::Port> describe(const std::vector<importer::Port>& ports) {
  std::vector<ModelInfo::Port> described;
  described.reserve(ports.size());
  for (const importer::Port& port : ports)
    described.push_back({port.name, port.dtype, port.shape, model::declared_type(port)});
  return described;
}

const auto& file_without_lora(const model::Network& network, size_t graph) {
  return network.lora ? network.lora->files_without[graph] : network.graphs[graph].file;
}

// The inputs and outputs are the first graph's, and the rest is all graphs'.
ModelInfo describe(const importer::ModelFile& file, const model::Network& network) {
  ModelInfo info{file.opset(), describe(file.inputs()), describe(file.outputs())};
  for (size_t graph = 0; graph < network.graphs.size(); ++graph) {
    for (const importer::WeightInfo& stored : file_without_lora(network, graph)->weights()) {
      const importer::WeightInfo weight = network.graphs[graph].in_store(stored);
      if (graph == 0 || network.position_of(weight.name))
        info.weights.push_back(
            {weight.name, weight.type.dtype, weight.type.shape, weight.trains, weight.reason, weight.alias});
    }
    for (const importer::OperatorCount& op : file_without_lora(network, graph)->operators()) {
      const auto known = std::ranges::find_if(info.operators, [&](const auto& other) { return other.name == op.name; });
      if (known == info.operators.end()) {
        info.operators.push_back({op.name, op.count, op.supported});
      } else {
        known->count += op.count;
      }
    }
  }
  info.classes = model::class_names(network);
  if (const auto recipe = network.metadata.find(model::kRecipeKey); recipe != network.metadata.end()) {
    info.recipe = recipe->second;
    info.task = tasks::task_in(info.recipe);
  }
  return info;
}

}  // namespace

const ModelInfo& Model::State::info() const {
  const std::scoped_lock lock(mutex_);
  if (generation_ == handle.generation()) return info_;
  const model::Session session = handle.session();
  const model::Network& network = session.structure();
  const auto file = file_without_lora(network, 0);
  if (file != file_ || network.metadata != metadata_) info_ = describe(*file, network);
  file_ = file;
  metadata_ = network.metadata;
  generation_ = handle.generation();
  return info_;
}

void Model::State::change(const std::function<void(model::Network&)>& edit) {
  model::Network network = handle.plain().structure();
  edit(network);
  handle.take();  // rejects a model in training
  handle.replace(std::move(network));
}

TrainResult Model::State::train(run::TrainingData data, const TrainOptions& options) {
  info();  // so that other threads have it while the weights are lent
  return run::train(handle, std::move(data), options, api::own_loss_in(options));
}

tasks::OwnLoss api::own_loss_in(const TrainOptions& options) {
  if (!options.loss_function) return nullptr;
  return [function = options.loss_function](const ir::Value& prediction, const ir::Value& target, ir::Reader& reader) {
    const TransformScope scope(&reader);
    return value_of(function(tensor_of(prediction), tensor_of(target)));
  };
}

}  // namespace burnish
