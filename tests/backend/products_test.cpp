#include "backend/instruction_sets.h"
#include "support/windows.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;

class Products : public OnEachInstructionSet {};
ON_EACH_INSTRUCTION_SET(Products);

TEST_P(Products, MatricesOfEveryRaggedSizeAndOrientation) {
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t m = random_.between(1, 60);
    const int64_t n = random_.between(1, 140);
    const int64_t k = trial % 10 == 0 ? random_.between(513, 1100) : random_.between(1, 40);
    const bool flips_a = random_.chance();
    const bool flips_b = random_.chance();
    const bool is_constant = random_.chance();
    SCOPED_TRACE(to_string(Shape{m, n, k, flips_a, flips_b, is_constant}));
    const Array b = random_.floats(flips_b ? Shape{n, k} : Shape{k, n});
    const auto product = [&](const Values& x) -> Values {
      const Value right = is_constant ? constant(b) : x[1];
      return {matmul(flips_a ? matrix_transpose(x[0]) : x[0], flips_b ? matrix_transpose(right) : right)};
    };
    EXPECT_THAT(expect_as_reference(product, {random_.floats(flips_a ? Shape{k, m} : Shape{m, k}), b}),
                ElementsAre("MatMul/gemm"));
  }
}

TEST_P(Products, EpiloguesApplyOnceAcrossBlocks) {
  for (const int64_t n : {5, 64, 300}) {
    const auto layers = [](const Values& x) -> Values {
      return {matmul(clamp(matmul(x[0], x[1]) + x[2] + x[3], 0, 6), x[4])};
    };
    expect_as_reference(with_gradients(layers),
                        {random_.floats({13, 700}), random_.floats({700, n}), random_.floats({n}),
                         random_.floats({13, n}), random_.floats({n, 600})});
  }
}

TEST_P(Products, BatchesAreReadThroughViews) {
  const auto heads = [](const Values& x) -> Values {
    return {matmul(transpose(x[0], {0, 2, 1, 3}), transpose(reverse(x[1], 1), {0, 2, 3, 1}))};
  };
  const Arrays inputs{random_.floats({2, 19, 3, 8}), random_.floats({1, 33, 3, 8})};
  EXPECT_THAT(expect_as_reference(heads, inputs), ElementsAre("MatMul/gemm"));
  expect_as_reference(with_gradients(heads), inputs);
}

// Checks all three directions, with and without epilogues, and with constant filters both ways.
std::set<std::string> check_convolution(Random& random, const Shape& x, int64_t out, const Window& window,
                                        int64_t groups) {
  Shape w = window.size;
  w.insert(w.end(), {x.back() / groups, out});
  SCOPED_TRACE(to_string(x) + to_string(w) + window.text());
  const Array filters = random.floats(w);
  const auto layer = [&](const Values& v) -> Values {
    const Value y = convolution(relu(v[0]), v[1], window, groups) + v[2];
    const Value fixed = convolution(v[0], constant(filters), window, groups);
    Values results = with_gradients([&](const Values&) { return Values{y + fixed}; })(v);
    results[2] = results[2] + v[3];
    results.push_back(relu(convolution(-v[0], v[1], window, groups) + v[2] + fixed));
    return results;
  };
  return expect_as_reference(layer, {random.floats(x), random.floats(w), random.floats({out}), random.floats(w)});
}

TEST_P(Products, ConvolutionsOfAnyRankStrideDilationAndGrouping) {
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t rank = random_.between(1, 3);
    const bool is_depthwise = trial % 3 == 0;
    const int64_t groups = is_depthwise ? random_.between(1, 70) : random_.between(1, 3);
    Window window;
    Shape x{random_.between(1, 2)};
    for (int64_t axis = 0; axis < rank; ++axis) {
      add_random_axis(window, random_, 3);
      x.push_back(window.extent(axis) + random_.between(0, rank == 3 ? 2 : 16));
    }
    x.push_back(groups * (is_depthwise ? 1 : random_.between(2, 7)));
    const auto kernels =
        check_convolution(random_, x, groups * (is_depthwise ? 1 : random_.between(1, 40)), window, groups);
    if (kernels.contains("ConvolutionToWeights/grouped")) continue;
    EXPECT_THAT(kernels, Contains(is_depthwise ? "ConvolutionToWeights/depthwise" : "ConvolutionToWeights/direct"));
  }
}

// Rows are long enough for inner tiles, and windows as wide as any that has a loop of its own, and wider.
TEST_P(Products, DepthwiseAndNarrowGroupsOfAnyWindow) {
  for (int trial = 0; trial < 48; ++trial) {
    const int64_t width = trial % 2 == 0 ? 1 : random_.pick<int64_t>({2, 4, 8, 16});
    const int64_t channels = width == 1 ? random_.between(1, 40) : width == 16 ? 32 : 16;
    const int64_t taps = random_.pick<int64_t>({2, 3, 3, 3, 4, 5, 5, 7, 9, 11});
    Window window;
    add_random_axis(window, random_, 2);
    add_random_axis(window, random_, taps);
    window.size[1] = taps;
    window.strides[1] = random_.pick<int64_t>({1, 1, 2, 2, 3});
    window.dilations[1] = random_.pick<int64_t>({1, 1, 1, 2, 4});
    const Shape x{random_.between(1, 2), window.extent(0) + 1, window.extent(1) + random_.between(0, 52), channels};
    EXPECT_THAT(check_convolution(random_, x, channels, window, channels / width),
                Contains(width == 1 ? "ConvolutionToInput/depthwise" : "ConvolutionToInput/grouped"));
  }
}

TEST_P(Products, TapsThatLieMostlyInThePadding) {
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t groups = trial % 4 == 0 ? 2 : 1;
    Window window = Window::of(Shape(trial % 3 == 0 ? 1 : 2, 3));
    Shape x{random_.between(1, 2)};
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      window.strides[axis] = random_.between(1, 2);
      window.dilations[axis] = random_.between(2, 6);
      window.pad_before[axis] = window.dilations[axis] + random_.between(0, 2);
      window.pad_after[axis] = window.dilations[axis];
      x.push_back(random_.between(1, 6));
    }
    x.push_back(groups * random_.between(64, 70));
    check_convolution(random_, x, groups * random_.between(64, 70), window, groups);
  }
}

TEST_P(Products, WinogradOnAnyEdgeAndDilation) {
  int chosen = 0;
  for (int trial = 0; trial < 24; ++trial) {
    Window window = Window::of({3, 3});
    Shape x{trial % 4 == 0 ? 12 : 2};
    for (int64_t axis = 0; axis < 2; ++axis) {
      const int64_t dilation = window.dilations[axis] = x[0] > 2 ? 1 : random_.between(1, 3);
      window.pad_before[axis] = random_.between(0, dilation);
      window.pad_after[axis] = random_.between(0, dilation);
      x.push_back(dilation * random_.between(5, 7) + random_.between(0, 3));
    }
    x.push_back(16);
    chosen += check_convolution(random_, x, x[0] > 2 ? 80 : 16, window, 1).contains("Convolution/winograd") ? 1 : 0;
  }
  EXPECT_GE(chosen, 16);
}

TEST_P(Products, ARowOrTwoTakeSeveralPanelsAtOnce) {
  for (int trial = 0; trial < 16; ++trial) {
    const int64_t m = random_.between(1, 2);
    const int64_t n = trial % 2 == 0 ? 8 * random_.between(4, 30) : random_.between(30, 240);
    const int64_t k = trial % 4 == 0 ? 600 : random_.between(1, 40);
    const Array b = random_.floats({k, n});
    const auto layer = [&](const Values& x) -> Values {
      return {relu(matmul(x[0], x[1]) + x[2] + x[3]), matmul(x[0], constant(b))};
    };
    expect_as_reference(layer, {random_.floats({m, k}), b, random_.floats({n}), random_.floats({m, n})});
  }
}

TEST_P(Products, ConvolutionsThatSpanBlocks) {
  check_convolution(random_, {2, 27, 27, 72}, 40, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, 1);
  check_convolution(random_, {2, 24, 24, 20}, 136, Window::of({1, 1}), 1);
}

TEST_P(Products, WinogradStreamsTilesOrChannels) {
  const auto check = [&](const Shape& x, int64_t out, const Axes& before, const Axes& after) {
    EXPECT_THAT(check_convolution(random_, x, out, {{3, 3}, {1, 1}, {1, 1}, before, after}, 1),
                IsSupersetOf({"Convolution/winograd", "ConvolutionToInput/winograd", "ConvolutionToWeights/winograd"}));
  };
  check({3, 45, 38, 16}, 32, {1, 1}, {1, 1});
  check({3, 7, 7, 48}, 208, {1, 1}, {1, 1});
  check({2, 13, 14, 32}, 16, {0, 3}, {2, 0});
}

}  // namespace
}  // namespace burnish::testing
