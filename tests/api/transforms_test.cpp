#include "api/matchers.h"

namespace burnish {
namespace {

Tensor fourth_power(const Tensor& x) { return square(square(x)); }
Tensor pair(float a, float b) { return Tensor::of<float>({2}, {a, b}); }

TEST(Transforms, GradientsNest) {
  const Tensor x = Tensor::scalar(2);
  EXPECT_EQ(grad(fourth_power)(x).item(), 32);
  EXPECT_EQ(grad(grad(fourth_power))(x).item(), 48);
  EXPECT_EQ(grad(grad(grad(fourth_power)))(x).item(), 48);
}

TEST(Transforms, AHessianVectorProductIsTheSameInEitherOrder) {
  const TensorFunction total = [](const Tensors& x) { return Tensors{sum(fourth_power(x[0]))}; };
  const TensorFunction gradient = grad([&](const Tensors& x) { return total(x)[0]; });
  const auto slope = [&](const Tensors& x) { return jvp(total, x, {pair(1, -1)}).second[0]; };
  EXPECT_TRUE(holds(jvp(gradient, {pair(1, 2)}, {pair(1, -1)}).second[0], {2}, {12, -48}));
  EXPECT_TRUE(holds(vjp(gradient, {pair(1, 2)}, {pair(1, -1)}).second[0], {2}, {12, -48}));
  EXPECT_TRUE(holds(grad(slope)({pair(1, 2)})[0], {2}, {12, -48}));
}

TEST(Transforms, AnArgumentIsNotTheSameTensorCapturedOrGivenTwice) {
  const Tensor x = Tensor::scalar(3);
  EXPECT_EQ(grad([&](const Tensor& y) { return y * x; })(x).item(), 3);
  const Tensors both = grad([](const Tensors& y) { return y[0] + 2 * y[1]; })({x, x});
  EXPECT_EQ(both[0].item(), 1);
  EXPECT_EQ(both[1].item(), 2);
  const auto outer = [](const Tensor& a) { return a * grad([&](const Tensor& b) { return a + b; })(a); };
  EXPECT_EQ(grad(outer)(x).item(), 1);
}

TEST(Transforms, ReadingATensorKeepsItsDerivative) {
  const auto branching = [](const Tensor& x) {
    const Tensor y = (x * x).reshape({1});
    return y.item() > 4 ? y * x : y;
  };
  EXPECT_EQ(grad(branching)(Tensor::scalar(1)).item(), 2);
  EXPECT_EQ(grad(branching)(Tensor::scalar(3)).item(), 27);
  EXPECT_EQ(grad(grad(branching))(Tensor::scalar(3)).item(), 18);
}

TEST(Transforms, WhatHasNoDerivativeGetsZeros) {
  const auto function = [](const Tensors& x) { return sum(take(x[0], x[1]) * stop_gradient(x[2])); };
  const Tensors gradients = grad(function)({pair(1, 2), Tensor::of<int32_t>({2}, {1, -1}), pair(3, 4)});
  EXPECT_TRUE(holds(gradients[0], {2}, {0, 7}));
  EXPECT_TRUE(holds(gradients[1], {2}, {0}));
  EXPECT_TRUE(holds(gradients[2], {2}, {0}));
}

TEST(Transforms, ADescentThatReadsOnlyItsLossKeepsAShortHistory) {
  Tensor w = pair(1, 2);
  const auto step = [&] {
    const auto [loss, gradient] = value_and_grad([](const Tensor& x) { return sum(square(x)); })(w);
    w = w - 0.25 * gradient;
    return std::pair(loss.item(), Graph({w}).nodes().size());
  };
  const auto [first_loss, first_size] = step();
  step();
  EXPECT_EQ(step(), std::pair(first_loss / 16, first_size));
}

TEST(Transforms, RejectDerivativesOfTheWrongShapeOrNumber) {
  const TensorFunction same = [](const Tensors& x) { return x; };
  EXPECT_THAT([] { grad(fourth_power)(pair(1, 2)); }, is_rejected_with("sum it first"));
  EXPECT_THAT([&] { vjp(same, {pair(1, 2)}, {}); }, is_rejected_with("0 cotangents"));
  EXPECT_THAT([&] { jvp(same, {pair(1, 2)}, {Tensor()}); }, is_rejected_with("float32[2]"));
}

TEST(Compile, TracesOnceForEachSetOfTypes) {
  int traces = 0;
  const TensorFunction function = compile([&](const Tensors& x) {
    ++traces;
    return Tensors{x[0] * 2, x[0]};
  });
  EXPECT_TRUE(holds(function({pair(1, 2)})[0], {2}, {2, 4}));
  const Tensors again = function({pair(3, 4)});
  EXPECT_TRUE(again[0].is_computed());
  EXPECT_TRUE(holds(again[0], {2}, {6, 8}));
  EXPECT_TRUE(holds(again[1], {2}, {3, 4}));
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(function({Tensor::scalar(5)})[0].item(), 10);
  EXPECT_EQ(traces, 2);
}

TEST(Compile, FollowsABranchOnTheData) {
  const TensorFunction magnitude =
      compile([](const Tensors& x) { return Tensors{greater(x[0], 0).item<bool>() ? x[0] : -x[0]}; });
  for (const double x : {2.0, -3.0, 4.0, -5.0}) EXPECT_EQ(magnitude({Tensor::scalar(x)})[0].item(), std::abs(x));
}

TEST(Compile, NestsWithGradEitherWay) {
  const auto power = [](const Tensors& x) { return fourth_power(x[0]); };
  const TensorFunction compiled = compile([&](const Tensors& x) { return Tensors{power(x)}; });
  EXPECT_EQ(compile(grad(power))({Tensor::scalar(2)})[0].item(), 32);
  EXPECT_EQ(grad([&](const Tensors& x) { return compiled(x)[0]; })({Tensor::scalar(2)})[0].item(), 32);
}

TEST(Compile, RejectsReadingATensorThatEscaped) {
  Tensor escaped;
  compile([&](const Tensors& x) { return Tensors{escaped = x[0] + 1}; })({Tensor()});
  EXPECT_THAT([&] { escaped.item(); }, is_rejected_with("return it from the function"));
}

}  // namespace
}  // namespace burnish
