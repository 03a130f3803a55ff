#include "graph/convolution.h"

#include "core/errors.h"

namespace burnish::ir {

ConvGeometry::ConvGeometry(Shape x_shape, Shape w_shape, Window sliding, int64_t group_count)
    : x(std::move(x_shape)), w(std::move(w_shape)), window(std::move(sliding)), groups(group_count) {
  y = window.output_shape(x);
  if (w.size() != x.size() || !std::equal(window.size.begin(), window.size.end(), w.begin())) {
    reject("the filters {} (window..., in, out) do not match the window {}", to_string(w), to_string(window.size));
  }
  if (groups < 1 || x.back() % groups != 0 || w[window.rank()] != x.back() / groups || w.back() % groups != 0) {
    reject("the input has {} channels, but the filters take {} in each of {} groups and give {} in all", x.back(),
           w[window.rank()], groups, w.back());
  }
  y.back() = w.back();
}

std::string_view Convolution::name() const {
  if (direction == Direction::Forward) return "Convolution";
  return direction == Direction::ToInput ? "ConvolutionToInput" : "ConvolutionToWeights";
}

std::string Convolution::attributes() const {
  return fmt::format("x={} w={} groups={} {}", to_string(geometry.x), to_string(geometry.w), geometry.groups,
                     geometry.window.text());
}

Types Convolution::infer(const Types& inputs) const {
  const DType dtype = inputs[0].dtype;
  const Type x{dtype, geometry.x};
  const Type w{dtype, geometry.w};
  const Type y{dtype, geometry.y};
  const Types expected{direction == Direction::ToInput ? y : x, direction == Direction::ToWeights ? y : w};
  if (inputs != expected) {
    reject("{} takes {} and {}, not {} and {}", name(), to_string(expected[0]), to_string(expected[1]),
           to_string(inputs[0]), to_string(inputs[1]));
  }
  if (direction == Direction::Forward) return {y};
  return {direction == Direction::ToInput ? x : w};
}

void Convolution::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const int64_t in = geometry.x.back();
  const int64_t out = geometry.y.back();
  const int64_t group_in = in / geometry.groups;
  const int64_t group_out = out / geometry.groups;
  // Unsigned sums wrap as signed ones should, with no undefined overflow.
  with_wide_type(is_inexact(outputs[0].dtype()) ? outputs[0].dtype() : DType::UInt64, [&]<class Wide>(Wide) {
    const auto a = inputs[0].to_vector<Wide>();
    const auto b = inputs[1].to_vector<Wide>();
    std::vector<Wide> result(outputs[0].size());
    geometry.window.for_each_tap(geometry.x, [&](int64_t y_pixel, int64_t tap, int64_t x_pixel) {
      for (int64_t channel = 0; channel < in; ++channel) {
        const int64_t first = channel / group_in * group_out;
        const int64_t x = x_pixel * in + channel;
        const int64_t w = (tap * group_in + channel % group_in) * out + first;
        const int64_t y = y_pixel * out + first;
        if (direction == Direction::Forward) {
          for (int64_t o = 0; o < group_out; ++o) result[y + o] += a[x] * b[w + o];
        } else if (direction == Direction::ToInput) {
          for (int64_t o = 0; o < group_out; ++o) result[x] += a[y + o] * b[w + o];
        } else {
          for (int64_t o = 0; o < group_out; ++o) result[w + o] += a[x] * b[y + o];
        }
      }
    });
    for (int64_t i = 0; i < outputs[0].size(); ++i) outputs[0].set(i, result[i]);
  });
}

Value Convolution::adjoint(size_t position, const Value& other, const Value& cotangent) const {
  const auto towards = [&](Direction to, const Value& a, const Value& b) {
    return make<Convolution>({a, b}, to, geometry);
  };
  using enum Direction;
  switch (direction) {
    case Forward:
      return position == 0 ? towards(ToInput, cotangent, other) : towards(ToWeights, other, cotangent);
    case ToInput:
      return position == 0 ? towards(Forward, cotangent, other) : towards(ToWeights, cotangent, other);
    default:
      return position == 0 ? towards(ToInput, other, cotangent) : towards(Forward, other, cotangent);
  }
}

Value convolution(const Value& x, const Value& w, const Window& window, int64_t groups) {
  return make<Convolution>({x, w}, Convolution::Direction::Forward, ConvGeometry(x.shape(), w.shape(), window, groups));
}

Value transposed_convolution(const Value& y, const Value& w, const Shape& x_shape, const Window& window,
                             int64_t groups) {
  return make<Convolution>({y, w}, Convolution::Direction::ToInput, ConvGeometry(x_shape, w.shape(), window, groups));
}

}  // namespace burnish::ir
