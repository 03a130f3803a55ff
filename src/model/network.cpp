#include "model/network.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "core/available_memory.h"
#include "core/errors.h"
#include "core/mapped_file.h"
#include "model/ports.h"

namespace burnish::model {
namespace {

std::string model_file_at(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path;
  for (const char* usual : {"model.onnx", "onnx/model.onnx"}) {
    if (fs::exists(fs::path(path) / usual, ignored)) return fs::path(path) / usual;
  }
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored)) {
    if (entry.path().extension() == ".onnx") files.push_back(entry.path());
  }
  if (files.empty()) reject("{}: this is a folder with no ONNX file in it; give the path of a model", path);
  if (files.size() > 1)
    reject("{}: the folder holds {} ONNX files; name one, such as {}", path, files.size(), std::ranges::min(files));
  return files[0];
}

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
      if (network.parameters[position].info.name == graph.file->weights()[i].name) keep(position);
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

Network Network::load(const std::string& path, const runtime::Target& target) {
  const std::string file = model_file_at(path);
  Network network = of(importer::ModelFile::load(file), target);
  network.path = file;
  return network;
}

Network Network::of(importer::ModelFile::Loaded loaded, const runtime::Target& target) {
  Network network{.graphs = {{loaded.file}}, .target = target, .metadata = loaded.file->metadata()};
  for (size_t i = 0; i < loaded.weights.size(); ++i) {
    network.graphs[0].weights.push_back({i});
    network.parameters.push_back({loaded.file->weights()[i], std::move(loaded.weights[i])});
  }
  return network;
}

Arrays Network::weights_of(size_t graph) const {
  Arrays weights;
  for (const auto& [parameter, order] : graphs[graph].weights) {
    const Array& value = parameters[parameter].value;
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
  graphs[graph] = {file};
  for (size_t i = 0; i < values.size(); ++i) {
    const importer::WeightInfo& info = file->weights()[i];
    const auto known = positions.find(info.name);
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
