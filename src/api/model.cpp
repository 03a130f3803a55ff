#include "burnish/model.h"

#include "api/access.h"
#include "api/computation.h"
#include "api/model_state.h"
#include "api/transform_scope.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "train/derivatives.h"
#include "train/evaluation.h"
#include "train/settings.h"

namespace burnish {
namespace {

using importer::ModelFile;
using importer::Port;
using Names = std::vector<std::string>;

constexpr int64_t kEvaluationBatch = 32;

template <class Named>
Names names_in(const std::vector<Named>& items) {
  Names names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

template <class Content>
TensorMap by_name(const Names& names, const std::vector<Content>& contents) {
  TensorMap tensors;
  for (size_t i = 0; i < names.size(); ++i) tensors.emplace(names[i], api::tensor_of(contents[i]));
  return tensors;
}

std::pair<Names, Arrays> split(const TensorMap& tensors) {
  Names names;
  Tensors values;
  for (const auto& [name, tensor] : tensors) {
    names.push_back(name);
    values.push_back(tensor);
  }
  return {names, api::arrays_of(values)};
}

size_t position_among(const std::vector<Port>& ports, const std::string& name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end())
    reject("the model has no {0} named '{1}'; its {0}s are {2}", kind, name, train::names_of(ports));
  return found - ports.begin();
}

Tensors in_order(const ModelFile& file, const TensorMap& inputs) {
  file.require_supported();
  for (const auto& [name, tensor] : inputs) position_among(file.inputs(), name, "input");
  Tensors ordered;
  for (const Port& port : file.inputs()) {
    const auto found = inputs.find(port.name);
    if (found == inputs.end())
      reject("the input '{}' is missing; give it as {}", port.name, train::declared_type(port));
    ordered.push_back(found->second);
  }
  return ordered;
}

Arrays as_arguments(const ModelFile& file, const TensorMap& inputs) {
  Arrays arrays = api::arrays_of(in_order(file, inputs));
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Port& port = file.inputs()[i];
    arrays[i] = train::feed_for(port, data::Column::of(port.name, "the tensor given", arrays[i]), false).whole();
  }
  return arrays;
}

// The importer may fold what depends on no parameter, so the caller's values join the graph only once it is built.
ir::Values trace_into_caller(const train::Network& network, const TensorMap& inputs) {
  struct Reader final : ir::Reader {
    Array read(const ir::Value& value) override { return api::contents_of(ir::substitute({value}, from, to))[0]; }
    ir::Values from, to;
  } reader;
  reader.to = api::values_of(in_order(*network.file, inputs));
  for (size_t i = 0; i < reader.to.size(); ++i) {
    const Port& port = network.file->inputs()[i];
    if (is_inexact(reader.to[i].dtype()) && !is_inexact(port.dtype)) {
      reject("the input '{}' is {}, but the model takes {}", port.name, reader.to[i].dtype(), port.dtype);
    }
    reader.to[i] = ir::convert(reader.to[i], port.dtype);
    train::feed_for(port, {port.name, "the tensor given", reader.to[i].type()}, false);  // checks the shape
  }
  reader.from = ir::parameters(ir::types_of(reader.to));
  return ir::substitute(network.trace(reader.from, reader), reader.from, reader.to);
}

// Its results would be constants to the transform, whose derivatives would then be wrong with no sign of it.
void require_no_transform(std::string_view method) {
  if (api::TransformScope::is_active()) reject("Model::{} cannot be transformed; transform Model::run instead", method);
}

}  // namespace

Model Model::load(const std::string& path, const ExecutionOptions& options) {
  const runtime::Target target = api::target_of(options);
  ModelFile::Loaded loaded = ModelFile::load(path);
  return Model(std::make_unique<State>(train::Network{loaded.file, std::move(loaded.weights), target}));
}

Model Model::load(std::span<const std::byte> bytes, const ExecutionOptions& options) {
  const runtime::Target target = api::target_of(options);
  ModelFile::Loaded loaded = ModelFile::parse(bytes, "the model in memory");
  return Model(std::make_unique<State>(train::Network{loaded.file, std::move(loaded.weights), target}));
}

Model::Model(std::unique_ptr<State> state) : state_(std::move(state)) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const ModelInfo& Model::info() const { return state_->info(); }

TensorMap Model::weights() const {
  const auto compiled = state_->current();
  return by_name(names_in(compiled->network.file->weights()), compiled->network.weights);
}

TensorMap Model::run(const TensorMap& inputs) const {
  const auto compiled = state_->current();
  const Names names = names_in(compiled->network.file->outputs());
  if (api::TransformScope::is_active()) return by_name(names, trace_into_caller(compiled->network, inputs));
  return by_name(names, compiled->inference(as_arguments(*compiled->network.file, inputs)));
}

TensorMap Model::vjp(const TensorMap& inputs, const TensorMap& cotangents, const Names& wrt) const {
  require_no_transform("vjp");
  const auto compiled = state_->current();
  const train::Network& network = compiled->network;
  const train::Variables variables(network, wrt);
  const auto [names, arrays] = split(cotangents);
  std::vector<size_t> outputs;
  for (const std::string& name : names) outputs.push_back(position_among(network.file->outputs(), name, "output"));
  Names key{"vjp", std::to_string(wrt.size())};
  key.insert(key.end(), wrt.begin(), wrt.end());
  key.insert(key.end(), names.begin(), names.end());
  const auto function = compiled->derivative(key, [&] { return train::reverse_mode(network, variables, outputs); });
  return by_name(wrt, function(variables.arguments(network, as_arguments(*network.file, inputs), arrays)));
}

TensorMap Model::jvp(const TensorMap& inputs, const TensorMap& tangents) const {
  require_no_transform("jvp");
  const auto compiled = state_->current();
  const train::Network& network = compiled->network;
  auto [key, arrays] = split(tangents);
  const train::Variables variables(network, key);
  key.insert(key.begin(), "jvp");
  const auto function = compiled->derivative(key, [&] { return train::forward_mode(network, variables); });
  return by_name(names_in(compiled->network.file->outputs()),
                 function(variables.arguments(network, as_arguments(*network.file, inputs), arrays)));
}

TensorMap Model::predict(const Dataset& data, const DataOptions& options) const {
  const auto compiled = state_->current();
  const train::Network& network = compiled->network;
  const data::Table& table = api::table_of(data);
  train::Inputs inputs(network, table, train::find_target(*network.file, table, options.target), options.on_note);
  return by_name(names_in(compiled->network.file->outputs()),
                 train::predict(network, compiled->inference, inputs, options.batch_size));
}

Score Model::evaluate(const Dataset& data, const DataOptions& options) const {
  train::Network network = state_->current()->network;
  network.loss_at = options.loss_at;
  train::Examples examples(network, api::table_of(data), options.target, train::loss_choice(options),
                           options.batch_size == 0 ? kEvaluationBatch : options.batch_size, options.on_note);
  return train::evaluate(network, examples);
}

TensorMap Model::gradients(const Dataset& data, const Names& wrt, const DataOptions& options) const {
  train::Network network = state_->current()->network;
  network.loss_at = options.loss_at;
  const train::Variables variables(network, wrt);
  return by_name(wrt, train::gradients(network, variables, api::table_of(data), options));
}

TrainResult Model::train(const Dataset& data, const TrainOptions& options) {
  return state_->train(api::table_of(data), nullptr, options);
}

TrainResult Model::train(const Dataset& data, const Dataset& validation, const TrainOptions& options) {
  return state_->train(api::table_of(data), &api::table_of(validation), options);
}

void Model::save(const std::string& path) const {
  const auto compiled = state_->current();
  compiled->network.file->save(path, compiled->network.weights);
}

void Model::save_adapter(const std::string& path) const {
  const auto& adapter = state_->adapter();
  if (!adapter) reject("{}: there is no adapter to write; train with LoRA first", path);
  checkpoint::write_safetensors(path, *adapter);
}

void Model::load_adapter(const std::string& path) {
  train::Network adapted = train::with_adapter(state_->current()->network, path);
  state_->take();  // rejects a model in training
  state_->replace(std::move(adapted));
}

std::vector<std::string> loss_names() {
  Names names;
  for (const train::Criterion& criterion : train::all_criteria()) names.emplace_back(criterion.name);
  return names;
}

}  // namespace burnish
