// The operators that ONNX Runtime's quantiser writes. Most are a float operator between a dequantisation and a
// quantisation.
#include "onnx/operators/common.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/whole_numbers.h"
#include "ops/channels_first.h"
#include "ops/softmax.h"

namespace burnish::importer {
namespace {

// The input at `position`, from its scale and its zero point at two others. A vector of those lies along the last axis.
Value dequantized(const Call& n, size_t position, size_t scale, size_t zero_point) {
  return centred(n[position], n.optional(zero_point), -1) * aligned(n[scale], n[position], -1);
}

// Where the scale and the zero point follow it.
Value dequantized(const Call& n, size_t position) { return dequantized(n, position, position + 1, position + 2); }

// With the scale at `position` and the zero point after it. With no zero point, it takes the dtype of `like`.
Value requantized(const Call& n, const Value& y, size_t position, const Value& like) {
  const Value zero_point = n.has_input(position + 1) ? as_scalar(n[position + 1]) : Value();
  return to_integers(y / as_float(as_scalar(n[position])), zero_point, (zero_point ? zero_point : like).dtype());
}

// The standard operator of this name, with the node's attributes.
Items as_operator(const Call& n, std::string_view name, const Values& inputs) {
  return find_operator(name)->import(n.with_inputs({inputs.begin(), inputs.end()}));
}

Value quantized_unary(const Call& n, std::string_view name) {
  const bool is_channels_last = n.get_flag("channels_last");
  const Value x = dequantized(n, 0);
  if (is_channels_last) n.with_least_rank(0, 3);
  const Value y = as_operator(n, name, {is_channels_last ? to_channels_first(x) : x})[0].tensor;
  return requantized(n, is_channels_last ? to_channels_last(y) : y, 3, n[0]);
}

template <Fn Function>
Value quantized_binary(const Call& n) {
  return requantized(n, map(Function, {dequantized(n, 0), dequantized(n, 3)}), 6, n[0]);
}

Value quantized_softmax(const Call& n) {
  const Value x = dequantized(n, 0);
  const int64_t axis = n.get_int("axis", -1);
  const Value y = n.get_int("opset") >= 13 ? softmax(x, axis) : reshape(softmax(flatten_at(x, axis), 1), x.shape());
  return requantized(n, y, 3, n[0]);
}

Value quantized_concat(const Call& n) {
  Values parts;
  for (size_t i = 2; i < n.input_count(); i += 3) parts.push_back(dequantized(n, i));
  return requantized(n, as_operator(n, "Concat", parts)[0].tensor, 0, n[2]);
}

Value quantized_where(const Call& n) {
  return requantized(n, select(n[0], dequantized(n, 1), dequantized(n, 4)), 7, n[1]);
}

// Inputs: a and b, each with its scale and zero point; an int32 bias; the result's scale and zero point, or else it is
// float.
Value quantized_gemm(const Call& n) {
  const Value a = n.get_flag("transA") ? matrix_transpose(n.with_rank(0, 2)) : n.with_rank(0, 2);
  const Value b = n.get_flag("transB") ? matrix_transpose(n.with_rank(3, 2)) : n.with_rank(3, 2);
  Value total = as_float(integer_matmul(n, a, n.optional(2), b, n.optional(5)));
  if (n.has_input(6)) total = total + as_float(n[6]);
  Value y = total * times(n.get_float("alpha", 1), as_float(as_scalar(n[1])) * aligned(n[4], b, -1));
  return n.has_input(7) ? requantized(n, y, 7, a) : y;
}

// Inputs: a, b, a's scale, b's scale, their zero points, bias.
Value integer_matmul_to_float(const Call& n) {
  const Value total = as_float(integer_matmul(n, n[0], n.optional(4), n[1], n.optional(5)));
  return plus(convert(total * (aligned(n[2], n[0], -2) * aligned(n[3], n[1], -1)), n[2].dtype()), n.optional(6));
}

// Inputs: a in floats, b, b's scale and zero point, bias.
Value dynamically_quantized_matmul(const Call& n) {
  const Values a = quantize_dynamically(n[0]);
  return integer_matmul_to_float(n.with_inputs({a[0], n[1], a[1], n[2], a[2], n.item(3), n.item(4)}));
}

// Inputs: LSTM's eight, with W and R transposed, and then the scale and zero point of each. The activations stay in
// floats: ONNX Runtime rounds them with a scale that depends on the rest of the batch and on its threads.
Items quantized_lstm(const Call& n) {
  const auto weights = [&](size_t position, size_t scale) {
    const Value& levels = n.with_rank(position, 3);
    const auto per_column = [&](size_t i) { return reshape(as_float(n[i]), {levels.dim(0), 1, -1}); };
    return matrix_transpose((as_float(levels) - per_column(scale + 1)) * per_column(scale));
  };
  return as_operator(
      n, "LSTM",
      {n[0], weights(1, 8), weights(2, 10), n.optional(3), n.optional(4), n.optional(5), n.optional(6), n.optional(7)});
}

// Inputs: x, weights, bias, the scales of the first two, mask, their zero points, past.
Items quantized_attention(const Call& n) {
  return as_operator(n, "com.microsoft.Attention",
                     {dequantized(n, 0, 3, 6), dequantized(n, 1, 4, 7), n[2], n.optional(5), n.optional(8)});
}

// Inputs: EmbedLayerNormalization's first eight, and then the scales and the zero points of its five weights.
Items quantized_embeddings(const Call& n) {
  Values inputs{n[0], n.optional(1)};
  for (size_t i = 2; i < 7; ++i) inputs.push_back(n.has_input(i) ? dequantized(n, i, i + 6, i + 11) : Value());
  inputs.push_back(n.optional(7));
  return as_operator(n, "com.microsoft.EmbedLayerNormalization", inputs);
}

}  // namespace

void add_quantized_layers(Registry& registry) {
  constexpr Role kGrid = kQuantisationScale;
  registry.add("com.microsoft.QLinearAdd", quantized_binary<Fn::Add>, {kGrid});
  registry.add("com.microsoft.QLinearMul", quantized_binary<Fn::Mul>, {kGrid});
  registry.add("com.microsoft.QLinearSigmoid", [](const Call& n) { return quantized_unary(n, "Sigmoid"); }, {kGrid});
  registry.add("com.microsoft.QLinearLeakyRelu", [](const Call& n) { return quantized_unary(n, "LeakyRelu"); }, {kGrid})
      .takes("alpha");
  registry
      .add("com.microsoft.QLinearAveragePool", [](const Call& n) { return quantized_unary(n, "AveragePool"); }, {kGrid})
      .takes("auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides");
  registry
      .add("com.microsoft.QLinearGlobalAveragePool",
           [](const Call& n) { return quantized_unary(n, "GlobalAveragePool"); }, {kGrid})
      .takes("channels_last");
  registry.add("com.microsoft.QLinearSoftmax", quantized_softmax, {kGrid}).takes("axis opset");
  registry.add("com.microsoft.QLinearConcat", quantized_concat, {kGrid}).takes("axis");
  registry.add("com.microsoft.QLinearWhere", quantized_where, {kGrid});
  registry.add("com.microsoft.QGemm", quantized_gemm, {kGrid}).takes("alpha transA transB").up_to_inputs(9);
  registry
      .add("com.microsoft.MatMulIntegerToFloat", integer_matmul_to_float,
           {kGrid, kGrid, kGrid, kGrid, kGrid, kGrid, kBias})
      .up_to_inputs(7);
  registry.add("com.microsoft.DynamicQuantizeMatMul", dynamically_quantized_matmul, {kData, kGrid, kGrid, kGrid, kBias})
      .up_to_inputs(5);
  registry
      .add("com.microsoft.DynamicQuantizeLSTM", quantized_lstm,
           {kData, kGrid, kGrid, kBias, kSetting, kInitialState, kInitialState, kWeights, kGrid})
      .takes("activation_alpha activation_beta activations clip direction hidden_size input_forget")
      .up_to_inputs(12);
  registry.add("com.microsoft.QAttention", quantized_attention, {kGrid, kGrid, kBias, kGrid})
      .takes("do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional")
      .up_to_inputs(9);
  registry.add("com.microsoft.QEmbedLayerNormalization", quantized_embeddings, {kGrid}).takes("epsilon");
}

}  // namespace burnish::importer
