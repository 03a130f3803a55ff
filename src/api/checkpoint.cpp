#include "burnish/checkpoint.h"

#include <charconv>

#include "api/access.h"
#include "api/model_state.h"
#include "api/variable_state.h"
#include "checkpoint/assignment.h"
#include "core/errors.h"

namespace burnish {
namespace {

using checkpoint::Destination;
using checkpoint::Resolved;
using detail::ScopeState;

// Absent unless the text is whole numbers with commas between.
std::optional<Axes> axes_in(std::string_view text) {
  Axes axes;
  for (const char *next = text.data(), *end = next + text.size();; ++next) {
    const auto [stop, error] = std::from_chars(next, end, axes.emplace_back());
    if (error != std::errc() || (stop != end && *stop != ',')) return std::nullopt;
    if (stop == end) return axes;
    next = stop;
  }
}

void broadcast(distributed::Group& processes, WarmStart& report) {
  distributed::broadcast(processes, report.source);
  report.loaded.resize(gather(processes, report.loaded.size())[0]);
  for (WarmStart::Loaded& loaded : report.loaded) {
    for (std::string* name : {&loaded.from, &loaded.to}) distributed::broadcast(processes, *name);
  }
  for (auto* names : {&report.not_loaded, &report.unused, &report.warnings}) distributed::broadcast(processes, *names);
}

// In an MPI job process 0 alone reads, so the others need not see its files.
Resolved resolve_for_all(const Strategy& strategy, const std::vector<Destination>& destinations,
                         const std::string& path, const AssignmentMap& map) {
  const auto resolve = [&] { return checkpoint::resolve(checkpoint::read_source(path), destinations, map); };
  distributed::Group* processes = detail::StrategyState::of(strategy).processes;
  if (processes == nullptr) return resolve();
  std::string description;
  for (const Destination& destination : destinations) description += destination.name + to_string(destination.type);
  require_same(*processes, description, "the names or types of their weights");
  Resolved resolved{Arrays(destinations.size())};
  on_first(*processes, [&] { resolved = resolve(); });
  broadcast(*processes, resolved.report);
  for (size_t i = 0; i < destinations.size(); ++i) {
    Array& value = resolved.values[i];
    if (!any(*processes, static_cast<bool>(value))) continue;
    if (!value) value = Array::uninitialized(destinations[i].type);
    processes->broadcast(value.data(), value.bytes());
  }
  return resolved;
}

// Fixed, but no mere constant: a statistic, or a table such as quantised weights. Exporters number their shapes and
// scalars, so equal names say nothing about those.
bool is_learnt(const importer::WeightInfo& weight) { return weight.is_running_statistic || weight.type.rank() > 1; }

std::vector<Destination> destinations_in(const importer::ModelFile& file) {
  using enum Destination::Need;
  std::vector<Destination> destinations;
  for (const importer::WeightInfo& weight : file.weights()) {
    destinations.push_back({weight.name, weight.alias, weight.type,
                            weight.trains       ? Required
                            : is_learnt(weight) ? Optional
                                                : IfNamed});
  }
  return destinations;
}

}  // namespace

std::vector<VariableInfo> list_variables(const std::string& path) {
  std::vector<VariableInfo> variables;
  const checkpoint::Source source = checkpoint::read_source(path);
  for (const auto& [name, array] : source.arrays) variables.push_back({name, array.dtype(), array.shape()});
  return variables;
}

Tensor load_variable(const std::string& path, const std::string& name) {
  const checkpoint::Source source = checkpoint::read_source(path, name);
  const auto* found = source.find(name);
  if (found == nullptr) reject("{}: it has no '{}'; `burnish checkpoint list` shows what it holds", source.path, name);
  return api::tensor_of(found->second.copy());
}

TensorMap load_variables(const std::string& path) {
  TensorMap tensors;
  const checkpoint::Source source = checkpoint::read_source(path);
  for (const auto& [name, array] : source.arrays) tensors.emplace(name, api::tensor_of(array));
  return tensors;
}

void save_variables(const std::string& path, const TensorMap& tensors) {
  checkpoint::Safetensors contents{.metadata = {{"format", "pt"}}};
  for (const auto& [name, tensor] : tensors) contents.arrays[name] = api::array_of(tensor);
  checkpoint::write_safetensors(path, contents);
}

Assignment::Assignment(std::string from, std::string to, Axes permutation)
    : from(std::move(from)), to{std::move(to)}, permutation(std::move(permutation)) {}

Assignment::Assignment(std::string from, const Variable& to, Axes permutation)
    : Assignment(std::move(from), to.name(), std::move(permutation)) {}

Assignment::Assignment(std::string from, const std::vector<Variable>& parts, Axes permutation)
    : from(std::move(from)), permutation(std::move(permutation)) {
  for (const Variable& part : parts) to.push_back(part.name());
}

Assignment Assignment::parse(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    reject("'{}' is no map entry; write FROM=TO, or FROM=TO@1,0 to permute the axes", text);
  }
  const std::string to = text.substr(equals + 1);
  const size_t mark = to.rfind('@');
  const auto axes = mark == std::string::npos ? std::nullopt : axes_in(to.substr(mark + 1));
  return {text.substr(0, equals), axes ? to.substr(0, mark) : to, axes.value_or(Axes{})};
}

WarmStart init_from_checkpoint(const Scope& scope, const std::string& path, const AssignmentMap& map) {
  return api::once("init_from_checkpoint", [&] {
    const auto variables = ScopeState::variables_in(scope);
    std::vector<Destination> destinations;
    destinations.reserve(variables.size());
    for (const auto& variable : variables) destinations.push_back({variable->name, "", variable->type});
    const Resolved resolved = resolve_for_all(ScopeState::strategy_of(scope), destinations, path, map);
    std::vector<Arrays> copies(variables.size());  // all are made first, since a device may run out of memory
    for (size_t i = 0; i < copies.size(); ++i) {
      copies[i] = resolved.values[i] ? variables[i]->spread(resolved.values[i]) : variables[i]->copies;
    }
    for (size_t i = 0; i < copies.size(); ++i) variables[i]->copies = std::move(copies[i]);
    return resolved.report;
  });
}

WarmStart init_from_checkpoint(Model& model, const std::string& path, const AssignmentMap& map,
                               const Strategy& strategy) {
  return api::once("init_from_checkpoint", [&] {
    auto& state = detail::Access::state(model);
    train::Network network = state.current()->network;
    const Resolved resolved = resolve_for_all(strategy, destinations_in(*network.file), path, map);
    for (size_t i = 0; i < resolved.values.size(); ++i) {
      if (resolved.values[i]) network.weights[i] = resolved.values[i];
    }
    state.take();  // rejects a model in training
    state.replace(std::move(network));
    return resolved.report;
  });
}

}  // namespace burnish
