#include "run/warm_start.h"

#include <algorithm>
#include <unordered_map>

#include "burnish/detail/text.h"
#include "core/errors.h"
#include "model/notes.h"
#include "onnx/description.h"
#include "run/strategy.h"
#include "tasks/scaling.h"

namespace burnish::run {
namespace {

using checkpoint::Destination;

void broadcast(distributed::Group& processes, WarmStart& report) {
  distributed::broadcast(processes, report.source);
  report.loaded.resize(gather(processes, report.loaded.size())[0]);
  for (WarmStart::Loaded& loaded : report.loaded) {
    for (std::string* name : {&loaded.from, &loaded.to}) distributed::broadcast(processes, *name);
  }
  for (auto* names : {&report.not_loaded, &report.unused, &report.warnings}) distributed::broadcast(processes, *names);
}

// Frozen, but no mere constant: a statistic, or a table such as quantised weights. Exporters number their shapes and
// scalars, so equal names say nothing about those.
bool is_learnt(const importer::WeightInfo& weight) { return weight.is_running_statistic || weight.type.rank() > 1; }

std::vector<Destination> destinations_in(const importer::ModelFile& file) {
  using enum Destination::Need;
  std::vector<Destination> destinations;
  for (const importer::WeightInfo& weight : file.weights())
    destinations.push_back({weight.name, weight.alias, weight.type,
                            weight.trains       ? Required
                            : is_learnt(weight) ? Optional
                                                : IfNamed});

  // An exporter that has changed a module's weight, by transposing it or folding a batch norm in, gives it another
  // name. Only one of PyTorch's two keeps the name of filters that it has folded into.
  std::unordered_map<int, size_t> weights;
  for (const importer::WeightBinding& binding : file.graph().weights) weights[binding.name.slot] = binding.weight;
  for (const importer::NodeDef& node : file.graph().nodes) {
    if (node.inputs.size() < 2 || !node.inputs[1] || !weights.contains(node.inputs[1].slot)) continue;
    Destination& weight = destinations[weights[node.inputs[1].slot]];
    weight.is_transposed_linear =
        weight.is_transposed_linear || (node.op == "MatMul" && weight.type.rank() == 2 && !weight.alias.empty());
    if (node.op.starts_with("Conv") && node.inputs.size() > 2 && weights.contains(node.inputs[2].slot))
      weight.bias = weights[node.inputs[2].slot];
  }
  return destinations;
}

void note_names(const Notes& notes, std::string_view heading, const std::vector<std::string>& names) {
  if (!names.empty()) note(notes, fmt::format("{} ({}): {}", heading, names.size(), detail::first_few(names, 8)));
}

}  // namespace

checkpoint::Resolved resolve_for_all(const Strategy& strategy, const std::vector<Destination>& destinations,
                                     const std::string& path, const AssignmentMap& map) {
  const auto resolve = [&] { return checkpoint::resolve(checkpoint::read_source(path), destinations, map); };
  distributed::Group* processes = detail::StrategyState::of(strategy).processes;
  if (processes == nullptr) return resolve();
  std::string description;
  for (const Destination& destination : destinations) description += destination.name + to_string(destination.type);
  require_same(*processes, description, "the names or types of their weights");
  checkpoint::Resolved resolved{Arrays(destinations.size())};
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

WarmStart warm_start(model::Network& network, const std::string& path, const AssignmentMap& map,
                     const Strategy& strategy) {
  std::vector<Destination> destinations;
  std::vector<size_t> positions;
  for (const model::Graph& graph : network.graphs) {
    const size_t first = destinations.size();
    for (Destination destination : destinations_in(*graph.file)) {
      const size_t own = destinations.size() - first;
      const importer::WeightInfo weight = graph.in_store(graph.file->weights()[own]);
      positions.push_back(graph.weights[own].parameter);
      destination.name = weight.name;
      destination.alias = weight.alias;
      if (destination.bias) *destination.bias += first;
      if (first > 0 && network.parameters[positions.back()].info.name != weight.name)  // a table that graphs share
        destination.need = Destination::Need::IfNamed;
      destinations.push_back(std::move(destination));
    }
  }
  checkpoint::Resolved resolved = resolve_for_all(strategy, destinations, path, map);
  for (size_t i = 0; i < resolved.values.size(); ++i) {
    if (resolved.values[i]) network.parameters[positions[i]].value = resolved.values[i];
  }
  // Every weight that trains has come from there, so its scaling of a table comes too.
  if (map.empty() && detail::StrategyState::of(strategy).processes == nullptr &&
      (std::erase_if(resolved.report.unused, tasks::is_scaling) > 0 || !tasks::scaling_of(network).empty()))
    tasks::adopt_scaling(network, checkpoint::read_source(path).arrays);
  network.adapter.reset();
  return resolved.report;
}

void warm_start(model::Network& network, const TrainOptions& options) {
  if (options.init_from.empty()) return;
  const WarmStart report = warm_start(network, options.init_from, options.map, options.strategy);
  for (const std::string& warning : report.warnings) note(options.on_note, "warning: " + warning);
  std::vector<std::string> loaded;
  loaded.reserve(report.loaded.size());
  for (const auto& [from, to] : report.loaded) loaded.push_back(from == to ? to : fmt::format("{} from {}", to, from));
  note_names(options.on_note, fmt::format("warm start from {}: loaded", report.source), loaded);
  note_names(options.on_note, "not loaded", report.not_loaded);
  note_names(options.on_note, "unused in the checkpoint", report.unused);
}

}  // namespace burnish::run
