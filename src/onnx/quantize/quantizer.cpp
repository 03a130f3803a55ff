#include "onnx/quantize/quantizer.h"

#include <algorithm>
#include <climits>

#include "core/errors.h"
#include "onnx/quantize/survey.h"

namespace burnish::importer {
namespace {

using Node = Editor::Node;

// Without VNNI, x86 adds pairs of uint8 by int8 products in 16 bits, which saturate. 2 * 255 * 64 fits.
constexpr int kTopLevelInProducts = 64;

constexpr int64_t kFirstOpsetWithAxis = 13;

class Quantizer {
 public:
  Quantizer(Editor& editor, const QuantizationPlan& plan)
      : editor_(editor), plan_(plan), survey_(editor), region_(survey_.region_of(plan.integer_layers)) {}

  QuantizedLayers run() {
    QuantizedLayers counts;
    for (const auto& [name, tensor] : region_.tensors) round_activation(name, tensor);
    for (const WeightedNode& layer : survey_.layers) {
      constexpr int64_t kSmallShare = 50;
      const Node& node = survey_.nodes[layer.node];
      if (region_.nodes.contains(layer.node)) {
        round_integer_layer(layer);
        ++counts.in_integers;
      } else if (layer.is_last && layer.size * kSmallShare < survey_.weight_count) {
        ++counts.in_float;
      } else {
        node.op == "Gather"                         ? round_table(layer)
        : plan_.bits == 4 && is_plain_product(node) ? round_in_blocks(layer)
                                                    : round_weight(layer);
        ++counts.weights_alone;
      }
    }
    editor_.remove_orphans();
    return counts;
  }

 private:
  struct Stored {
    std::vector<float> scales;
    std::vector<std::string> names;  // of the levels, the scales and the zero points
  };

  // Before opset 13 a scale for each channel takes ONNX Runtime's own operators.
  std::string qualified(const std::string& op) const {
    return editor_.file().opset() < kFirstOpsetWithAxis ? "com.microsoft." + op : op;
  }

  std::string add_before(const Node& reader, const std::string& op, const std::vector<std::string>& inputs,
                         const std::string& wanted_name, const std::vector<Attribute>& attributes = {}) {
    return editor_.add_node_before(reader, op, inputs, editor_.unused_name(wanted_name), attributes).output();
  }

  std::string as_stored_dtype(const Node& reader, const std::string& value, const WeightedNode& layer) {
    const DType dtype = editor_.weight(layer.weight).dtype();
    if (dtype == DType::Float32) return value;
    return add_before(reader, "Cast", {value}, value + "_cast", {{"to", int64_t{onnx_code_of(dtype)}}});
  }

  Array floats_of(const WeightedNode& layer) const {
    const Array weight = editor_.weight(layer.weight).converted(DType::Float32);
    if (!std::ranges::all_of(std::span(weight.data<float>(), weight.size()),
                             [](float value) { return std::isfinite(value); }))
      reject("{}: its weight '{}' holds NaN or infinity, which no scale can stand for", editor_.file().name(),
             layer.weight);
    return layer.is_transposed ? weight.transposed({1, 0}) : weight;
  }

  ActivationGrid grid_of(const std::string& name) const {
    const IntegerRegion::Tensor& tensor = region_.tensors.at(name);
    const ValueRange range = plan_.ranges.at(tensor.ranged_as);
    return ActivationGrid::over({std::max(range.low, tensor.floor), range.high});
  }

  void round_activation(const std::string& name, const IntegerRegion::Tensor& tensor) {
    std::vector<size_t> readers = survey_.readers_of(name);
    std::erase_if(readers, [&](size_t i) {
      return survey_.nodes[i].is_in_subgraph || !(tensor.is_result || region_.nodes.contains(i));
    });
    if (readers.empty()) return;
    const ActivationGrid grid = grid_of(name);
    const std::string scale = editor_.add_weight(name + "_scale", Array::scalar(grid.scale, DType::Float32));
    const std::string zero = editor_.add_weight(name + "_zero_point", Array::scalar(grid.zero_point, DType::UInt8));
    const Node& first = survey_.nodes[readers[0]];
    const std::string levels = add_before(first, qualified("QuantizeLinear"), {name, scale, zero}, name + "_levels");
    const std::string rounded =
        add_before(first, qualified("DequantizeLinear"), {levels, scale, zero}, name + "_rounded");
    for (const size_t i : readers) {
      const Node& reader = survey_.nodes[i];
      for (size_t input = 0; input < reader.inputs.size(); ++input) {
        if (reader.input(input) == name) editor_.set_input(reader, input, rounded);
      }
    }
  }

  // Layers that share a weight share its levels too, where they can.
  const Stored& stored_once(const WeightedNode& layer, std::string_view form, const std::vector<float>& scales,
                            const std::function<std::vector<std::string>()>& store) {
    Stored& known = stored_[fmt::format("{} {} {} {}", form, layer.is_transposed, layer.axis, layer.weight)];
    if (known.names.empty() || known.scales != scales) known = {scales, store()};
    return known;
  }

  std::vector<std::string> store_channels(const std::string& name, const Array& levels,
                                          const std::vector<float>& scales) {
    const Shape shape{std::ssize(scales)};
    return {editor_.add_weight(name + "_quantized", levels),
            editor_.add_weight(name + "_scale", Array::of(shape, scales)),
            editor_.add_weight(name + "_zero_point", Array::zeros({levels.dtype(), shape}))};
  }

  // ONNX Runtime fuses a dequantisation into the product that reads it, and then rounds that product's input too. A
  // Reshape between them prevents it, for raw features and for the layers that calibration found sensitive.
  bool needs_float_input(const WeightedNode& layer) const {
    const Node& node = survey_.nodes[layer.node];
    const bool is_spared = !plan_.ranges.empty() && layer.takes_integers && !layer.is_last;
    return (node.op == "MatMul" || node.op == "Gemm") && !region_.nodes.contains(layer.node) &&
           (layer.is_first || is_spared);
  }

  void dequantize_weight(const WeightedNode& layer, const Array& weight, const std::vector<float>& scales) {
    const Node& node = survey_.nodes[layer.node];
    const Stored& stored = stored_once(layer, "channels", scales, [&] {
      const bool balances = node.op == "Conv" && region_.nodes.contains(layer.node);
      return store_channels(
          layer.weight,
          balances ? balanced_levels(weight, scales, kTopLevelInProducts) : channel_levels(weight, layer.axis, scales),
          scales);
    });
    std::string rounded = add_before(node, qualified("DequantizeLinear"), stored.names, layer.weight + "_rounded",
                                     {{"axis", layer.axis}});
    if (needs_float_input(layer)) {
      const std::string shape = editor_.add_weight(layer.weight + "_shape", Array::of({weight.rank()}, weight.shape()));
      rounded = add_before(node, "Reshape", {rounded, shape}, layer.weight + "_apart");
    }
    editor_.set_input(node, layer.input, as_stored_dtype(node, rounded, layer));
  }

  void round_weight(const WeightedNode& layer) {
    const Array weight = floats_of(layer);
    dequantize_weight(layer, weight, channel_scales(weight, layer.axis, INT8_MAX));
  }

  // The bias is added to the int32 sums, in steps of the input's scale times the weights'. Where a channel's weights
  // are next to nothing, its scale is raised until the bias fits.
  void round_integer_layer(const WeightedNode& layer) {
    constexpr double kMostBiasLevel = 1 << 30;
    const Node& node = survey_.nodes[layer.node];
    const Array weight = floats_of(layer);
    std::vector<float> scales = channel_scales(weight, layer.axis, kTopLevelInProducts);
    if (!node.input(2).empty()) {
      const std::vector<double> bias = bias_of(editor_, node).to_vector<double>();
      const float input_scale = grid_of(node.input(0)).scale;
      std::vector<float> steps;
      std::vector<int32_t> levels;
      for (size_t i = 0; i < bias.size(); ++i) {
        scales[i] = std::max(scales[i], static_cast<float>(std::abs(bias[i]) / (kMostBiasLevel * input_scale)));
        steps.push_back(scales[i] * input_scale);
        levels.push_back(static_cast<int32_t>(std::llround(bias[i] / steps[i])));
      }
      const std::vector<std::string> names =
          store_channels(node.input(2), Array::of({std::ssize(levels)}, levels), steps);
      editor_.set_input(
          node, 2,
          add_before(node, qualified("DequantizeLinear"), names, node.input(2) + "_rounded", {{"axis", int64_t{0}}}));
    }
    dequantize_weight(layer, weight, scales);
  }

  // Only the rows that are looked up are widened, and each has its own scale.
  void round_table(const WeightedNode& layer) {
    const Node& node = survey_.nodes[layer.node];
    const DType dtype = editor_.weight(layer.weight).dtype();
    const Stored& stored = stored_once(layer, "rows", {}, [&]() -> std::vector<std::string> {
      const Array table = floats_of(layer);
      const std::vector<float> scales = channel_scales(table, 0, INT8_MAX);
      return {editor_.add_weight(layer.weight + "_quantized", channel_levels(table, 0, scales)),
              editor_.add_weight(layer.weight + "_scale", Array::of({std::ssize(scales), 1}, scales))};
    });
    const std::string& result = node.output();
    const std::string levels = add_before(node, "Gather", {stored.names[0], node.input(1)}, result + "_levels");
    const std::string wide =
        add_before(node, "Cast", {levels}, result + "_wide", {{"to", int64_t{onnx_code_of(DType::Float32)}}});
    const std::string scales = add_before(node, "Gather", {stored.names[1], node.input(1)}, result + "_scales");
    if (dtype == DType::Float32) {
      editor_.add_node_before(node, "Mul", {wide, scales}, result);
    } else {
      editor_.add_node_before(node, "Cast", {add_before(node, "Mul", {wide, scales}, result + "_rounded")}, result,
                              {{"to", int64_t{onnx_code_of(dtype)}}});
    }
    editor_.remove(node);
  }

  // A last layer, such as a language model's head, keeps 8 bits. ONNX Runtime has a fast kernel for those only if it
  // may round each block of the input too, which is its accuracy level 4.
  void round_in_blocks(const WeightedNode& layer) {
    constexpr int64_t kRoundsInput = 4;
    const Node& node = survey_.nodes[layer.node];
    const int bits = layer.is_last ? CHAR_BIT : plan_.bits;
    const Array weight = editor_.weight(layer.weight);
    const bool has_outputs_first = (layer.axis == 0) != layer.is_transposed;
    const Stored& stored = stored_once(layer, fmt::format("blocks {}", bits), {}, [&]() -> std::vector<std::string> {
      const Array floats = floats_of({.weight = layer.weight, .is_transposed = !has_outputs_first});
      const BlockedMatrix matrix = BlockedMatrix::of(floats, bits);
      return {editor_.add_weight(fmt::format("{}_Q{}", layer.weight, bits), matrix.levels),
              editor_.add_weight(layer.weight + "_scales", matrix.scales.converted(weight.dtype())),
              editor_.add_weight(layer.weight + "_zero_points", matrix.zero_points)};
    });
    std::vector<Attribute> attributes{{"K", weight.shape()[has_outputs_first ? 1 : 0]},
                                      {"N", weight.shape()[has_outputs_first ? 0 : 1]},
                                      {"bits", int64_t{bits}},
                                      {"block_size", BlockedMatrix::kBlock}};
    if (bits == CHAR_BIT && !layer.is_first) attributes.push_back({"accuracy_level", kRoundsInput});
    const bool has_bias = !node.input(2).empty();
    const Node product = editor_.add_node_before(
        node, "com.microsoft.MatMulNBits", {node.input(0), stored.names[0], stored.names[1], stored.names[2]},
        has_bias ? editor_.unused_name(node.output() + "_product") : node.output(), attributes);
    if (has_bias) editor_.add_node_before(node, "Add", {product.output(), node.input(2)}, node.output());
    editor_.take_name(product, node);
    editor_.remove(node);
  }

  Editor& editor_;
  const QuantizationPlan& plan_;
  const Survey survey_;
  const IntegerRegion region_;
  std::map<std::string, Stored> stored_;
};

}  // namespace

CalibrationNeeds calibration_needs(const Editor& editor) {
  const Survey survey(editor);
  CalibrationNeeds needs;
  for (const WeightedNode& layer : survey.layers) {
    if (layer.takes_integers && !layer.is_last) needs.layers.insert(survey.nodes[layer.node].output());
  }
  for (const auto& [name, tensor] : survey.region_of(needs.layers).tensors) needs.tensors.push_back(name);
  return needs;
}

QuantizedLayers quantize_graph(Editor& editor, const QuantizationPlan& plan) { return Quantizer(editor, plan).run(); }

}  // namespace burnish::importer
