#include "backend/instruction_sets.h"
#include "ops/adam.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::Contains;
using ::testing::ElementsAre;

class Rows : public OnEachInstructionSet {};
ON_EACH_INSTRUCTION_SET(Rows);

TEST_P(Rows, ReductionsOverEverySetOfAxes) {
  const Array x = random_.array({DType::Float32, {2, 19, 37, 21}}, 0.99, 1.01);
  for (const Fn fn : {Fn::Add, Fn::Mul, Fn::Max, Fn::Min}) {
    for (int chosen = 1; chosen < 16; ++chosen) {
      Axes axes = all_axes(4);
      std::erase_if(axes, [&](int64_t axis) { return (chosen >> axis & 1) == 0; });
      const auto body = [&](const Values& v) -> Values { return {reduce(fn, v[0], axes)}; };
      EXPECT_THAT(expect_as_reference(body, {x}), ElementsAre("Reduce/highway"));
    }
  }
}

TEST_P(Rows, ExtremaKeepNaNWhereverItIs) {
  for (int64_t place = 0; place < 35; ++place) {
    const Array x = random_.floats({3, 35});
    x.data<float>()[35 + place] = NAN;
    expect_as_reference(
        [](const Values& v) -> Values {
          return {reduce(Fn::Max, v[0], {1}), reduce(Fn::Min, v[0], {0}), softmax(v[0], 1)};
        },
        {x});
  }
}

TEST_P(Rows, SoftmaxesBothWays) {
  for (const int64_t length : {2, 10, 64, 5001}) {
    const Array x = random_.array({DType::Float32, {9, length}}, 995, 1005);
    x.data<float>()[1] = -INFINITY;
    for (const auto function : {softmax, log_softmax}) {
      expect_as_reference(with_gradients([&](const Values& v) { return Values{function(v[0], -1)}; }), {x});
    }
  }
}

TEST_P(Rows, LayerNormBothWays) {
  for (const int64_t length : {3, 48, 385}) {
    const auto body = [](const Values& v) -> Values { return {layer_norm(v[0], v[1], v[2], 1e-5).y}; };
    const Arrays inputs{random_.floats({2, 31, length}), random_.floats({length}), random_.floats({length})};
    EXPECT_THAT(expect_as_reference(with_gradients(body), inputs), Contains("LayerNormBackward/highway"));
  }
}

TEST_P(Rows, PoolsBothWays) {
  for (int trial = 0; trial < 30; ++trial) {
    Window window;
    Shape x{2};
    for (int64_t axis = random_.between(1, 3); axis > 0; --axis) {
      window.size.push_back(random_.between(1, 3));
      window.strides.push_back(random_.between(1, 3));
      window.dilations.push_back(random_.between(1, 2));
      window.pad_before.push_back(random_.between(0, 2));
      window.pad_after.push_back(random_.between(0, 2));
      x.push_back(random_.between(5, 12));
    }
    x.push_back(random_.between(1, 40));
    SCOPED_TRACE(to_string(x) + window.text());
    // Whole numbers, so that there are ties.
    const Array input = random_.array({DType::Int32, x}, -4, 4).converted(DType::Float32);
    expect_as_reference(with_gradients([&](const Values& v) -> Values {
                          const Pooled pooled = max_pool(v[0], window);
                          return {pooled.values, pooled.taps, pool_at_taps(v[0] * v[0], pooled.taps, window)};
                        }),
                        {input});
    expect_as_reference(with_gradients([&](const Values& v) { return Values{sum_pool(v[0], window)}; }), {input});
  }
}

TEST_P(Rows, RepeatedAndNegativeIndicesSumAlikeOnAnyThreadCount) {
  const Arrays inputs{random_.floats({2, 50, 300}), random_.array({DType::Int64, {4, 40}}, -50, 50)};
  const Body body = with_gradients([](const Values& v) { return Values{gather(v[0], v[1], 1)}; });
  EXPECT_THAT(expect_as_reference(body, inputs), ElementsAre("Gather/rows", "Scatter/rows"));
  EXPECT_TRUE(compiled(body, {.threads = 1})(inputs)[1].identical(compiled(body, {.threads = 3})(inputs)[1]));
}

TEST_P(Rows, AdamSumsItsReplicas) {
  const Shape shape{30001};
  Arrays inputs{random_.floats(shape), random_.floats(shape), random_.array({DType::Float32, shape}, 0, 1)};
  for (const double scalar : {0.25, 0.1, 0.99, 0.05, 1.5}) inputs.push_back(Array::scalar(scalar, DType::Float32));
  inputs.insert(inputs.end(), {random_.floats(shape), random_.floats(shape)});
  const auto body = [](const Values& v) { return ir::apply(std::make_shared<AdamUpdate>(0.9, 0.999, 1e-8), v); };
  EXPECT_THAT(expect_as_reference(body, inputs, 1e-6), ElementsAre("AdamUpdate/highway"));
}

}  // namespace
}  // namespace burnish::testing
