#include "model/twins.h"

#include <algorithm>
#include <unordered_map>

#include "core/errors.h"
#include "onnx/description.h"
#include "onnx/edits/split_constants.h"

namespace burnish::model {
namespace {

// The position of the weight at each input of each node. Only the names that say which module a node is from are the
// same in every export.
class WeightsByNode {
 public:
  explicit WeightsByNode(const importer::GraphDef& graph) { survey(graph); }

  std::optional<size_t> at(const importer::NodeDef& node, size_t input) const {
    const auto found = weights_.find({node.name, input});
    return found == weights_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  void survey(const importer::GraphDef& graph) {
    for (const importer::WeightBinding& binding : graph.weights) {
      if (binding.name) in_slot_[binding.name.slot] = binding.weight;
    }
    for (const importer::NodeDef& node : graph.nodes) {
      for (const importer::GraphPtr& inner : subgraphs_of(node)) survey(*inner);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!in_slot_.contains(node.inputs[i].slot)) continue;
        const size_t weight = in_slot_.at(node.inputs[i].slot);
        if (node.op == "Identity" && node.outputs[0]) in_slot_[node.outputs[0].slot] = weight;
        if (node.name.starts_with('/')) weights_.try_emplace({node.name, i}, weight);
      }
    }
  }

  std::unordered_map<int, size_t> in_slot_;
  std::map<std::pair<std::string, size_t>, size_t> weights_;
};

// Where several layers began with the same values, such as zero biases, each use of such a weight gets the one that
// the graph's node of the same name has.
class Rebinder {
 public:
  Rebinder(importer::Editor& editor, const importer::ModelFile& graph, Arrays weights)
      : editor_(editor), graph_(graph), weights_(std::move(weights)), by_node_(graph.graph()) {}

  void rebind(const std::string& value, const Array& own) {
    for (const importer::Editor::Node& reader : editor_.readers_of(value)) {
      if (reader.op == "Identity") rebind(reader.output(), own);
      for (size_t i = 0; i < reader.inputs.size() && reader.op != "Identity" && reader.op != "Shape"; ++i) {
        if (reader.input(i) != value) continue;
        const std::optional<size_t> weight = by_node_.at(reader, i);
        if (!weight || weights_[*weight].type() != own.type()) {
          reject(
              "its weight '{}' is not a copy of one in {}, so it cannot be kept in step with training; export them "
              "together, or move this file out of the folder",
              value, graph_.name());
        }
        if (weights_[*weight].identical(own)) continue;
        std::string& name = added_[*weight];
        if (name.empty()) name = editor_.add_weight(graph_.weights()[*weight].name, weights_[*weight]);
        editor_.set_input(reader, i, name);
      }
    }
  }

 private:
  importer::Editor& editor_;
  const importer::ModelFile& graph_;
  Arrays weights_;
  WeightsByNode by_node_;
  std::map<size_t, std::string> added_;
};

}  // namespace

Twin twin_of(const Network& network, size_t graph, const importer::ModelFile::Loaded& other) {
  const Arrays known = network.weights_of(graph);
  Twin twin{graph, other.file};
  for (const Array& value : other.weights) {
    twin.weights.emplace_back(value);
    if (!is_float(value.dtype()) || value.size() < 2 || importer::is_uniform(value)) continue;
    const auto is_same = [&](const Array& candidate) { return candidate.identical(value); };
    const auto found = std::ranges::find_if(known, is_same);
    if (found != known.end() && std::none_of(found + 1, known.end(), is_same))
      twin.weights.back() = network.graphs[graph].file->weights()[found - known.begin()].name;
  }
  return twin;
}

importer::ModelFile::Loaded with_current_weights(const Network& network, const Twin& twin) {
  const importer::ModelFile& graph = *network.graphs[twin.graph].file;
  const Arrays current = network.weights_of(twin.graph);
  Arrays values;
  std::vector<size_t> open;
  for (const auto& source : twin.weights) {
    const importer::WeightInfo& weight = twin.file->weights()[values.size()];
    if (const auto* own = std::get_if<Array>(&source)) {
      if (weight.trains) open.push_back(values.size());
      values.push_back(*own);
      continue;
    }
    const auto found = std::ranges::find(graph.weights(), std::get<std::string>(source), &importer::WeightInfo::name);
    if (found == graph.weights().end() || found->type != weight.type) {
      reject("{}: it cannot follow the changes to the graph of {}; move it out of the folder first", twin.file->name(),
             graph.name());
    }
    values.push_back(current[found - graph.weights().begin()]);
  }
  if (open.empty()) return {twin.file, values};
  return twin.file->edited(values, [&](importer::Editor& editor) {
    Rebinder rebinder(editor, graph, current);
    for (const size_t position : open) rebinder.rebind(twin.file->weights()[position].name, values[position]);
    editor.remove_orphans();
  });
}

}  // namespace burnish::model
