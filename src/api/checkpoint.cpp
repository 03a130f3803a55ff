#include "burnish/checkpoint.h"

#include "api/access.h"
#include "api/model_state.h"
#include "api/variable_state.h"
#include "core/errors.h"
#include "run/warm_start.h"

namespace burnish {
namespace {

using checkpoint::Destination;
using checkpoint::Resolved;
using detail::ScopeState;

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

Assignment::Assignment(std::string from, const Variable& to, Axes permutation)
    : Assignment(std::move(from), to.name(), std::move(permutation)) {}

Assignment::Assignment(std::string from, const std::vector<Variable>& parts, Axes permutation)
    : from(std::move(from)), permutation(std::move(permutation)) {
  for (const Variable& part : parts) to.push_back(part.name());
}

WarmStart init_from_checkpoint(const Scope& scope, const std::string& path, const AssignmentMap& map) {
  return run::once("init_from_checkpoint", [&] {
    const auto variables = ScopeState::variables_in(scope);
    std::vector<Destination> destinations;
    destinations.reserve(variables.size());
    for (const auto& variable : variables) destinations.push_back({variable->name, "", variable->type});
    const Resolved resolved = run::resolve_for_all(ScopeState::strategy_of(scope), destinations, path, map);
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
  return run::once("init_from_checkpoint", [&] {
    WarmStart report;
    detail::Access::state(model).change(
        [&](model::Network& network) { report = run::warm_start(network, path, map, strategy); });
    return report;
  });
}

}  // namespace burnish
