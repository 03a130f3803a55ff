
#include "backend/cpu/simd/short_products.h"
#include "backend/instruction_sets.h"
#include "backend/weights_held_once.h"
#include "ops/levels.h"
#include "ops/vocabulary_loss.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::Contains;
using ::testing::Not;

class IntegerKernels : public OnEachInstructionSet {
 protected:
  Array levels(const Shape& shape) { return random_.array({DType::UInt8, shape}, 0, 256); }
  static Value number(double value) { return scalar(value, DType::Float32); }

  Window any_window(int64_t rank) {
    Window window = Window::of(Shape(rank, 1));
    for (int64_t axis = 0; axis < rank; ++axis) {
      window.size[axis] = random_.between(1, 3);
      window.strides[axis] = random_.between(1, 2);
      window.dilations[axis] = random_.between(1, 2);
      window.pad_before[axis] = random_.between(0, 2);
      window.pad_after[axis] = random_.between(0, 2);
    }
    return window;
  }

  // The scales are powers of two, so nothing is rounded before the end and the results must be equal.
  std::set<std::string> expect_exact(const Array& x, const Array& w, const Array& weight_zero_points,
                                     const Window& window, int64_t groups, int64_t zero_point) {
    const ConvGeometry geometry(x.shape(), w.shape(), window, groups);
    SCOPED_TRACE(to_string(x.shape()) + to_string(w.shape()) + window.text());
    const Type channels{DType::Float32, {w.shape().back()}};
    const auto range = random_.chance() ? std::optional(LevelRange{77, 5, 250}) : std::nullopt;
    const auto body = [&](const Values& inputs) -> Values {
      return {make<IntegerConvolution>({inputs[0], constant(w), inputs[1], constant(weight_zero_points),
                                        full(channels, range ? 0x1p-11 : 1), full(channels, range ? 0.25 : 0)},
                                       geometry, range)};
    };
    return expect_as_reference(body, {x, Array::scalar(static_cast<double>(zero_point), DType::Float32)}, 0);
  }
};
ON_EACH_INSTRUCTION_SET(IntegerKernels);

TEST_P(IntegerKernels, ConvolveExactly) {
  for (int trial = 0; trial < 36; ++trial) {
    const bool is_depthwise = trial % 3 == 0;
    const int64_t rank = random_.between(1, 2);
    const int64_t groups = is_depthwise ? random_.between(2, 140) : random_.between(1, 2);
    const int64_t in = is_depthwise ? 1 : random_.between(1, 9), out = is_depthwise ? 1 : random_.between(1, 70);
    const Window window = any_window(rank);
    Shape x{random_.between(1, 2)}, w = window.size;
    for (int64_t axis = 0; axis < rank; ++axis) x.push_back(random_.between(5, 7));
    x.push_back(in * groups);
    w.insert(w.end(), {in, out * groups});
    const bool is_signed = random_.chance();
    const Array zero_points = is_signed ? Array::zeros({DType::UInt8, {w.back()}}) : levels({w.back()});
    expect_exact(levels(x), is_signed ? random_.array({DType::Int8, w}, -128, 128) : levels(w),
                 zero_points.converted(DType::Float32), window, groups, random_.between(0, 255));
  }
}

TEST_P(IntegerKernels, UseWinogradOnlyWhereItIsExact) {
  if (cpu::simd::short_routines() == nullptr) GTEST_SKIP() << "it would not pay here";
  const std::string winograd = "IntegerConv/winograd";
  Window window = Window::of({3, 3});
  window.pad_before = {1, 0};
  window.pad_after = {2, 1};
  const auto filled = [](const Type& type, double value) { return ReferenceEvaluator()(full(type, value)); };
  const auto zero_points = [&](int64_t count, double value) { return filled({DType::Float32, {count}}, value); };
  for (const auto& [x, out] : {std::pair{Shape{2, 17, 14, 19}, 21}, {Shape{1, 10, 12, 16}, 100}}) {
    const Array w = random_.array({DType::Int8, {3, 3, x.back(), out}}, -128, 128);
    EXPECT_THAT(expect_exact(levels(x), w, zero_points(out, -9), window, 1, 201), Contains(winograd));
  }
  // The largest weights and sums that fit, and then larger ones.
  for (const auto& [in, weight, fits] : {std::tuple{64, 227, true}, {65, 227, false}, {16, 228, false}}) {
    const Array x = filled({DType::UInt8, {1, 10, 12, in}}, 255);
    const Array w = filled({DType::UInt8, {3, 3, in, 16}}, weight);
    EXPECT_EQ(expect_exact(x, w, zero_points(16, 0), window, 1, 0).contains(winograd), fits);
  }
}

TEST_P(IntegerKernels, QuantiseLookUpCombinePoolAndSum) {
  for (const int64_t channels : {1, 13, 64, 150}) {
    const Shape shape{2, 9, 11, channels};
    const Array numbers = random_.array({DType::Float32, shape}, -40, 40);
    std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 0.125F, 0.375F, -0.125F, 1e30F}, numbers.data<float>());
    Window window = Window::of({3, 2});
    window.strides = {2, 1};
    window.pad_before = {channels == 64 ? 0 : 2, 0};
    const auto body = [&](const Values& x) -> Values {
      const Value gates = broadcast_to(slice(slice(x[2], 1, 0, 1), 2, 3, 1), shape);
      const CombineLevels::Grid first{0.25F, 3}, second{0x1p-5F, 140};
      return {make<QuantizeToLevels>({x[0], number(0.25), number(121)}, 2, 253),
              make<LookUpLevels>({x[1], x[3]}),
              make<CombineLevels>({x[1], x[2]}, false, first, second, LevelRange{9}),
              make<CombineLevels>({gates, x[1]}, true, first, second, LevelRange{130, 20, 240}),
              make<MaxPoolLevels>({x[1]}, window),
              make<SumLevels>({reshape(x[2], {2, -1, channels})}, 99)};
    };
    for (const std::string& kernel :
         expect_as_reference(body, {numbers, levels(shape), levels(shape), levels({256})}, 0))
      EXPECT_THAT(kernel, Not(::testing::EndsWith("reference")));
  }
}

class RoundedProducts : public OnEachInstructionSet {
 protected:
  // The error's norm, over that of the exact result.
  static std::vector<double> errors(const Body& body, const Arrays& inputs, const std::string& kernel, int threads) {
    const auto profile = std::make_shared<runtime::Profile>();
    const Arrays actual = compiled(body, {.threads = threads, .profile = profile, .precision = "int8"})(inputs);
    EXPECT_THAT(profile->kernels(), Contains(::testing::Field(&runtime::KernelTime::implementation, kernel)));
    const Arrays expected = compiled(body)(inputs);
    std::vector<double> shares;
    for (size_t output = 0; output < actual.size(); ++output) {
      double error = 0, size = 0;
      for (int64_t i = 0; i < actual[output].size(); ++i) {
        error += std::pow(actual[output].get<double>(i) - expected[output].get<double>(i), 2);
        size += std::pow(expected[output].get<double>(i), 2);
      }
      shares.push_back(std::sqrt(error / size));
    }
    return shares;
  }
};
ON_EACH_INSTRUCTION_SET(RoundedProducts);

TEST_P(RoundedProducts, AreWithinTwoPercentBothWays) {
  const backend::WeightsHeldOnce once;
  for (const auto& [rows, depth, outputs] : {std::array<int64_t, 3>{1, 64, 200}, {7, 1700, 67}, {301, 130, 75}}) {
    const Array floats = random_.floats({depth, outputs});
    // Weights of one sign are the worst for a unit that saturates.
    const Array positive = random_.array({DType::Float16, {outputs, depth}}, 0.9, 1);
    const Array bias = random_.floats({outputs});
    const auto body = with_gradients([&](const Values& x) -> Values {
      const Value halves = matrix_transpose(convert(constant(positive), DType::Float32));
      return {matmul(x[0], constant(floats)) + constant(bias) + x[1], relu(matmul(abs(x[0]), halves))};
    });
    for (const int threads : {1, 3}) {
      EXPECT_THAT(errors(body, {random_.floats({rows, depth}), random_.floats({rows, outputs})}, "int8", threads),
                  ::testing::Each(::testing::Lt(0.02)));
    }
  }
}

TEST_P(RoundedProducts, LoseLittleToALargeChannel) {
  const Array x = random_.floats({8, 640}), w = random_.floats({640, 64});
  for (int64_t row = 0; row < 8; ++row) x.set(row * 640, 30.0);
  std::fill_n(w.data<float>(), 64, 0.0F);
  // One scale for a whole row would make this 12%.
  EXPECT_LT(errors([&](const Values& in) { return Values{matmul(in[0], constant(w))}; }, {x}, "int8", 1)[0], 0.05);
}

TEST_P(RoundedProducts, PassOnWhatIsNotFinite) {
  const Array x = random_.floats({4, 64}), w = random_.floats({64, 64});
  x.set<double>(5, NAN);
  x.set<double>(64 + 9, INFINITY);
  std::fill_n(x.data<float>() + 2 * 64, 64, 0.0F);
  w.set<double>(3, NAN);
  const auto body = [&](const Values& in) { return Values{matmul(in[0], constant(w))}; };
  const Array y = compiled(body, {.precision = "int8"})({x})[0];
  for (int64_t i = 0; i < y.size(); ++i) EXPECT_EQ(std::isnan(y.get<double>(i)), i < 2 * 64 || i % 64 == 3) << i;
  EXPECT_EQ(y.get<double>(2 * 64), 0);
}

TEST_P(RoundedProducts, GiveTheVocabularysLoss) {
  constexpr int64_t kClasses = 1000, kWidth = 80;
  const Array table = random_.floats({kClasses, kWidth}), features = random_.floats({5, kWidth});
  const auto body = [&](const Values& x) {
    return ir::apply(std::make_shared<const VocabularyLoss>(-100),
                     {x[0], matrix_transpose(constant(table)), x[1], x[2], x[3]});
  };
  const Arrays inputs{features, random_.floats({kClasses}), Array::of<int64_t>({5}, {999, -100, 383, 384, 0}),
                      random_.floats({5})};
  EXPECT_THAT(errors(body, inputs, "online_int8", 2), ::testing::Each(::testing::Lt(0.02)));
}

}  // namespace
}  // namespace burnish::testing
