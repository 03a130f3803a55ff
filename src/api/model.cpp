#include "burnish/model.h"

#include <fmt/ranges.h>

#include "api/access.h"
#include "api/computation.h"
#include "api/model_state.h"
#include "api/transform_scope.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "hub/fetch.h"
#include "model/derivatives.h"
#include "model/inference.h"
#include "model/ports.h"
#include "run/inference.h"
#include "run/saving.h"
#include "tasks/raw_outputs.h"
#include "train/settings.h"

namespace burnish {
namespace {

using importer::ModelFile;
using importer::Port;
using Names = std::vector<std::string>;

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
    reject("the model has no {0} named '{1}'; its {0}s are {2}", kind, name, model::names_of(ports));
  return found - ports.begin();
}

Tensors in_order(const ModelFile& file, const TensorMap& inputs) {
  file.require_supported();
  for (const auto& [name, tensor] : inputs) position_among(file.inputs(), name, "input");
  Tensors ordered;
  for (const Port& port : file.inputs()) {
    const auto found = inputs.find(port.name);
    if (found == inputs.end())
      reject("the input '{}' is missing; give it as {}", port.name, model::declared_type(port));
    ordered.push_back(found->second);
  }
  return ordered;
}

Arrays as_arguments(const ModelFile& file, const TensorMap& inputs) {
  Arrays arrays = api::arrays_of(in_order(file, inputs));
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Port& port = file.inputs()[i];
    arrays[i] = feed::feed_for(port, data::Column::of(port.name, "the tensor given", arrays[i]), -1).whole();
  }
  return arrays;
}

// The importer may fold what depends on no parameter, so the caller's values join the graph only once it is built.
ir::Values trace_into_caller(const model::Network& network, const TensorMap& inputs) {
  struct Reader final : ir::Reader {
    Array read(const ir::Value& value) override { return api::contents_of(ir::substitute({value}, from, to))[0]; }
    ir::Values from, to;
  } reader;
  reader.to = api::values_of(in_order(network.file(), inputs));
  for (size_t i = 0; i < reader.to.size(); ++i) {
    const Port& port = network.file().inputs()[i];
    if (is_inexact(reader.to[i].dtype()) && !is_inexact(port.dtype)) {
      reject("the input '{}' is {}, but the model takes {}", port.name, reader.to[i].dtype(), port.dtype);
    }
    reader.to[i] = ir::convert(reader.to[i], port.dtype);
    feed::feed_for(port, {port.name, "the tensor given", data::Dense{reader.to[i].type()}}, -1);  // checks the shape
  }
  reader.from = ir::parameters(ir::types_of(reader.to));
  return ir::substitute(model::Trace(network, reader).outputs(reader.from), reader.from, reader.to);
}

// Its results would be constants to the transform, whose derivatives would then be wrong with no sign of it.
void require_no_transform(std::string_view method) {
  if (api::TransformScope::is_active()) reject("Model::{} cannot be transformed; transform Model::run instead", method);
}

model::Parameter& weight_named(model::Network& network, const std::string& name) {
  for (const auto key : {&importer::WeightInfo::name, &importer::WeightInfo::alias}) {
    for (model::Parameter& parameter : network.parameters) {
      if (!name.empty() && parameter.info.*key == name) return parameter;
    }
  }
  reject("{}: it has no weight named '{}'; `burnish inspect` lists them", network.file().name(), name);
}

run::TrainingData with_batches(const Batches& batches) {
  if (!batches) reject("the function that gives the batches is empty");
  return {.batches = [&batches]() -> std::optional<data::Table> {
    const std::optional<Dataset> batch = batches();
    return batch ? std::optional(api::table_of(*batch)) : std::nullopt;
  }};
}

}  // namespace

Model Model::load(const std::string& path, const ExecutionOptions& options) {
  const runtime::Target target = api::target_of(options);
  return Model(std::make_unique<State>(model::Session(model::Network::load(hub::fetch(path, {}), target))));
}

Model Model::load(std::span<const std::byte> bytes, const ExecutionOptions& options) {
  const runtime::Target target = api::target_of(options);
  return Model(std::make_unique<State>(
      model::Session(model::Network::of(ModelFile::parse(bytes, "the model in memory"), target))));
}

Model::Model(std::unique_ptr<State> state) : state_(std::move(state)) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const ModelInfo& Model::info() const { return state_->info(); }

TensorMap Model::weights() const {
  const model::Session session = state_->handle.plain();
  TensorMap weights;
  for (const model::Parameter& parameter : session.structure().parameters)
    weights.emplace(parameter.info.name, api::tensor_of(parameter.value));
  return weights;
}

void Model::set_weights(const TensorMap& weights) {
  state_->change([&](model::Network& network) {
    for (const auto& [name, tensor] : weights) {
      model::Parameter& parameter = weight_named(network, name);
      const Type& type = parameter.info.type;
      if (tensor.shape() != type.shape)
        reject("the weight '{}' is {}, and the array given for it is {}; give one of its shape", name,
               to_string(type.shape), to_string(tensor.shape()));
      const data::Column given = data::Column::of(name, "the array '" + name + "'", api::array_of(tensor));
      parameter.value = feed::DenseFeed::checked(given, given.dense(), type).whole().copy();
    }
    network.adapter.reset();
  });
}

TensorMap Model::run(const TensorMap& inputs) const {
  const model::Session session = api::TransformScope::is_active() ? state_->handle.plain() : state_->handle.session();
  const ModelFile& file = session.structure().file();
  if (api::TransformScope::is_active())
    return by_name(names_in(file.outputs()), trace_into_caller(session.structure(), inputs));
  Arrays outputs;
  model::infer(session, as_arguments(file, inputs), outputs);
  return by_name(names_in(file.outputs()), outputs);
}

TensorMap Model::vjp(const TensorMap& inputs, const TensorMap& cotangents, const Names& wrt) const {
  require_no_transform("vjp");
  const model::Session session = state_->handle.plain();
  const model::Network& network = session.structure();
  const model::Variables variables(network, wrt);
  const auto [names, arrays] = split(cotangents);
  std::vector<size_t> outputs;
  for (const std::string& name : names) outputs.push_back(position_among(network.file().outputs(), name, "output"));
  const auto function = session.cached<runtime::Function>(
      fmt::format("vjp {} {}", wrt, names), [&] { return model::reverse_mode(network, variables, outputs); });
  return by_name(wrt, (*function)(variables.arguments(network, as_arguments(network.file(), inputs), arrays)));
}

TensorMap Model::jvp(const TensorMap& inputs, const TensorMap& tangents) const {
  require_no_transform("jvp");
  const model::Session session = state_->handle.plain();
  const model::Network& network = session.structure();
  const auto [names, arrays] = split(tangents);
  const model::Variables variables(network, names);
  const auto function = session.cached<runtime::Function>(fmt::format("jvp {}", names),
                                                          [&] { return model::forward_mode(network, variables); });
  return by_name(names_in(network.file().outputs()),
                 (*function)(variables.arguments(network, as_arguments(network.file(), inputs), arrays)));
}

TensorMap Model::predict(const Dataset& data, const DataOptions& options) const {
  const model::Session session = state_->handle.session();
  const data::Table table = api::table_of(data).part_for(data::Purpose::Predict);
  return by_name(names_in(session.structure().file().outputs()),
                 tasks::raw_outputs(session, table, train::task_options(options)));
}

std::vector<Answer> Model::answers(const Dataset& data, const DataOptions& options) const {
  std::vector<Answer> all;
  answers(data, options, [&](const Answer& answer) { all.push_back(answer); });
  return all;
}

void Model::answers(const Dataset& data, const DataOptions& options,
                    const std::function<void(const Answer&)>& take) const {
  run::predict(state_->handle.session(), api::table_of(data), options, take);
}

Score Model::evaluate(const Dataset& data, const DataOptions& options) const {
  return run::evaluate(state_->handle.session(), api::table_of(data), options);
}

TensorMap Model::gradients(const Dataset& data, const Names& wrt, const DataOptions& options) const {
  const data::Table table = api::table_of(data).part_for(data::Purpose::Score);
  return by_name(wrt, tasks::gradients(state_->handle.plain().structure(), wrt, table, train::task_options(options)));
}

TrainResult Model::train(const Dataset& data, const TrainOptions& options) {
  return state_->train({.table = api::table_of(data)}, options);
}

TrainResult Model::train(const Dataset& data, const Dataset& validation, const TrainOptions& options) {
  return state_->train({.table = api::table_of(data), .validation = api::table_of(validation)}, options);
}

TrainResult Model::train(const Batches& batches, const TrainOptions& options) {
  return state_->train(with_batches(batches), options);
}

TrainResult Model::train(const Batches& batches, const Dataset& validation, const TrainOptions& options) {
  run::TrainingData data = with_batches(batches);
  data.validation = api::table_of(validation);
  return state_->train(std::move(data), options);
}

Trainer Model::trainer(const TrainOptions& options) const { return detail::Access::trainer(*this, options); }

void Model::save(const std::string& path) const { run::save_model(state_->handle.plain().structure(), path); }

void Model::save_adapter(const std::string& path) const { run::save_adapter(state_->handle.plain().structure(), path); }

void Model::load_adapter(const std::string& path, const Notes& on_note) {
  state_->change([&](model::Network& network) { run::load_adapter(network, path, on_note); });
}

}  // namespace burnish
