#include "onnx/edits/layers.h"

#include <algorithm>
#include <cmath>

namespace burnish::importer {
namespace {

using Node = Editor::Node;

bool passes_weight_on(const Node& node) {
  return node.op == "Identity" || node.op == "Cast" || node.op == "Transpose" || quantises(node);
}

bool swaps_axes(const Node& transpose) {
  const auto order = std::ranges::find(transpose.attributes, "perm", &Attribute::name);
  const Axes* axes = order == transpose.attributes.end() ? nullptr : std::get_if<Axes>(&order->value);
  return axes == nullptr || *axes != Axes{0, 1};
}

// Follows the product's second input back to a stored tensor.
Array find_weight(const Editor& editor, Layer& layer) {
  std::optional<DType> dtype;
  layer.weight = layer.product.input(1);
  while (!editor.weight(layer.weight)) {
    const auto node = editor.producer_of(layer.weight);
    if (!node || !passes_weight_on(*node) || (node->op == "Transpose" && layer.product.op.starts_with("Conv")))
      return {};
    if (node->op == "Transpose" && swaps_axes(*node)) layer.has_outputs_first = !layer.has_outputs_first;
    if (node->op == "Cast" && !dtype) dtype = dtype_from_onnx(node->get_int("to", 1));
    if (const Array scale = editor.constant(node->input(1)); quantises(*node) && scale && !dtype) dtype = scale.dtype();
    layer.is_quantised = layer.is_quantised || quantises(*node);
    layer.weight = node->input(0);
  }
  Array weight = editor.weight(layer.weight);
  layer.is_quantised = layer.is_quantised || !is_float(weight.dtype()) || size_of(weight.dtype()) == 1;
  layer.dtype = dtype.value_or(layer.is_quantised ? DType::Float32 : weight.dtype());
  return weight;
}

// DynamicQuantizeLinear, the integer product, Cast, and Mul by the scales.
bool find_rescaling(const Editor& editor, Layer& layer) {
  const auto quantiser = editor.producer_of(layer.input);
  if (!quantiser || quantiser->op != "DynamicQuantizeLinear") return false;
  layer.input = quantiser->input(0);
  for (const std::string_view op : {"Cast", "Mul"}) {
    const std::vector<Node> readers = editor.readers_of(layer.last.output());
    if (readers.size() != 1 || readers[0].op != op) return false;
    layer.last = readers[0];
  }
  return true;
}

double alpha_of(const Node& gemm) {
  const auto alpha = std::ranges::find(gemm.attributes, "alpha", &Attribute::name);
  const double* value = alpha == gemm.attributes.end() ? nullptr : std::get_if<double>(&alpha->value);
  return value != nullptr ? *value : 1;
}

}  // namespace

bool quantises(const Node& node) { return node.op == "QuantizeLinear" || node.op == "DequantizeLinear"; }

std::optional<Layer> layer_at(const Editor& editor, const Node& node) {
  const bool is_convolution = node.op == "Conv" || node.op == "ConvInteger";
  const bool is_product =
      node.op == "MatMul" || node.op == "Gemm" || node.op == "MatMulInteger" || node.op == "MatMulNBits";
  if ((!is_convolution && !is_product) || node.get_int("group", 1) != 1 || node.get_int("transA", 0) != 0)
    return std::nullopt;
  Layer layer{.product = node, .last = node, .input = node.input(0)};
  layer.has_outputs_first = is_convolution || node.get_int("transB", 0) != 0;
  layer.factor = alpha_of(node);
  const Array weight = find_weight(editor, layer);
  if (!weight || !is_float(layer.dtype) || layer.factor == 0) return std::nullopt;
  if (node.op.ends_with("Integer") && !find_rescaling(editor, layer)) return std::nullopt;
  if (node.op == "MatMulNBits") {
    if (const Array scales = editor.weight(node.input(2))) layer.dtype = scales.dtype();
    layer.inputs = node.get_int("K", 0);
    layer.outputs = node.get_int("N", 0);
  } else if (is_convolution ? weight.rank() > 2 : weight.rank() == 2) {
    layer.inputs = weight.shape()[layer.has_outputs_first ? 1 : 0];
    layer.outputs = weight.shape()[layer.has_outputs_first ? 0 : 1];
    layer.window.assign(weight.shape().begin() + 2, weight.shape().end());
  }
  return layer.inputs > 0 && layer.outputs > 0 && weight.size() > 0 ? std::optional(layer) : std::nullopt;
}

size_t uses_of(const Editor& editor, const std::string& weight) {
  size_t uses = 0;
  for (const Node& reader : editor.readers_of(weight)) {
    if (reader.op != "Shape") uses += passes_weight_on(reader) ? uses_of(editor, reader.output()) : 1;
  }
  return uses;
}

Array initial_weights(const Type& type, int64_t fan_in, std::mt19937_64& random) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  Array weights = Array::uninitialized(type);
  // The standard distributions differ from one library to another.
  for (int64_t i = 0; i < weights.size(); ++i)
    weights.set(i, (std::ldexp(static_cast<double>(random()), -63) - 1) * bound);
  return weights;
}

}  // namespace burnish::importer
