#include "onnx/edits/split_constants.h"

#include <algorithm>

#include "onnx/registry.h"

namespace burnish::importer {
namespace {

using Node = Editor::Node;

struct Use {
  Node node;
  size_t position;
};

// The weight of the layer that a bias belongs to, if it has one that is not uniform too.
std::string partner_of(const Editor& editor, const Node& node) {
  for (const Name& input : node.inputs) {
    if (const Array weight = editor.weight(input.text);
        weight && is_float(weight.dtype()) && weight.size() > 1 && !is_uniform(weight))
      return input.text;
    const auto source = node.op == "Add" ? editor.producer_of(input.text) : std::nullopt;
    if (source && source->op == "MatMul" && editor.weight(source->input(1))) return source->input(1);
  }
  return {};
}

bool could_train(const Use& use, const Array& value) {
  const Operator* known = find_operator(use.node.qualified_op());
  if (known == nullptr) return false;
  const Role::Kind kind = known->role(use.position).kind;
  return kind == Role::Weight || kind == Role::Bias || (kind == Role::Operand && value.size() > 1);
}

std::string name_for(const Use& use, const std::string& shared) {
  const Operator* known = find_operator(use.node.qualified_op());
  const std::string_view noun = known != nullptr ? known->role(use.position).noun : "";
  const std::string& partner = use.node.input(1);
  if (noun == "bias" && partner != shared && partner.ends_with(".weight"))
    return partner.substr(0, partner.rfind('.')) + ".bias";
  return use.node.output() + "/" + std::string(noun.empty() ? "constant" : noun.substr(noun.rfind(' ') + 1));
}

int64_t split(Editor& editor, const std::string& name, const Array& value) {
  std::vector<Node> aliases;
  std::vector<Use> uses;
  bool trains = false;
  for (const Node& reader : editor.readers_of(name)) {
    // PyTorch's older exporter keeps each merged weight's name, on an Identity.
    if (reader.op == "Identity" && !reader.is_in_subgraph && !editor.readers_of(reader.output()).empty()) {
      aliases.push_back(reader);
      continue;
    }
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      if (reader.input(i) != name) continue;
      uses.push_back({reader, i});
      trains = trains || could_train(uses.back(), value);
    }
  }
  for (const Node& alias : aliases) {
    editor.remove(alias);
    editor.set_weight(alias.output(), value);
  }
  // The branches of an If repeat the same layers, so there only a partner shows what belongs together.
  std::map<std::string, std::string> copies;
  int64_t made = 0;
  for (size_t i = 0; trains && i < uses.size(); ++i) {
    std::string layer = partner_of(editor, uses[i].node);
    if (layer.empty() && !uses[i].node.is_in_subgraph) layer = uses[i].node.output();
    const auto [copy, is_new] = copies.try_emplace(layer + "#" + std::to_string(uses[i].position), name);
    if (is_new && i > 0) {
      copy->second = editor.add_weight(name_for(uses[i], name), value);
      ++made;
    }
    editor.set_input(uses[i].node, uses[i].position, copy->second);
  }
  return made + std::ssize(aliases);
}

}  // namespace

bool is_uniform(const Array& array) {
  const size_t width = size_of(array.dtype());
  return is_float(array.dtype()) && array.rank() > 0 && array.size() > 0 &&
         std::memcmp(array.data(), array.data() + width, array.bytes() - width) == 0;
}

int64_t split_merged_constants(Editor& editor) {
  int64_t copies = 0;
  for (const WeightInfo& weight : editor.file().weights()) {
    const Array value = editor.weight(weight.name);
    if (value && is_uniform(value)) copies += split(editor, weight.name, value);
  }
  editor.remove_orphans();
  return copies;
}

}  // namespace burnish::importer
