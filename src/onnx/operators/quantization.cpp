#include <climits>

#include "onnx/operators/casts.h"
#include "onnx/operators/common.h"
#include "onnx/operators/whole_numbers.h"
#include "onnx/operators/windows.h"

namespace burnish::importer {
namespace {

// A scale or zero point for the whole tensor, for each index of an axis, or for each block of one.
Value spread(const Call& n, const Value& parameter) {
  const Value& x = n[0];
  if (parameter.size() == 1) return as_scalar(parameter);
  const int64_t axis = normalize_axis(n.get_int("axis", 1), x.rank());
  if (n.get_int("block_size", 0) == 0) {
    require_shape(parameter, {x.dim(axis)}, "a scale or zero point for each index of the axis");
    return along_axis(parameter, axis, x.rank());
  }
  const int64_t block = n.get_count("block_size");
  Shape shape = x.shape();
  shape[axis] = ceil_div(x.dim(axis), block);
  require_shape(parameter, shape, "a scale or zero point for each block");
  Shape repeated = shape;
  repeated.insert(repeated.begin() + axis + 1, block);
  shape[axis] *= block;
  return slice(reshape(broadcast_to(expand_dims(parameter, axis + 1), repeated), shape), axis, 0, x.dim(axis));
}

// Rounds half to even, adds the zero point, which may be absent, and saturates. Where it does not saturate
// its derivative is one, as if it did not round, so that gradients reach what lies before a quantised layer.
Value to_integers(const Value& scaled, const Value& zero_point, DType dtype) {
  if (!is_integer(dtype)) reject("it cannot quantise to {}", dtype);
  const DType wide = bits_of(dtype) > 16 || scaled.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const double count = std::ldexp(1.0, bits_of(dtype));
  const double least = kind_of(dtype) == Kind::Signed ? -count / 2 : 0;
  const Value x = convert(scaled, wide);
  const Value rounded = map(Fn::Round, {x});
  const Value shifted = stop_gradient(zero_point ? rounded + convert(as_float(zero_point), wide) : rounded);
  const Value level = clamp(shifted, least, least + count - 1);
  return whole_numbers({level + select(equal(level, shifted), x - stop_gradient(x), 0)}, dtype);
}

Value quantize(const Call& n) {
  const DType dtype = n.has_input(2) ? n[2].dtype() : n.get_dtype("output_dtype", DType::UInt8);
  const DType precision =
      n.get_dtype("precision", is_float(n[1].dtype()) && size_of(n[1].dtype()) > 1 ? n[1].dtype() : DType::Float32);
  const Value scaled = convert(n[0], precision) / spread(n, convert(n[1], precision));
  const Value zero_point = n.has_input(2) ? spread(n, as_float(n[2])) : Value();
  if (!is_float(dtype)) return to_integers(scaled, zero_point, dtype);
  return cast(plus(as_float(scaled), zero_point), dtype, n.get_flag("saturate", true));
}

Value dequantize(const Call& n) {
  const Value x = n.has_input(2) ? as_float(n[0]) - spread(n, as_float(n[2])) : as_float(n[0]);
  const Value step = widened(n[1]);
  const DType dtype = n.get_dtype("output_dtype", size_of(n[1].dtype()) > 1 ? n[1].dtype() : DType::Float32);
  return convert(convert(x, step.dtype()) * spread(n, step), dtype);
}

Values quantize_dynamically(const Call& n) {
  const Value& x = n[0];
  const Value low = minimum(reduce(Fn::Min, x, all_axes(x.rank())), 0);
  const Value high = maximum(reduce(Fn::Max, x, all_axes(x.rank())), 0);
  const Value step = select(equal(high, low), 1, (high - low) / UINT8_MAX);
  const Value zero_point = to_integers(stop_gradient(-low / step), {}, DType::UInt8);
  return {to_integers(x / step, zero_point, DType::UInt8), step, zero_point};
}

// As floats. A parameter that is a vector lies along `axis`.
Value aligned(const Value& parameter, const Value& x, int64_t axis) {
  if (parameter.size() == 1) return as_float(as_scalar(parameter));
  return as_float(parameter.rank() == 1 ? along_axis(parameter, axis, x.rank()) : parameter);
}

Value centred(const Value& x, const Value& zero_point, int64_t axis) {
  return zero_point ? as_float(x) - aligned(zero_point, x, axis) : as_float(x);
}

// float32 holds a sum of this many products of 8-bit numbers exactly. So integer products run on the tuned kernels, a
// piece of the summed axis at a time.
constexpr int64_t kExactTerms = 256;

template <class Product>
Value sum_of_pieces(const Call& n, int64_t length, int64_t piece, Product product) {
  n.count_parts(length / piece, 16);
  Values terms;
  for (int64_t start = 0; start < length || terms.empty(); start += piece) {
    terms.push_back(product(start, std::min(piece, length - start)));
  }
  return whole_numbers(terms, DType::Int32);
}

Value integer_matmul(const Call& n, const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  const Value left = centred(a, a_zero, -2);
  const Value right = centred(b, b_zero, -1);
  matmul(left, right);  // checks the shapes
  return sum_of_pieces(n, left.dim(-1), kExactTerms, [&](int64_t start, int64_t length) {
    return matmul(slice(left, -1, start, length), slice(right, right.rank() == 1 ? 0 : -2, start, length));
  });
}

Value integer_convolution(const Call& n, const Value& x, const Value& x_zero, const Value& w, const Value& w_zero) {
  const Value image = centred(x, x_zero, 1);
  const Value filters = centred(w, w_zero, 0);
  convolve(n, image, filters, {});  // checks the shapes
  const int64_t taps = element_count(spatial_shape(w));
  if (taps > kExactTerms || (n.get_count("group", 1) > 1 && taps * w.dim(1) > kExactTerms)) {
    return convert(convolve(n, convert(image, DType::Float64), convert(filters, DType::Float64), {}), DType::Int32);
  }
  return sum_of_pieces(n, w.dim(1), kExactTerms / taps, [&](int64_t start, int64_t length) {
    return convolve(n, length == w.dim(1) ? image : slice(image, 1, start, length), slice(filters, 1, start, length),
                    {});
  });
}

// Both take each of two operands with its scale and zero point, and then the result's scale and zero point.
Value quantized_matmul(const Call& n) {
  const Value factor = aligned(n[1], n[0], -2) * aligned(n[4], n[3], -1) / as_float(as_scalar(n[6]));
  return to_integers(as_float(integer_matmul(n, n[0], n[2], n[3], n[5])) * factor, as_scalar(n[7]), n[7].dtype());
}

Value quantized_convolution(const Call& n) {
  Value total = as_float(integer_convolution(n, n[0], n[2], n[3], n[5]));
  if (n.has_input(8)) total = total + along_axis(as_float(n[8]), 1, total.rank());
  const Value factor = as_float(as_scalar(n[1])) * aligned(n[4], total, 1) / as_float(as_scalar(n[6]));
  return to_integers(total * factor, as_scalar(n[7]), n[7].dtype());
}

// [rows, bytes] -> floats, [rows, bytes * 8 / bits], with the low bits of each byte first.
Value unpack(const Value& bytes, int64_t bits) {
  if (bytes.dtype() != DType::UInt8) reject("packed numbers must be uint8, not {}", bytes.dtype());
  const int64_t each = CHAR_BIT / bits;
  std::vector<double> fields(256 * each);
  for (int64_t i = 0; i < std::ssize(fields); ++i) {
    const int64_t byte = i / each;
    fields[i] = static_cast<double>((byte >> (i % each * bits)) & ((1 << bits) - 1));
  }
  return flatten_at(gather(numbers({256, each}, fields, DType::Float32), bytes, 0), 1);
}

// Inputs: a, packed weights [n, blocks, bytes], scales, zero points, each row's block, bias.
Value matmul_few_bits(const Call& n) {
  const int64_t depth = n.get_count("K");
  const int64_t width = n.get_count("N");
  const int64_t bits = n.get_count("bits", 4);
  const int64_t block = n.get_count("block_size");
  if (bits != 2 && bits != 4 && bits != 8) reject("'bits' must be 2, 4 or 8, not {}", bits);
  const int64_t blocks = ceil_div(depth, block);
  const Value scales = widened(reshape(n[2], {width, blocks}));
  Value zero_points = full({DType::Float32, scales.shape()}, 1 << (bits - 1));
  if (n.has_input(3)) {
    const Value rows = reshape(n[3], {width, -1});
    zero_points = slice(is_float(rows.dtype()) ? as_float(rows) : unpack(rows, bits), 1, 0, blocks);
  }
  const auto by_element = [&](const Value& v) {
    if (n.has_input(4)) return gather(v, slice(n.with_rank(4, 1), 0, 0, depth), 1);
    return slice(flatten_at(broadcast_to(expand_dims(v, 2), {width, blocks, block}), 1), 1, 0, depth);
  };
  const Value levels = slice(unpack(reshape(n[1], {width, -1}), bits), 1, 0, depth);
  const Value weights = convert(levels - by_element(zero_points), scales.dtype()) * by_element(scales);
  const Value a = widened(n[0]);
  return plus(convert(matmul(a, matrix_transpose(convert(weights, a.dtype()))), n[0].dtype()), n.optional(5));
}

}  // namespace

void add_quantization(Registry& registry) {
  constexpr Role kGrid{Role::Setting, "quantisation scale"};
  registry.add("QuantizeLinear", quantize, {kData, kGrid});
  registry.add("DequantizeLinear", dequantize, {kData, kGrid});
  registry.add("DynamicQuantizeLinear", quantize_dynamically, {kUnread});
  registry.add("MatMulInteger",
               [](const Call& n) { return integer_matmul(n, n[0], n.optional(2), n[1], n.optional(3)); });
  registry.add("ConvInteger",
               [](const Call& n) { return integer_convolution(n, n[0], n.optional(2), n[1], n.optional(3)); });
  registry.add("QLinearMatMul", quantized_matmul, {kGrid});
  registry.add("QLinearConv", quantized_convolution, {kGrid});
  registry.add("com.microsoft.MatMulNBits", matmul_few_bits, {kData, kSetting, kGrid, kGrid, kSetting, kBias});
}

}  // namespace burnish::importer
