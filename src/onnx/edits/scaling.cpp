#include "onnx/edits/scaling.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>

#include "onnx/edits/layers.h"

namespace burnish::importer {
namespace {

// Earlier ones broadcast in another way.
bool can_scale(const Editor& editor, DType dtype) {
  constexpr int64_t kFirstOpset = 7;
  const int64_t opset = editor.file().opset();
  return (dtype == DType::Float32 || dtype == DType::Float64) && (opset <= 0 || opset >= kFirstOpset);
}

bool leaves_numbers_alone(const Editor::Node& node) {
  return node.op == "Identity" || node.op == "Flatten" || node.op == "Reshape" || node.op == "Squeeze" ||
         (node.op == "Cast" && is_float(dtype_from_onnx(node.get_int("to", 0))));
}

// False if anything but a dense layer with weights of its own uses the value.
bool find_dense_readers(const Editor& editor, const std::string& value, int64_t width, std::vector<Layer>& layers) {
  for (const Editor::Node& reader : editor.readers_of(value)) {
    if (reader.op == "Shape") continue;
    if (reader.is_in_subgraph || reader.input(0) != value) return false;
    if (leaves_numbers_alone(reader)) {
      if (!find_dense_readers(editor, reader.output(), width, layers)) return false;
      continue;
    }
    const std::optional<Layer> layer = layer_at(editor, reader);
    if (!layer || layer->is_quantised || !layer->window.empty() || layer->inputs != width ||
        uses_of(editor, layer->weight) != 1)
      return false;
    layers.push_back(*layer);
  }
  return true;
}

std::vector<Layer> first_layers(const Editor& editor, const Scaling& scaling) {
  std::vector<Layer> layers;
  const std::vector<Port>& inputs = editor.file().inputs();
  const bool is_plain = inputs.size() == 1 && can_scale(editor, inputs[0].dtype) &&
                        find_dense_readers(editor, inputs[0].name, std::ssize(scaling.scale), layers);
  return is_plain ? layers : std::vector<Layer>();
}

int64_t element_of(const Layer& layer, int64_t input, int64_t output) {
  return layer.has_outputs_first ? output * layer.inputs + input : input * layer.outputs + output;
}

// Empty if it has none of its own.
std::string bias_of(const Editor& editor, const Layer& layer) {
  const Editor::Node& product = layer.product;
  std::string name = product.input(2);
  const auto beta = std::ranges::find(product.attributes, "beta", &Attribute::name);
  const double* factor = beta == product.attributes.end() ? nullptr : std::get_if<double>(&beta->value);
  if (!name.empty() && factor != nullptr && *factor != 1) return {};
  const std::vector<Editor::Node> readers = editor.readers_of(product.output());
  if (name.empty() && readers.size() == 1 && readers[0].op == "Add")
    name = readers[0].input(readers[0].input(0) == product.output() ? 1 : 0);
  const Array bias = name.empty() ? Array() : editor.weight(name);
  return bias && bias.size() == layer.outputs && uses_of(editor, name) == 1 ? name : "";
}

void absorb(Editor& editor, const Layer& layer, const Array& offset, const Array& scale) {
  const std::string bias_name = bias_of(editor, layer);
  const Array weight = editor.weight(layer.weight).copy();
  const Array bias = editor.weight(bias_name).copy();
  for (int64_t output = 0; output < layer.outputs; ++output) {
    auto sum = bias.get<double>(output);
    for (int64_t input = 0; input < layer.inputs; ++input) {
      const int64_t at = element_of(layer, input, output);
      sum += layer.factor * weight.get<double>(at) * offset.get<double>(input);
      weight.set(at, weight.get<double>(at) * scale.get<double>(input));
    }
    bias.set(output, sum);
  }
  editor.set_weight(layer.weight, weight);
  editor.set_weight(bias_name, bias);
}

Array constant_of(const std::vector<double>& values, DType dtype) {
  return Array::of({std::ssize(values)}, values).converted(dtype);
}

bool is_dense_result(const Editor& editor, const std::string& value) {
  const auto node = editor.producer_of(value);
  if (!node) return false;
  if (leaves_numbers_alone(*node)) return is_dense_result(editor, node->input(0));
  if (node->op == "Add") return is_dense_result(editor, node->input(0)) || is_dense_result(editor, node->input(1));
  return layer_at(editor, *node).has_value();
}

}  // namespace

bool scale_input(Editor& editor, const Scaling& scaling, bool keeps_function) {
  const std::vector<Layer> layers = first_layers(editor, scaling);
  const auto can_absorb = [&](const Layer& layer) {
    return size_of(editor.weight(layer.weight).dtype()) >= sizeof(float) && !bias_of(editor, layer).empty();
  };
  if (layers.empty() || (keeps_function && !std::ranges::all_of(layers, can_absorb))) return false;
  const Port& port = editor.file().inputs()[0];
  const Array offset = constant_of(scaling.offset, port.dtype);
  const Array scale = constant_of(scaling.scale, port.dtype);
  for (const Layer& layer : keeps_function ? layers : std::vector<Layer>()) absorb(editor, layer, offset, scale);

  const std::string scaled = editor.unused_name("scaling/input");
  for (const Editor::Node& reader : editor.readers_of(port.name)) editor.set_input(reader, 0, scaled);
  const std::vector<Editor::Node> nodes = editor.nodes();
  const Editor::Node first = *std::ranges::find(nodes, false, &Editor::Node::is_in_subgraph);
  const Editor::Node centred = editor.add_node("Sub", {port.name, editor.add_weight(kInputOffset, offset)},
                                               editor.unused_name("scaling/centred"), &first);
  const Editor::Node divided =
      editor.add_node("Div", {centred.output(), editor.add_weight(kInputScale, scale)}, scaled, &centred);
  // Nodes can only be added behind another, and these must come first.
  first.proto->Swap(centred.proto);
  centred.proto->Swap(divided.proto);
  return true;
}

double first_layer_size(const Editor& editor, const Scaling& inputs) {
  double squares = 0, count = 0;
  for (const Layer& layer : first_layers(editor, inputs)) {
    const Array weight = editor.weight(layer.weight);
    const std::string bias = bias_of(editor, layer);
    const std::vector<double> biases =
        bias.empty() ? std::vector<double>(layer.outputs) : editor.weight(bias).to_vector<double>();
    for (int64_t output = 0; output < layer.outputs; ++output, ++count) {
      double mean = biases[output];
      for (int64_t input = 0; input < layer.inputs; ++input) {
        const double factor = layer.factor * weight.get<double>(element_of(layer, input, output));
        mean += factor * inputs.offset[input];
        squares += std::pow(factor * inputs.scale[input], 2);
      }
      squares += mean * mean;
    }
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

bool scale_output(Editor& editor, const std::string& output, const Scaling& scaling) {
  const Port* port = editor.file().output_named(output);
  if (port == nullptr || !can_scale(editor, port->dtype) || !is_dense_result(editor, output)) return false;
  const Editor::Node last = *editor.producer_of(output);
  const std::string scaled = editor.unused_name("scaling/output");
  editor.set_output(last, scaled);
  const Editor::Node stretched =
      editor.add_node("Mul", {scaled, editor.add_weight(kOutputScale, constant_of(scaling.scale, port->dtype))},
                      editor.unused_name("scaling/stretched"), &last);
  editor.add_node("Add",
                  {stretched.output(), editor.add_weight(kOutputOffset, constant_of(scaling.offset, port->dtype))},
                  output, &stretched);
  return true;
}

}  // namespace burnish::importer
