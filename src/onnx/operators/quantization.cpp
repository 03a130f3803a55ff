#include "onnx/operators/quantization.h"

#include <algorithm>
#include <utility>

#include "onnx/operators/casts.h"
#include "onnx/operators/common.h"
#include "onnx/operators/whole_numbers.h"
#include "onnx/operators/windows.h"
#include "ops/channels_first.h"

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
  return repeated_over_blocks(parameter, axis, block, x.dim(axis));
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

// float32 holds a sum of this many products of 8-bit numbers exactly. So a result that is wanted as int32 is computed a
// piece of the summed axis at a time.
constexpr int64_t kExactTerms = 256;

template <class Product>
Values pieces_of(const Call& n, int64_t length, int64_t piece, Product product) {
  n.count_parts(length / piece, 16);
  Values terms;
  for (int64_t start = 0; start < length || terms.empty(); start += piece) {
    terms.push_back(product(start, std::min(piece, length - start)));
  }
  return terms;
}

// Each term has one row of the filters, since a kernel for a square window may use Winograd's transforms, which round.
Values terms_by_rows(const Call& n, const Value& image, const Value& filters) {
  Window window = window_over(n, spatial_shape(filters), spatial_shape(image));
  Axes before(image.rank(), 0), after(image.rank(), 0);
  before[2] = std::exchange(window.pad_before[0], 0);
  after[2] = std::exchange(window.pad_after[0], 0);
  const Value padded = pad(image, before, after);
  const int64_t height = padded.dim(2) - window.extent(0) + 1;
  const int64_t rows = std::exchange(window.size[0], 1);
  Values terms;
  for (int64_t row = 0; row < rows; ++row) {
    const Value x = slice(padded, 2, row * window.dilations[0], height), w = slice(filters, 2, row, 1);
    const auto product = [&](int64_t start, int64_t length) {
      return convolution_channels_first(slice(x, 1, start, length), slice(w, 1, start, length), {}, window, 1);
    };
    std::ranges::copy(pieces_of(n, w.dim(1), kExactTerms / window.taps(), product), std::back_inserter(terms));
  }
  return terms;
}

Value integer_convolution(const Call& n, const Value& x, const Value& x_zero, const Value& w, const Value& w_zero) {
  const Value image = centred(x, x_zero, 1);
  const Value filters = centred(w, w_zero, 0);
  const Value whole = convolve(n, image, filters, {});
  const int64_t taps = element_count(spatial_shape(w));
  const bool is_grouped = n.get_count("group", 1) > 1;
  if (whole.size() == 0 || taps * (is_grouped ? w.dim(1) : 1) > kExactTerms) {
    return whole_numbers(whole, DType::Int32,
                         {convolve(n, convert(image, DType::Float64), convert(filters, DType::Float64), {})});
  }
  return whole_numbers(whole, DType::Int32, is_grouped ? Values{whole} : terms_by_rows(n, image, filters));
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

}  // namespace

Value to_integers(const Value& scaled, const Value& zero_point, DType dtype) {
  if (!is_integer(dtype)) reject("it cannot quantise to {}", dtype);
  const DType wide = bits_of(dtype) > 16 || scaled.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const double count = std::ldexp(1.0, bits_of(dtype));
  const double least = kind_of(dtype) == Kind::Signed ? -count / 2 : 0;
  const Value x = convert(scaled, wide);
  const Value rounded = map(Fn::Round, {x});
  const Value shifted = stop_gradient(zero_point ? rounded + convert(as_float(zero_point), wide) : rounded);
  const Value level = clamp(shifted, least, least + count - 1);
  return whole_numbers(level + select(equal(level, shifted), x - stop_gradient(x), 0), dtype);
}

Values quantize_dynamically(const Value& x) {
  const Value low = minimum(reduce(Fn::Min, x, all_axes(x.rank())), 0);
  const Value high = maximum(reduce(Fn::Max, x, all_axes(x.rank())), 0);
  const Value step = select(equal(high, low), 1, (high - low) / UINT8_MAX);
  const Value zero_point = to_integers(stop_gradient(-low / step), {}, DType::UInt8);
  return {to_integers(x / step, zero_point, DType::UInt8), step, zero_point};
}

Value aligned(const Value& parameter, const Value& x, int64_t axis) {
  if (parameter.size() == 1) return as_float(as_scalar(parameter));
  return as_float(parameter.rank() == 1 ? along_axis(parameter, axis, x.rank()) : parameter);
}

Value centred(const Value& x, const Value& zero_point, int64_t axis) {
  return zero_point ? as_float(x) - aligned(zero_point, x, axis) : as_float(x);
}

Value integer_matmul(const Call& n, const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  const Value left = centred(a, a_zero, -2);
  const Value right = centred(b, b_zero, -1);
  const Value whole = matmul(left, right);
  const auto product = [&](int64_t start, int64_t length) {
    return matmul(slice(left, -1, start, length), slice(right, right.rank() == 1 ? 0 : -2, start, length));
  };
  return whole_numbers(whole, DType::Int32, pieces_of(n, left.dim(-1), kExactTerms, product));
}

Value repeated_over_blocks(const Value& x, int64_t axis, int64_t block, int64_t length) {
  Shape shape = x.shape();
  Shape repeated = shape;
  repeated.insert(repeated.begin() + axis + 1, block);
  shape[axis] = element_count({shape[axis], block});
  return slice(reshape(broadcast_to(expand_dims(x, axis + 1), repeated), shape), axis, 0, length);
}

void add_quantization(Registry& registry) {
  constexpr Role kGrid = kQuantisationScale;
  registry.add("QuantizeLinear", quantize, {kData, kGrid}).takes("axis block_size output_dtype precision saturate");
  registry.add("DequantizeLinear", dequantize, {kData, kGrid}).takes("axis block_size output_dtype");
  registry.add("DynamicQuantizeLinear", [](const Call& n) { return quantize_dynamically(n[0]); }, {kUnread});
  registry.add("MatMulInteger",
               [](const Call& n) { return integer_matmul(n, n[0], n.optional(2), n[1], n.optional(3)); });
  registry
      .add("ConvInteger",
           [](const Call& n) { return integer_convolution(n, n[0], n.optional(2), n[1], n.optional(3)); })
      .takes("auto_pad dilations group kernel_shape pads strides");
  registry.add("QLinearMatMul", quantized_matmul, {kGrid});
  registry.add("QLinearConv", quantized_convolution, {kGrid})
      .takes("auto_pad dilations group kernel_shape pads strides");
  registry.add("com.microsoft.QuantizeLinear", quantize, {kData, kGrid}).takes("axis");
  registry.add("com.microsoft.DequantizeLinear", dequantize, {kData, kGrid}).takes("axis");
}

}  // namespace burnish::importer
