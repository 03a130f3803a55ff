#include "tasks/detect/ending.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/errors.h"
#include "model/session.h"
#include "onnx/description.h"

namespace burnish::tasks {
namespace {

using importer::NodeDef;

bool is_one_of(const NodeDef* node, std::initializer_list<std::string_view> ops) {
  return node != nullptr && !node->inputs.empty() && std::ranges::find(ops, node->op) != ops.end();
}

// Free sides are unequal, and multiples of every usual stride.
Arrays blank_pictures(const importer::ModelFile& file) {
  const Shape usual{1, 3, 256, 320};
  Shape sides = picture_axes(file.inputs()[0]);
  for (size_t axis = 0; axis < sides.size(); ++axis) sides[axis] = sides[axis] > 0 ? sides[axis] : usual[axis];
  Arrays inputs;
  for (const importer::Port& port : file.inputs()) {
    Shape shape = port.shape->size() == 3   ? Shape{sides[0], sides[2], sides[3]}
                  : has_channels_last(port) ? permuted(sides, {0, 2, 3, 1})
                                            : sides;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = (*port.shape)[axis] > 0 ? (*port.shape)[axis] : shape[axis];
    inputs.push_back(Array::zeros({port.dtype, shape}));
  }
  return inputs;
}

bool takes_pictures(const importer::ModelFile& file) {
  const std::vector<importer::Port>& inputs = file.inputs();
  const auto has_rank = [](const importer::Port& port, size_t rank) {
    return port.shape && port.shape->size() == rank;
  };
  if (inputs.empty() || inputs.size() > 2 || !has_rank(inputs[0], 4)) return false;
  const int64_t channels = picture_axes(inputs[0])[1];
  return (channels < 0 || channels == 1 || channels == 3) &&
         (inputs.size() == 1 || (inputs[1].name == "pixel_mask" && has_rank(inputs[1], 3)));
}

}  // namespace

bool has_channels_last(const importer::Port& port) {
  const Shape& shape = *port.shape;
  return shape[1] != 1 && shape[1] != 3 && (shape[3] == 1 || shape[3] == 3);
}

Shape picture_axes(const importer::Port& port) {
  return has_channels_last(port) ? permuted(*port.shape, {0, 3, 1, 2}) : *port.shape;
}

std::optional<Ending> Ending::of(const model::Network& network) {
  if (!takes_pictures(network.file())) return std::nullopt;
  Ending ending;
  ending.network_ = &network;
  for (const NodeDef& node : network.file().graph().nodes) {
    for (const importer::Name& output : node.outputs) {
      if (!output.text.empty()) ending.producers_[output.text] = &node;
    }
  }
  ending.walk_back();
  if (ending.layers_.size() < 2) return ending;  // no detector, so nothing is traced

  ending.example_ = blank_pictures(network.file());
  std::vector<std::string> names;
  names.reserve(ending.layers_.size());
  for (const LastLayer& layer : ending.layers_) names.push_back(layer.output);
  const Types types = ending.types_at(names);
  const int64_t height = ending.example_[0].shape()[has_channels_last(network.file().inputs()[0]) ? 1 : 2];
  for (size_t i = 0; i < types.size(); ++i) {
    LastLayer& layer = ending.layers_[i];
    layer.type = types[i];
    if (ending.producer_of(layer.product)->op != "Conv" || layer.type.rank() != 4 || layer.type.size() == 0) continue;
    // The last cell of a grid may hang over the edge.
    const double pixels = static_cast<double>(height) / static_cast<double>(layer.type.shape[2]);
    layer.stride = std::llround(std::exp2(std::round(std::log2(pixels))));
  }
  return ending;
}

const NodeDef* Ending::producer_of(const std::string& name) const {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

std::string Ending::before_quantising(std::string name) const {
  while (is_one_of(producer_of(name), {"QuantizeLinear", "DequantizeLinear"})) name = producer_of(name)->inputs[0].text;
  return name;
}

std::optional<LastLayer> Ending::layer_ending_in(const std::string& name,
                                                 const std::set<std::string>& from_data) const {
  std::string product = before_quantising(name);
  if (const NodeDef* sum = producer_of(product); is_one_of(sum, {"Add"}) && sum->inputs.size() == 2) {
    const size_t data = from_data.contains(sum->inputs[0].text) ? 0 : 1;
    if (from_data.contains(sum->inputs[1 - data].text)) return std::nullopt;
    product = before_quantising(sum->inputs[data].text);
  }
  const NodeDef* node = producer_of(product);
  if (!is_one_of(node, {"Conv", "Gemm", "MatMul"})) return std::nullopt;
  // A product with a softmax takes the mean of a side's bins, which is decoding.
  do {
    node = producer_of(node->inputs[0].text);
  } while (is_one_of(node, {"Transpose", "Reshape", "QuantizeLinear", "DequantizeLinear"}));
  return is_one_of(node, {"Softmax"}) ? std::nullopt : std::optional(LastLayer{name, product});
}

void Ending::walk_back() {
  const importer::GraphDef& graph = network_->file().graph();
  std::set<std::string> from_data;
  for (const importer::Name& input : graph.inputs) from_data.insert(input.text);
  const auto is_from_data = [&](const importer::Name& name) { return from_data.contains(name.text); };
  for (const NodeDef& node : graph.nodes) {
    if (node.op == "Shape" || std::ranges::none_of(node.inputs, is_from_data)) continue;
    for (const importer::Name& output : node.outputs) {
      if (!output.text.empty()) from_data.insert(output.text);
    }
  }
  std::set<const NodeDef*> seen;
  std::vector<importer::Name> pending(graph.outputs.rbegin(), graph.outputs.rend());
  while (!pending.empty()) {
    const importer::Name name = std::move(pending.back());
    pending.pop_back();
    const NodeDef* node = producer_of(name.text);
    if (node == nullptr || !is_from_data(name) || !seen.insert(node).second) continue;
    if (const auto layer = layer_ending_in(name.text, from_data)) {
      layers_.push_back(*layer);
    } else {
      tail_.push_back(node);
      pending.insert(pending.end(), node->inputs.rbegin(), node->inputs.rend());
    }
  }
}

std::vector<std::vector<size_t>> Ending::levels(size_t count) const {
  std::vector<std::vector<size_t>> levels;
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (layers_[i].stride == 0) return {};
    const auto level =
        std::ranges::find(levels, layers_[i].stride, [&](const auto& members) { return layers_[members[0]].stride; });
    if (level != levels.end() && layers_[level->front()].type.size() / layers_[level->front()].channels() !=
                                     layers_[i].type.size() / layers_[i].channels())
      return {};
    (level == levels.end() ? levels.emplace_back() : *level).push_back(i);
  }
  if (std::ranges::any_of(levels, [&](const auto& members) { return members.size() != count; })) return {};
  const auto channels = [&](size_t position) { return layers_[position].channels(); };
  const auto is_like_first = [&](const auto& members) {
    return std::ranges::equal(members, levels[0], {}, channels, channels);
  };
  if (!std::ranges::all_of(levels, is_like_first)) return {};
  return levels;
}

const NodeDef* Ending::in_tail(std::string_view op) const {
  const auto found = std::ranges::find(tail_, op, &NodeDef::op);
  return found == tail_.end() ? nullptr : *found;
}

std::optional<double> Ending::number_at(const std::string& name) const {
  Array stored;
  const NodeDef* node = producer_of(name);
  if (const auto position = network_->position_of(name)) {
    stored = network_->parameters[*position].value;
  } else if (is_one_of(node, {"Identity", "Cast", "Unsqueeze", "Reshape"})) {
    return number_at(node->inputs[0].text);
  } else if (node != nullptr && node->op == "Constant" && node->attributes.size() == 1) {
    if (const auto* number = std::get_if<double>(&node->attributes[0].value)) return *number;
    if (const auto* array = std::get_if<Array>(&node->attributes[0].value)) stored = *array;
  }
  return stored && stored.size() == 1 ? std::optional(stored.get<double>(0)) : std::nullopt;
}

std::set<std::string> Ending::sources_of(const std::vector<std::string>& names) const {
  std::set<std::string> sources;
  for (std::vector<std::string> pending = names; !pending.empty();) {
    const auto [name, is_new] = sources.insert(std::move(pending.back()));
    pending.pop_back();
    const NodeDef* node = is_new ? producer_of(*name) : nullptr;
    for (size_t i = 0; node != nullptr && i < node->inputs.size(); ++i) pending.push_back(node->inputs[i].text);
  }
  return sources;
}

Types Ending::types_at(const std::vector<std::string>& names) const {
  const auto body = [&](model::Trace& model, const ir::Values& inputs) { return model.tensors(names, inputs); };
  return ir::types_of(model::sketch(*network_, body, example_).results);
}

Shape Ending::shape_of(const std::string& name) const { return types_at({name})[0].shape; }

// The planted arrays are operands, so that the tail runs on kernels and is not folded.
Arrays Ending::run_tail(const Arrays& raw) const {
  model::Network planted = *network_;
  planted.target = {.threads = 1};
  std::vector<std::string> names;
  planted.edit([&](importer::Editor& editor) {
    for (size_t i = 0; i < layers_.size(); ++i) {
      const auto node = editor.producer_of(layers_[i].output);
      if (!node) reject("{}: its last layers lie in functions; export it without those", network_->file().name());
      editor.add_node("Identity", {names.emplace_back(editor.add_weight("planted", raw[i]))}, node->output(), &*node);
      editor.remove(*node);
    }
  });
  std::vector<size_t> positions;
  positions.reserve(names.size());
  for (const std::string& name : names) positions.push_back(*planted.position_of(name));
  std::ranges::sort(positions);
  std::vector<model::StoredForm> forms;
  Arrays values;
  forms.reserve(positions.size());
  for (const size_t position : positions)
    forms.emplace_back(values.emplace_back(std::exchange(planted.parameters[position].value, {})).type());
  std::vector<std::string> outputs;
  for (const importer::Port& port : planted.file().outputs()) outputs.push_back(port.name);
  const model::Session session(std::move(planted), positions, forms, values);
  Arrays results;
  session.run(
      session.compile([&](model::Trace& model, const ir::Values& inputs) { return model.tensors(outputs, inputs); }),
      example_, results);
  return results;
}

std::string Ending::describe() const {
  constexpr size_t kShown = 12;
  if (layers_.size() < 2) return layers_.empty() ? "no layer of floats" : "one last layer";
  std::vector<std::string> shapes;
  for (const LastLayer& layer : layers_ | std::views::take(kShown)) shapes.push_back(to_string(layer.type.shape));
  return fmt::format("{} last layers, {}{}", layers_.size(), fmt::join(shapes, " "),
                     layers_.size() > kShown ? " ..." : "");
}

}  // namespace burnish::tasks
