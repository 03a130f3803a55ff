#include "onnx/edits/head.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <span>

#include "core/errors.h"
#include "onnx/edits/layers.h"

namespace burnish::importer {
namespace {

using Node = Editor::Node;

bool pools(const Node& node) {
  return is_among(node, {"GlobalAveragePool", "GlobalMaxPool", "AveragePool", "ReduceMean"});
}
bool gives_probabilities(const Node& node) { return is_among(node, {"Softmax", "LogSoftmax", "Sigmoid"}); }

bool reshapes(const Node& node) { return is_among(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}); }

bool keeps_classes(const Node& node) {
  return pools(node) || gives_probabilities(node) || quantises(node) || reshapes(node) ||
         is_among(node, {"Identity", "Transpose", "Cast", "Dropout", "Resize", "Clip", "Log"});
}

// The stored tensor behind a value, through what exporters and quantisers put between.
Array stored_behind(const Editor& editor, const std::string& value) {
  if (Array stored = editor.constant(value)) return stored;
  const auto node = editor.producer_of(value);
  const bool passes = node && is_among(*node, {"Identity", "Cast", "Reshape", "Unsqueeze", "DequantizeLinear"});
  return passes ? stored_behind(editor, node->input(0)) : Array();
}

bool is_one_number(const Array& stored) { return stored && stored.size() == 1; }

bool divides_by_temperature(const Editor& editor, const Node& node) {
  return node.op == "Div" && is_one_number(stored_behind(editor, node.input(1)));
}

// The scores behind a softmax that is written out: exp(z), or exp(z - max z), over its sum; or the
// exponential of its logarithm.
std::optional<std::string> scores_of_written_softmax(const Editor& editor, const Node& node) {
  const auto made_by = [&](const std::string& value, std::string_view op) {
    const auto producer = editor.producer_of(value);
    return producer && producer->op == op ? producer : std::nullopt;
  };
  const auto reduces = [&](std::string value, std::string_view op, const std::string& operand) {
    for (auto step = editor.producer_of(value); step && (reshapes(*step) || step->op == "Expand");
         step = editor.producer_of(value))
      value = step->input(0);
    const auto reduction = made_by(value, op);
    return reduction && reduction->input(0) == operand;
  };
  if (node.op == "Sub" && reduces(node.input(1), "ReduceLogSumExp", node.input(0))) return node.input(0);
  if (const auto operand = node.op == "Exp" ? editor.producer_of(node.input(0)) : std::nullopt) {
    if (operand->op == "LogSoftmax" || scores_of_written_softmax(editor, *operand)) return node.input(0);
  }
  const auto exponential = node.op == "Div" ? made_by(node.input(0), "Exp") : std::nullopt;
  if (!exponential || !reduces(node.input(1), "ReduceSum", node.input(0))) return std::nullopt;
  const auto shift = made_by(exponential->input(0), "Sub");
  return shift && reduces(shift->input(1), "ReduceMax", shift->input(0)) ? shift->input(0) : exponential->input(0);
}

// As in SqueezeNet, which pools the rectified scores.
bool rectifies_scores(const Editor& editor, const Node& node, const std::vector<Node>& after) {
  return node.op == "Relu" && !after.empty() && pools(after.back()) &&
         editor.producer_of(node.input(0)).value_or(node).op.starts_with("Conv");
}

/// The last layer, and the nodes from the prediction back to it.
struct Ending {
  Layer layer;
  std::vector<Node> after;
  std::optional<std::pair<Node, size_t>> bias;  // the node and its input
};

std::optional<Layer> layer_ending_in(const Editor& editor, const Node& last) {
  std::optional<Node> node = last;
  if (last.op == "Mul") node = editor.producer_of(last.input(0));
  if (last.op == "Mul" && node && node->op == "Cast") node = editor.producer_of(node->input(0));
  auto layer = node ? layer_at(editor, *node) : std::nullopt;
  const bool fits = layer && layer->last.proto == last.proto && element_count(layer->window) == 1;
  return fits ? layer : std::nullopt;
}

std::optional<Ending> find_ending(const Editor& editor, std::string value) {
  Ending ending;
  while (const auto node = editor.producer_of(value)) {
    if (const auto layer = layer_ending_in(editor, *node)) {
      ending.layer = *layer;
      return ending;
    }
    if (const auto scores = scores_of_written_softmax(editor, *node)) {
      value = *scores;
      continue;
    }
    size_t data = 0;
    if (node->op == "Add" && !ending.bias) {
      data = stored_behind(editor, node->input(0)) ? 1 : 0;
      if (!stored_behind(editor, node->input(1 - data))) break;
      ending.bias = {*node, 1 - data};
    } else if (node->domain == "ai.onnx.ml") {
      reject("a scikit-learn model keeps its own classes; train it without the classes option, or fit it again");
    } else if (!keeps_classes(*node) && !divides_by_temperature(editor, *node) &&
               !rectifies_scores(editor, *node, ending.after)) {
      break;
    }
    ending.after.push_back(*node);
    value = node->input(data);
  }
  if (std::ranges::any_of(ending.after, gives_probabilities)) {
    reject(
        "it gives probabilities, but not from a Gemm, a MatMul or a 1x1 Conv, so its classes cannot be changed; "
        "export it without its last layer");
  }
  return std::nullopt;
}

// Where several lengths could be the classes, they are the channels of an image, and else the last.
void replace_length(Shape& shape, const Layer& layer, int64_t classes) {
  if (!layer.window.empty() && shape.size() > 2 && shape[1] == layer.outputs) {
    shape[1] = classes;
  } else if (const auto found = std::find(shape.rbegin(), shape.rend(), layer.outputs); found != shape.rend()) {
    if (found + 1 != shape.rend() || shape.size() == 1) *found = classes;
  }
}

// The lengths are stored whole, or joined one by one as in view(x.size(0), 10).
void change_lengths(Editor& editor, const Node& reader, size_t position, const Layer& layer, int64_t classes) {
  const auto store = [&](const Node& node, size_t input, const Shape& lengths) {
    editor.set_input(node, input, editor.add_weight("head.shape", Array::of({std::ssize(lengths)}, lengths)));
  };
  if (const Array whole = editor.constant(reader.input(position))) {
    Shape shape = whole.to_vector<int64_t>();
    replace_length(shape, layer, classes);
    store(reader, position, shape);
    return;
  }
  const auto join = editor.producer_of(reader.input(position));
  if (reader.op != "Reshape" || !join || join->op != "Concat" || join->inputs.size() < 2) return;
  const size_t axis = layer.window.empty() ? join->inputs.size() - 1 : 1;
  const Array length = stored_behind(editor, join->input(axis));
  if (is_one_number(length) && length.to_vector<int64_t>()[0] == layer.outputs) store(*join, axis, {classes});
}

// Changes the shapes of `value` and of all that has a score for each class because it has.
void change_shapes_from(Editor& editor, const std::string& value, const Layer& layer, int64_t classes,
                        std::vector<Port>& outputs, std::set<std::string>& seen) {
  constexpr size_t kResizeSizes = 3;
  if (!seen.insert(value).second) return;
  editor.forget_shape(value);
  for (Port& output : outputs) {
    if (output.name == value && output.shape) replace_length(*output.shape, layer, classes);
  }
  for (const Node& reader : editor.readers_of(value)) {
    if (is_among(reader, {"ArgMax", "ArgMin", "TopK", "Shape"})) continue;
    if (is_among(reader, {"Reshape", "Resize"})) {
      change_lengths(editor, reader, reader.op == "Resize" ? kResizeSizes : 1, layer, classes);
    }
    change_shapes_from(editor, reader.output(), layer, classes, outputs, seen);
  }
}

bool has_class_axis(const Shape& shape, int64_t classes) {
  return std::ranges::any_of(shape | std::views::drop(1),
                             [&](int64_t length) { return length == classes || length < 0; });
}

// A model with one score often squeezes away the axis that the classes need.
void restore_class_axis(Editor& editor, const Ending& ending, int64_t classes, std::vector<Port>& outputs) {
  const auto found = std::ranges::find(outputs, editor.file().prediction(), &Port::name);
  if (found == outputs.end()) return;
  Port& scores = *found;
  if (!scores.shape || has_class_axis(*scores.shape, classes)) return;
  const std::span last_nodes(ending.after.begin(), std::ranges::find_if(ending.after, pools));
  if (outputs.size() > 1 || scores.shape->size() > 1 || std::ranges::none_of(last_nodes, reshapes)) {
    reject("its output '{}' has no axis for classes; export the model with its one score on an axis of length 1",
           scores.name);
  }
  const Shape rows{-1, classes};
  const std::string shape = editor.add_weight("head.shape", Array::of({2}, rows));
  for (const Node& node : last_nodes) {
    if (!reshapes(node)) continue;
    editor.add_node("Reshape", {node.input(0), shape}, node.output(), &node);
    editor.remove(node);
  }
  scores.shape = rows;
}

// A weight keeps its name, unless others use it too or its type changes.
std::string renew(Editor& editor, const std::string& old, const std::string& other_name, const Array& value) {
  const Array before = editor.weight(old);
  if (!before || before.dtype() != value.dtype() || editor.readers_of(old).size() != 1) {
    return editor.add_weight(other_name, value);
  }
  editor.set_weight(old, value);
  return old;
}

Head renew_layer(Editor& editor, const Ending& ending, int64_t classes, uint64_t seed) {
  const Layer& layer = ending.layer;
  const Node& product = layer.product;
  const bool is_convolution = !layer.window.empty();
  const bool stays = is_among(product, {"Gemm", "MatMul", "Conv"});
  Shape shape =
      is_convolution || product.get_int("transB", 0) != 0 ? Shape{classes, layer.inputs} : Shape{layer.inputs, classes};
  shape.insert(shape.end(), layer.window.begin(), layer.window.end());
  std::mt19937_64 random(seed);
  Head head{
      renew(editor, product.input(1), "head.weight", initial_weights({layer.dtype, shape}, layer.inputs, random))};
  if (stays) {
    editor.set_input(product, 1, head.weight);
  } else {
    editor.add_node(is_convolution ? "Conv" : "MatMul", {layer.input, head.weight}, layer.last.output(), &layer.last,
                    is_convolution ? product.attributes : std::vector<Attribute>());
    editor.remove(layer.last);
  }
  const auto renew_bias = [&](const Node& node, size_t position, const Shape& lengths) {
    head.bias = renew(editor, node.input(position), "head.bias", Array::zeros({layer.dtype, lengths}));
    editor.set_input(node, position, head.bias);
  };
  if (stays && !product.input(2).empty()) renew_bias(product, 2, {classes});
  if (ending.bias) {
    Shape lengths{classes};
    lengths.resize(1 + layer.window.size(), 1);
    renew_bias(ending.bias->first, ending.bias->second, lengths);
  }
  return head;
}

}  // namespace

std::optional<Head> rebuild_head(Editor& editor, int64_t classes, uint64_t seed) {
  std::vector<Port> outputs = editor.file().outputs();
  const auto ending = find_ending(editor, editor.file().prediction());
  if (!ending) return std::nullopt;
  const Layer& layer = ending->layer;
  std::set<std::string> seen;
  change_shapes_from(editor, layer.last.output(), layer, classes, outputs, seen);
  if (layer.outputs == 1 && classes > 1) restore_class_axis(editor, *ending, classes, outputs);
  editor.set_outputs(outputs);
  Head head = renew_layer(editor, *ending, classes, seed);
  // The old scores' range says nothing about the new ones'.
  for (const Node& node : ending->after) {
    if (!quantises(node)) continue;
    editor.forget_shape(node.output());
    editor.add_node("Identity", {node.input(0)}, node.output(), &node);
    editor.remove(node);
  }
  editor.remove_orphans();
  head.description = fmt::format("the last layer, {}, had {} outputs; it starts afresh with {}", layer.product.origin(),
                                 layer.outputs, classes);
  return head;
}

}  // namespace burnish::importer
