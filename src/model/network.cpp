#include "model/network.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "core/available_memory.h"
#include "core/errors.h"
#include "core/mapped_file.h"
#include "model/exact_halves.h"
#include "model/folder.h"
#include "model/ports.h"
#include "onnx/edits/split_constants.h"

namespace burnish::model {
namespace {

// Keeps the parameters that some graph reads, in the order that the graphs list them.
void compact(Network& network) {
  constexpr size_t kUnseen = SIZE_MAX;
  std::vector<size_t> moved_to(network.parameters.size(), kUnseen);
  std::vector<Parameter> kept;
  const auto keep = [&](size_t position) {
    if (moved_to[position] != kUnseen) return;
    moved_to[position] = kept.size();
    kept.push_back(network.parameters[position]);
  };
  for (const Graph& graph : network.graphs) {
    for (size_t i = 0; i < graph.weights.size(); ++i) {
      const size_t position = graph.weights[i].parameter;
      if (network.parameters[position].info.name == graph.prefix + graph.file->weights()[i].name) keep(position);
    }
  }
  for (Graph& graph : network.graphs) {
    for (Binding& binding : graph.weights) {
      keep(binding.parameter);
      binding.parameter = moved_to[binding.parameter];
    }
  }
  network.parameters = std::move(kept);
}

}  // namespace

importer::WeightInfo Graph::in_store(importer::WeightInfo weight) const {
  if (prefix.empty()) return weight;
  if (weight.trains || !weight.alias.empty()) weight.alias = alias_prefix + weight.shown_name();
  weight.name = prefix + weight.name;
  return weight;
}

Network Network::load(const std::string& path, const runtime::Target& target) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return load_folder(path, target);
  Network network = of(importer::ModelFile::load(path), target);
  network.path = path;
  return network;
}

Network Network::of(importer::ModelFile::Loaded loaded, const runtime::Target& target) {
  Network network{.graphs = {{}}, .target = target, .metadata = loaded.file->metadata()};
  network.restock({std::move(loaded)});
  return network;
}

void Network::restock(std::vector<importer::ModelFile::Loaded> files) {
  parameters.clear();
  for (size_t number = 0; number < graphs.size(); ++number) {
    Graph& graph = graphs[number];
    graph.file = files[number].file;
    graph.weights.clear();
    const size_t earlier = parameters.size();
    for (Array& value : files[number].weights) {
      const importer::WeightInfo& weight = graph.file->weights()[graph.weights.size()];
      const auto is_same_table = [&](const Parameter& other) {
        return weight.is_table && weight.trains && other.info.is_table && other.info.trains &&
               other.value.identical(value) && !importer::is_uniform(value);
      };
      const size_t same =
          std::find_if(parameters.data(), parameters.data() + earlier, is_same_table) - parameters.data();
      graph.weights.push_back({same < earlier ? same : parameters.size()});
      if (same == earlier) parameters.push_back({graph.in_store(weight), std::move(value)});
    }
  }
}

Arrays Network::weights_of(size_t graph) const {
  Arrays weights;
  for (const auto& [parameter, order] : graphs[graph].weights) {
    const Array value = widened_to(parameters[parameter].info.type.dtype, parameters[parameter].value);
    weights.push_back(order.empty() ? value : value.transposed(order));
  }
  return weights;
}

std::optional<size_t> Network::position_of(std::string_view name) const {
  const auto found =
      std::ranges::find_if(parameters, [&](const Parameter& parameter) { return parameter.info.name == name; });
  return found == parameters.end() ? std::nullopt : std::optional<size_t>(found - parameters.begin());
}

bool Network::is_new(const std::string& name) const {
  if (head && (name == head->weight || name == head->bias)) return true;
  const auto has_it = [&](const importer::LoraFactors& layer) { return name == layer.down || name == layer.up; };
  return lora && std::ranges::any_of(lora->layers, has_it);
}

void Network::edit(const std::function<void(importer::Editor&)>& change, size_t graph) {
  const Graph before = graphs[graph];
  const Arrays weights = weights_of(graph);
  std::unordered_map<std::string_view, size_t> positions;
  for (size_t i = 0; i < weights.size(); ++i) positions[before.file->weights()[i].name] = i;
  const auto [file, values] = before.file->edited(weights, change);
  graphs[graph].file = file;
  graphs[graph].weights.clear();
  for (size_t i = 0; i < values.size(); ++i) {
    const importer::WeightInfo info = before.in_store(file->weights()[i]);
    const auto known = positions.find(file->weights()[i].name);
    if (known != positions.end() && weights[known->second].storage() == values[i].storage()) {
      Parameter& kept = parameters[graphs[graph].weights.emplace_back(before.weights[known->second]).parameter];
      if (kept.info.name == info.name) kept.info = info;
    } else {
      graphs[graph].weights.push_back({parameters.size()});
      parameters.push_back({info, values[i]});
    }
  }
  compact(*this);
}

void Network::tie(size_t copy, size_t original, const Axes& order) {
  for (Graph& graph : graphs) {
    for (Binding& binding : graph.weights) {
      if (binding.parameter == copy) binding = {original, std::ranges::is_sorted(order) ? Axes() : order};
    }
  }
  compact(*this);
}

void Network::keep_first_graph() {
  if (graphs.size() == 1) return;
  importer::ModelFile::Loaded first{graphs[0].file, weights_of()};
  graphs = {{}};
  twins.clear();
  restock({std::move(first)});
}

int64_t Network::fixed_batch() const {
  for (const importer::Port& port : file().inputs()) {
    const bool is_switch = port.name == "use_cache_branch" || port.name == "cache_position";
    const int64_t axis = sample_axis(port, file());
    if (!is_switch && port.shape && axis != kShared && (*port.shape)[axis] > 0) return (*port.shape)[axis];
  }
  return 0;
}

void Network::own_weights() {
  for (Parameter& parameter : parameters) {
    const Array mapped = parameter.value;
    if (!mapped || !is_large_file(mapped.storage())) continue;
    require_memory(static_cast<double>(mapped.bytes()), "a weight in the model's side file",
                   "train a smaller model, or a quantised one");
    parameter.value = Array::uninitialized(mapped.type());
    copy_unmapped(mapped.storage(), 0, mapped.bytes(), parameter.value.data());
    release_pages(mapped.storage(), 0, mapped.bytes());
    if (has_changed(mapped.storage()))
      reject("{}: its side file changed while it was in use; load the model again", file().name());
  }
}

std::string listed_names(const Network& network, const std::vector<size_t>& positions) {
  constexpr size_t kShown = 4;
  std::string text;
  for (size_t i = 0; i < std::min(positions.size(), kShown); ++i)
    text += fmt::format("{}'{}'", i == 0 ? "" : ", ", network.parameters[positions[i]].info.shown_name());
  return positions.size() > kShown ? fmt::format("{} and {} more", text, positions.size() - kShown) : text;
}

}  // namespace burnish::model
