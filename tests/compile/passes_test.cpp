#include "compile/passes.h"

#include <gmock/gmock.h>

#include <numbers>

#include "ops/channels_first.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "support/compiled.h"

// That each pass fires where it should, and leaves the function as it was.
namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string canonical_text(const Body& body, const Arrays& inputs) {
  const Values x = parameters(types_of(inputs));
  return to_string(Graph{x, compile::canonicalize(body(x))});
}

Value padded_convolution(const Value& x, const Value& w, const Value& bias = {}) {
  return convolution_channels_first(x, w, bias, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1);
}

class Passes : public ::testing::Test {
 protected:
  Value weights(const Shape& shape) { return constant(random_.floats(shape)); }
  Random random_{8};
};

TEST_F(Passes, AResidualBlockIsNothingButItsConvolutions) {
  const Value w = weights({4, 4, 3, 3});
  const Value bias = weights({4});
  const auto block = [&](const Values& v) -> Values {
    const Value x = to_channels_first(v[0]);
    return {to_channels_last(relu(padded_convolution(relu(padded_convolution(x, w, bias)), w, bias) + x))};
  };
  EXPECT_THAT(expect_as_reference(block, {random_.floats({2, 5, 6, 4})}), ElementsAre("Convolution/direct"));
}

TEST_F(Passes, SpelledOutCompositesAreRecognised) {
  const Value scale = weights({12});
  const auto body = [&](const Values& v) -> Values {
    const Value centred = v[0] - mean(v[0], {-1}, true);
    const Value x = centred / ir::sqrt(mean(ir::pow(centred, 2), {-1}, true) + 1e-5) * scale + scale;
    const Value p = softmax(x * (map(Fn::Erf, {x / std::numbers::sqrt2}) + 1) * 0.5 + v[1], -1);
    return {select(is_nan(p), 0, p)};
  };
  const Arrays inputs{random_.floats({3, 12}), Array::of<float>({3, 1}, {0, -INFINITY, 0})};
  EXPECT_THAT(canonical_text(body, inputs),
              AllOf(HasSubstr("LayerNorm"), HasSubstr("Gelu"), HasSubstr("Softmax{guarded}"), Not(HasSubstr("Erf")),
                    Not(HasSubstr("Select"))));
  expect_as_reference(body, inputs);
}

TEST_F(Passes, OnlyTheTokenThatIsUsedIsComputed) {
  const auto encoder = [](const Values& v) -> Values {
    const Value hidden = v[0] + matmul(relu(matmul(v[0], v[1])), matrix_transpose(v[1]));
    return {slice(layer_norm(hidden, v[2], v[2], 1e-5).y, 1, 3, 1)};
  };
  const Arrays inputs{random_.floats({2, 9, 6}), random_.floats({6, 20}), random_.floats({6})};
  EXPECT_THAT(canonical_text(encoder, inputs), AllOf(HasSubstr("[2,20] = MatMul"), Not(HasSubstr("[18,20]"))));
  expect_as_reference(with_gradients(encoder), inputs);
}

TEST_F(Passes, TheGradientOfASplitIsOneConcat) {
  const auto gates = [](const Values& v) { return Values{slice(v[0], 1, 0, 3) * slice(v[0], 1, 5, 3)}; };
  const auto kernels = expect_as_reference(with_gradients(gates), {random_.floats({4, 9})});
  EXPECT_THAT(kernels, ElementsAre("Concat/strided", "Map/highway"));
}

TEST_F(Passes, ABatchIsSlicedOnlyWhereSamplesStayApart) {
  const Value w = weights({32, 1, 3, 3});
  const Value per_sample = weights({6, 32});
  const Arrays inputs{random_.floats({6, 1, 96, 96})};
  for (const bool mixes : {false, true}) {
    const auto network = [&](const Values& v) -> Values {
      const Value features = mean(relu(padded_convolution(v[0], w)), {2, 3}) + per_sample;
      return {softmax(features, mixes ? 0 : 1)};
    };
    const Values outputs = compile::canonicalize(network(parameters(types_of(inputs))));
    EXPECT_EQ(compile::slice_batch(outputs, 2) == outputs, mixes);
    expect_as_reference(network, inputs);
  }
}

}  // namespace
}  // namespace burnish::testing
