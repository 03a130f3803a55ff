#include <numbers>

#include "onnx/operators/common.h"

namespace burnish::importer {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Complex numbers as two real tensors, so that transforms run on the tuned matrix products.
struct Parts {
  Value re, im;  // the imaginary part may be absent

  template <class Function>
  Parts each(Function function) const {
    return {function(re), im ? function(im) : im};
  }
};

template <class Product>
Parts complex_product(const Parts& a, const Parts& b, Product product) {
  if (!a.im) return {product(a.re, b.re), product(a.re, b.im)};
  return {product(a.re, b.re) - product(a.im, b.im), product(a.re, b.im) + product(a.im, b.re)};
}

// exp(sign * 2 pi i * row * column / period), with quarter turns exact.
Parts roots_of_unity(int64_t rows, int64_t columns, int64_t period, double sign, DType dtype) {
  require_table(static_cast<double>(rows) * static_cast<double>(columns));
  std::vector<Complex> circle(period);
  for (int64_t k = 0; k < period; ++k) {
    const Complex root = std::polar(1.0, sign * kTurn * static_cast<double>(k) / static_cast<double>(period));
    circle[k] = 4 * k % period == 0 ? Complex(std::round(root.real()), std::round(root.imag())) : root;
  }
  const Array re = Array::uninitialized({dtype, {rows, columns}});
  const Array im = Array::uninitialized(re.type());
  for (int64_t i = 0; i < re.size(); ++i) {
    const Complex root = circle[i / columns * (i % columns) % period];
    re.set(i, root.real());
    im.set(i, root.imag());
  }
  return {constant(re), constant(im)};
}

// Of each row of a matrix, unscaled. A long one is split as Cooley and Tukey do, down to short matrix products.
Parts fourier(const Parts& x, double sign) {
  constexpr int64_t kLongestDirect = 256;
  const int64_t batch = x.re.dim(0);
  const int64_t length = x.re.dim(1);
  auto rows = static_cast<int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % rows != 0) --rows;
  if (length <= kLongestDirect || rows == 1) {
    return complex_product(x, roots_of_unity(length, length, length, sign, x.re.dtype()), matmul);
  }
  const int64_t columns = length / rows;
  const auto swapped = [&](const Parts& parts, int64_t outer, int64_t inner) {
    return parts.each(
        [&](const Value& v) { return flatten_at(matrix_transpose(reshape(v, {batch, outer, inner})), 2); });
  };
  const Parts down =
      fourier(swapped(x, rows, columns), sign).each([&](const Value& v) { return reshape(v, {batch, columns, rows}); });
  const Parts turned = complex_product(down, roots_of_unity(columns, rows, length, sign, x.re.dtype()),
                                       [](const Value& a, const Value& b) { return a * b; });
  return swapped(fourier(swapped(turned, columns, rows), sign), rows, columns).each([&](const Value& v) {
    return reshape(v, {batch, length});
  });
}

Value with_length(const Value& rows, int64_t length) { return pad(rows, {0, 0}, {0, length - rows.dim(1)}); }

// x is [..., length, 1 or 2].
Value transform(const Value& x, int64_t length, bool inverse, bool one_sided) {
  if (x.dim(-1) != 1 && x.dim(-1) != 2) reject("the last axis of {} must hold 1 or 2 parts", to_string(x.shape()));
  if (length < 1 || length > INT32_MAX) reject("a transform cannot have the length {}", length);
  require_table(static_cast<double>(length));
  const auto part = [&](int64_t which) { return flatten_at(slice(widened(x), -1, which, 1), -2); };
  Parts signal{part(0), x.dim(-1) == 2 ? part(1) : Value()};
  const int64_t half = length / 2 + 1;
  signal = signal.each([&](const Value& v) { return with_length(v, inverse && one_sided ? half : length); });
  if (inverse && one_sided) {
    // The rest of a real signal's spectrum is the conjugate of this half, backwards.
    const Parts rest = signal.each([&](const Value& v) { return reverse(slice(v, 1, 1, length - half), 1); });
    signal = {concat({signal.re, rest.re}, 1), signal.im ? concat({signal.im, -rest.im}, 1) : Value()};
  }
  const Parts spectrum = fourier(signal, inverse ? 1 : -1);
  Value y = inverse && one_sided ? expand_dims(spectrum.re, -1) : stack({spectrum.re, spectrum.im}, -1);
  if (inverse) y = y / static_cast<double>(length);
  if (one_sided && !inverse) y = slice(y, 1, 0, half);
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  shape.insert(shape.end(), {y.dim(1), y.dim(2)});
  return convert(reshape(y, shape), x.dtype());
}

Value discrete_fourier(const Call& n) {
  const Value& x = n.with_least_rank(0, 2);
  const int64_t axis = normalize_axis(n.opset() < 20 ? n.get_int("axis", 1) : n.read_int(2, -2), x.rank());
  if (axis == x.rank() - 1) reject("the last axis holds the parts of a number, and cannot be transformed");
  const bool inverse = n.get_flag("inverse");
  const bool one_sided = n.get_flag("onesided");
  const int64_t length = n.read_int(1, inverse && one_sided ? 2 * (x.dim(axis) - 1) : x.dim(axis));
  return move_axis(transform(move_axis(x, axis, -2), length, inverse, one_sided), -2, axis);
}

// Inputs: signals, the step between frames, a window, the frames' length.
Value short_time_fourier(const Call& n) {
  const Value x = n[0].rank() == 2 ? expand_dims(n[0], -1) : n.with_rank(0, 3);
  const int64_t step = n.read_int(1);
  const int64_t length = n.read_int(3, n.has_input(2) ? n[2].size() : x.dim(1));
  if (step < 1 || length < 1 || length > x.dim(1)) {
    reject("frames of {} every {} do not fit a signal of {}", length, step, x.dim(1));
  }
  const Value starts = iota((x.dim(1) - length) / step + 1) * static_cast<double>(step);
  Value frames = gather(x, expand_dims(starts, 1) + iota(length), 1);
  if (n.has_input(2)) frames = frames * reshape(n[2], {length, 1});
  return transform(frames, length, false, n.get_flag("onesided", true));
}

Value cosine_window(const Call& n, double first, double second, double third) {
  const int64_t size = n.read_int(0);
  const auto period = static_cast<double>(n.get_flag("periodic", true) ? size : size - 1);
  const Value angles = convert(iota(size), DType::Float64) * (kTurn / period);
  return convert(first - second * map(Fn::Cos, {angles}) + third * map(Fn::Cos, {2 * angles}),
                 n.get_dtype("output_datatype", DType::Float32));
}

Value hamming_window(const Call& n) {
  if (n.opset() < 29) return cosine_window(n, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(n, n.get_float("alpha", 0.54), n.get_float("beta", 0.46), 0);
}

// Triangles, evenly spaced on the mel scale, with their corners rounded down to whole bins.
Value mel_weights(const Call& n) {
  const int64_t bands = n.read_int(0);
  const int64_t length = n.read_int(1);
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double low = to_mel(n.read_float(3));
  const double spacing = (to_mel(n.read_float(4)) - low) / (static_cast<double>(bands) + 2);
  const auto corners = [&](double offset) {
    const Value mels = (convert(iota(bands), DType::Float64) + offset) * spacing + low;
    return map(Fn::Floor, {(static_cast<double>(length) + 1) * (700 * (pow(10, mels / 2595) - 1)) / n.read_float(2)});
  };
  const Value bins = expand_dims(convert(iota(length / 2 + 1), DType::Float64), 1);
  const Value peak = corners(1);
  const Value foot = select(less(bins, peak), corners(0), corners(2));
  const Value slopes = select(equal(foot, peak), 0, relu((bins - foot) / (peak - foot)));
  return convert(select(equal(bins, peak), 1, slopes), n.get_dtype("output_datatype", DType::Float32));
}

}  // namespace

void add_signal(Registry& registry) {
  registry.add("DFT", discrete_fourier).takes("axis inverse onesided");
  registry.add("STFT", short_time_fourier).takes("onesided");
  registry.add("HannWindow", [](const Call& n) { return cosine_window(n, 0.5, 0.5, 0); }, {kSetting})
      .takes("output_datatype periodic");
  registry.add("HammingWindow", hamming_window, {kSetting}).takes("alpha beta output_datatype periodic");
  registry.add("BlackmanWindow", [](const Call& n) { return cosine_window(n, 0.42, 0.5, 0.08); }, {kSetting})
      .takes("output_datatype periodic");
  registry.add("MelWeightMatrix", mel_weights, {kSetting}).takes("output_datatype");
}

}  // namespace burnish::importer
