#include "graph/functions.h"

#include <cfloat>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/map_program.h"
#include "backend/instruction_sets.h"
#include "compile/passes.h"
#include "ops/activations.h"

namespace burnish::testing {
namespace {

using namespace ir;

class Functions : public OnEachInstructionSet {};
ON_EACH_INSTRUCTION_SET(Functions);

const std::vector<float> kSpecial{
    0,    -0.0F, 1,     -1,      0.5F,         2.5F,          -2.5F,   75,       -75,      88,        100,
    -100, 1000,  -1000, FLT_MIN, FLT_MIN / 10, -FLT_MIN / 10, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};

// Each element is held to its own size, so that tails count. Denormal results may be off by a few of their steps.
void expect_accurate(Fn fn, const Arrays& inputs) {
  const Body body = [fn](const Values& x) -> Values {
    return {convert(map(fn, {x.begin(), x.end()}), DType::Float32)};
  };
  const Array actual = compiled(body)(inputs)[0];
  const Array expected = by_reference(body, inputs)[0];
  for (int64_t i = 0; i < actual.size(); ++i) {
    const float got = actual.data<float>()[i];
    const float wanted = expected.data<float>()[i];
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const double x = inputs[0].data<float>()[i];
    // Rounding x * x moves exp(-x * x / 2) by that many units, and the slope passes through zero near -0.75.
    const bool has_bell = fn == Fn::Gelu || fn == Fn::GeluSlope;
    const double relative = 1e-6 * (has_bell ? 1 + x * x / 8 : 1);
    const double absolute = fn == Fn::GeluSlope && std::abs(x + 0.75) < 0.5 ? 2e-7 : 1e-43;
    ASSERT_LE(std::abs(static_cast<double>(got) - wanted), relative * std::abs(wanted) + absolute)
        << function_of(fn).name << " of " << x << " (element " << i << ") is " << got << ", not " << wanted;
  }
}

TEST_P(Functions, OfOneOperandAreAccurateOverAllFloats) {
  std::vector<float> values = kSpecial;
  for (int i = 0; i < 3000; ++i) {
    values.push_back(static_cast<float>(random_.real(-16, 16)));
    values.push_back(static_cast<float>((random_.chance() ? 1 : -1) * std::pow(10, random_.real(-44, 38))));
  }
  for (const Function& function : all_functions()) {
    if (function.arity == 1 && function.formulas.real != nullptr) {
      expect_accurate(function.fn, {Array::of({std::ssize(values)}, values)});
    }
  }
}

TEST_P(Functions, OfSeveralOperandsAgreeAtSpecialValues) {
  for (const Function& function : all_functions()) {
    if (function.arity == 1 || function.formulas.real == nullptr || function.fn == Fn::Select) continue;
    Arrays inputs;
    for (size_t operand = 0; operand < function.arity; ++operand) {
      std::vector<float> values(5003);
      for (float& value : values) value = random_.pick(kSpecial);
      inputs.push_back(Array::of({std::ssize(values)}, values));
    }
    expect_accurate(function.fn, inputs);
  }
}

TEST_P(Functions, ReadBroadcastTransposedAndIntegerOperands) {
  const auto body = [](const Values& x) -> Values {
    const Value mask = logical_and(less(x[0], x[1]), convert(x[3], DType::Bool));
    return {select(mask, x[0] * matrix_transpose(x[2]), convert(x[3], DType::Float32)), logical_not(mask)};
  };
  const Arrays inputs{random_.floats({7, 130, 33}), random_.floats({33}), random_.floats({33, 130}),
                      random_.array({DType::Int64, {7, 1, 33}}, -2, 2)};
  EXPECT_THAT(expect_as_reference(body, inputs, 0), ::testing::ElementsAre("Map/highway"));
}

// How many loops each map of the optimised graph takes.
std::vector<size_t> steps_of_maps(const Body& body, const Arrays& inputs) {
  std::vector<size_t> counts;
  const Values outputs = compile::optimize(body(parameters(types_of(inputs))), cpu::cpu_backend(), 1);
  for (const NodePtr& node : topological_order(outputs)) {
    const auto* map = node->as<backend::FusedMap>();
    if (map == nullptr) continue;
    std::vector<bool> is_uniform;
    for (const Value& input : node->inputs()) is_uniform.push_back(uniform_value(input).has_value());
    counts.push_back(cpu::MapProgram(*map, is_uniform).steps.size());
  }
  return counts;
}

TEST_P(Functions, ActivationsAndTheirGradientsAreOneLoopEach) {
  const std::vector<Value (*)(const Value&)> activations{[](const Value& x) { return x * sigmoid(x); },
                                                         [](const Value& x) { return sigmoid(x) * x; },
                                                         [](const Value& x) { return x * hard_sigmoid(x, 0.2, 0.5); },
                                                         hard_swish,
                                                         gelu,
                                                         sigmoid,
                                                         ir::tanh,
                                                         relu};
  for (const auto activation : activations) {
    const auto both = [&](const Values& x) -> Values {
      const Value y = activation(x[0]);
      return {y, vjp({y}, {x[0]}, {x[1]})[0]};
    };
    const Type type{DType::Float32, {random_.between(600, 2000)}};
    const Arrays inputs{random_.array(type, -8, 8), random_.array(type)};
    EXPECT_THAT(steps_of_maps(both, inputs), ::testing::ElementsAre(1, 1));
    expect_as_reference(both, inputs, 1e-6);
    for (const double special : {INFINITY, -INFINITY, NAN}) {
      inputs[0].set(random_.between(0, type.size() - 1), special);
      inputs[1].set(random_.between(0, type.size() - 1), special);
    }
    expect_as_reference(both, inputs, 1e-6);
  }
}

TEST_P(Functions, AFormulaLeavesItsPartsToOtherReaders) {
  const auto body = [](const Values& x) -> Values {
    const Value gate = sigmoid(x[0]);
    return {x[0] * gate + gate, leaky_relu(x[0], 0.1) * clamp(x[0], x[1], 1), swish(x[1], 2) + mish(x[0])};
  };
  expect_as_reference(with_gradients(body), {random_.floats({777}), random_.floats({777})}, 1e-6);
}

TEST_P(Functions, ReadRepeatedAndSlicedRows) {
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t channels = random_.pick<int64_t>({3, 24, 96, 100, 256, 640, 1100});
    const Shape shape{random_.between(1, 3), random_.between(1, 12000 / channels), channels};
    const auto body = [&](const Values& x) -> Values {
      return {(slice(x[0], 2, channels, channels) + x[1]) * x[2] - x[3]};
    };
    expect_as_reference(body,
                        {random_.floats({shape[0], shape[1], 3 * channels}), random_.floats({channels}),
                         random_.floats({shape[0], 1, channels}), random_.floats({shape[1], 1})},
                        1e-6);
  }
}

TEST_P(Functions, OfIntegersWrapAndCompare) {
  const auto body = [](const Values& x) -> Values {
    return {select(less(x[0], x[1]), x[0] + 3, x[1] - x[0]), equal(x[0], 1), less_equal(0, x[1]), x[2] * x[2]};
  };
  const Type type{DType::Int64, {40001}};
  const Arrays inputs{random_.array(type, -3, 3), random_.array(type, -3, 3), random_.array(type, -1e18, 1e18)};
  const Arrays expected = by_reference(body, inputs);
  const Arrays actual = compiled(body, {.threads = 2})(inputs);
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(actual[i].identical(expected[i])) << "output " << i;
}

TEST_P(Functions, ReadLargeTransposedOperandsOfRaggedSizes) {
  for (const auto& [rows, columns] : {std::pair{64, 96}, {67, 45}, {9, 530}}) {
    const auto body = [](const Values& x) -> Values {
      return {x[0] * matrix_transpose(x[1]) - matrix_transpose(x[2]), matrix_transpose(x[1])};
    };
    const Shape turned{2, columns, rows};
    expect_as_reference(body, {random_.floats({2, rows, columns}), random_.floats(turned), random_.floats(turned)},
                        1e-6);
  }
}

}  // namespace
}  // namespace burnish::testing
