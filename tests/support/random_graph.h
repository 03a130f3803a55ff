#pragma once

#include <algorithm>

#include "ops/channels_first.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "support/compiled.h"

namespace burnish::testing {

using namespace ir;

// Grows a graph from its inputs by random ops. Results are reused at random, so there is sharing and dead code.
class RandomGraph {
 public:
  RandomGraph(uint64_t seed, Values inputs) : random_(seed), values_(std::move(inputs)) {}

  Values build() {
    for (int64_t count = random_.between(4, 24); count > 0; --count) {
      const Value next = grow(random_.chance() ? values_.back() : random_.pick(values_));
      if (next.size() <= 20000 && next.rank() <= 5) values_.push_back(next);
    }
    return {values_.back(), random_.pick(values_), random_.pick(values_)};
  }

 private:
  Value weights(const Shape& shape) {
    const Value fixed = constant(random_.floats(shape));
    return random_.chance() ? fixed : fixed * (1 + 0.1 * ir::tanh(mean(reshape(values_[0], {-1}), {0})));
  }

  // A value that broadcasts with x: an earlier one if there is one.
  Value partner(const Value& x) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      if (Value other = random_.pick(values_); other.shape() == x.shape() && other != x) return other;
    }
    Shape shape = x.shape();
    for (int64_t& length : shape) length = random_.chance() ? 1 : length;
    return weights(shape);
  }

  Value window_op(const Value& x) {
    Window window = Window::of(Shape(x.rank() - 2, random_.between(1, 2)));
    std::ranges::fill(window.pad_after, window.size[0] - 1);
    std::ranges::fill(window.strides, random_.between(1, 2));
    if (random_.chance()) return to_channels_first(max_pool(to_channels_last(relu(x)), window).values);
    Shape filters{random_.between(1, 20), x.dim(1)};
    filters.insert(filters.end(), window.size.begin(), window.size.end());
    return convolution_channels_first(x, weights(filters), weights({filters[0]}), window, 1);
  }

  Value grow(const Value& x) {
    if (x.rank() == 0) return expand_dims(x, 0);
    const int64_t axis = random_.between(0, x.rank() - 1);
    const int64_t length = x.dim(axis);
    const auto amounts = [&] { return Axes(x.rank(), random_.between(0, 1)); };
    switch (random_.between(0, 17)) {
      case 0:
        return map(random_.pick<Fn>({Fn::Neg, Fn::Tanh, Fn::Sigmoid, Fn::Gelu, Fn::Sin, Fn::Softplus}), {x});
      case 1:
        return random_.chance() ? relu(x) : clamp(x, -0.5, 0.75);
      case 2:
      case 3:
        return map(random_.pick<Fn>({Fn::Add, Fn::Add, Fn::Sub, Fn::Mul}), {x, partner(x)});
      case 4:
        return select(less(x, 0.3), x * 2, partner(x));
      case 5:
        return random_.chance() ? x * 1 + 0 : x / (1 + x * x);
      case 6:
        return move_axis(x, axis, random_.between(0, x.rank() - 1));
      case 7:
        return reshape(x, random_.chance() ? Shape{-1, x.dim(-1)} : Shape{x.dim(0), 1, -1});
      case 8:
        return random_.chance() ? reverse(x, axis) : slice(x, axis, length / 3, (length - length / 3 + 1) / 2, 2);
      case 9:
        return slice(x, axis, random_.between(0, length - 1), 1);
      case 10:
        return random_.chance() ? concat({x, x * 0.5}, axis) : pad(x, amounts(), amounts());
      case 11:
        return mean(x, axis > 1 && random_.chance() ? Axes{0, axis} : Axes{axis}, random_.chance());
      case 12:
        return random_.chance() ? softmax(x, axis) : log_softmax(x, axis);
      case 13:
        return layer_norm(x, weights({x.dim(-1)}), weights({x.dim(-1)}), 0.1).y;
      case 14:
        return gather(x, constant(random_.array({DType::Int64, {3}}, -0.99 * length, length)), axis);
      case 15:
        return x.rank() > 2 ? window_op(x) : broadcast_to(expand_dims(x, 0), broadcast_shapes({2, 1, 1}, x.shape()));
      case 16:
        return x.rank() > 1 ? matmul(x, matrix_transpose(x)) * (1.0 / static_cast<double>(x.dim(-1))) : x;
      default: {
        const int64_t width = random_.between(1, 24);
        return matmul(x, weights({x.dim(-1), width})) + weights({width});
      }
    }
  }

  Random random_;
  Values values_;
};

/// With its gradients.
inline void expect_random_graph_as_reference(int seed, const runtime::Target& target) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  Random random(seed);
  Shape shape(random.between(1, 4));
  for (int64_t& length : shape) length = random.between(1, 9);
  const Arrays inputs{random.floats(shape), random.floats(shape)};
  const Body body = with_gradients([seed](const Values& x) { return RandomGraph(seed, x).build(); });
  const Arrays expected = by_reference(body, inputs);
  const Arrays actual = compiled(body, target)(inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    // Values here are near one, and some results are nothing but what cancelling them leaves.
    const auto beside_one = [](const Array& array) {
      std::vector<double> values = array.to_vector<double>();
      values.push_back(1);
      return Array::of({std::ssize(values)}, values);
    };
    ASSERT_EQ(actual[i].type(), expected[i].type());
    ASSERT_TRUE(is_close(beside_one(actual[i]), beside_one(expected[i]), 1e-4)) << "output " << i;
  }
}

}  // namespace burnish::testing
