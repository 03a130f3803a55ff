#include "backend/instruction_sets.h"
#include "backend/weights_held_once.h"
#include "core/memory.h"
#include "ops/block_quantization.h"
#include "ops/vocabulary_loss.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::Contains;

class FrozenMatrices : public OnEachInstructionSet {
 protected:
  // A matrix in each form that the importer gives one.
  Values narrow_forms(int64_t rows, int64_t columns) {
    Values forms;
    for (const DType half : {DType::Float16, DType::BFloat16})
      forms.push_back(convert(constant(random_.array({half, {rows, columns}}, -0.2, 0.2)), DType::Float32));
    const auto grid = [&](const Shape& shape, double low, double high) {
      return constant(random_.array({DType::Float32, shape}, low, high));
    };
    const auto levels = [&](DType dtype, double low, double high) {
      return convert(constant(random_.array({dtype, {rows, columns}}, low, high)), DType::Float32);
    };
    forms.push_back(levels(DType::Int8, -128, 128) * 0.002);
    for (const Shape& each : {Shape{1, columns}, {rows, 1}})
      forms.push_back((levels(DType::UInt8, 0, 256) - grid(each, 100, 150)) * grid(each, 0.001, 0.002));
    const int64_t blocks = ceil_div(rows, 20);
    const Value repeated = broadcast_to(grid({blocks, 1, columns}, 0.01, 0.03), {blocks, 20, columns});
    forms.push_back(levels(DType::Int4, -8, 8) * slice(reshape(repeated, {-1, columns}), 0, 0, rows));
    for (const BlockFormat& format : {BlockFormat{4, 16, columns}, {8, 128, columns}}) {
      const Shape shape{rows, format.blocks()};
      const Array bytes =
          random_.array({DType::UInt8, {rows, format.blocks() * format.block * format.bits / 8}}, 0, 256);
      const double middle = 1 << (format.bits - 1);
      const Value zero_points = format.bits == 4 ? full({DType::Float32, shape}, middle) : grid(shape, 100, 150);
      forms.push_back(make<DequantizeBlocks>({constant(bytes), grid(shape, 0, 0.2 / middle), zero_points}, format));
    }
    return forms;
  }

  // The reference evaluator takes long to widen a matrix, so it does that once.
  static void expect_as_widened(const std::function<Values(const Value& matrix, const Values&)>& body,
                                const Value& matrix, const Arrays& inputs, const std::string& kernel) {
    const Arrays expected = by_reference(std::bind_front(body, constant(ReferenceEvaluator()(matrix))), inputs);
    for (const int threads : {1, 3}) {
      const auto profile = std::make_shared<runtime::Profile>();
      const size_t before = allocated_bytes();
      const runtime::Function function =
          compiled(std::bind_front(body, matrix), {.threads = threads, .profile = profile});
      function.arena_bytes(inputs);
      EXPECT_LT(allocated_bytes() - before, matrix.type().bytes() / 2);
      const Arrays actual = function(inputs);
      for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(is_close(actual[i], expected[i], 2e-5)) << "output " << i;
      EXPECT_THAT(profile->kernels(), Contains(::testing::Field(&runtime::KernelTime::implementation, kernel)));
    }
  }

  const backend::WeightsHeldOnce once_;
};
ON_EACH_INSTRUCTION_SET(FrozenMatrices);

TEST_P(FrozenMatrices, AreMultipliedBothWaysAndLookedUpWithNoWideCopy) {
  constexpr int64_t kRows = 61, kColumns = 1101;
  const auto body = [](const Value& matrix, const Values& x) -> Values {
    return {matmul(x[0], matrix), matmul(matrix_transpose(x[1]), matrix_transpose(matrix)), gather(matrix, x[2], 0)};
  };
  const Arrays inputs{random_.floats({1, kRows}), random_.floats({kColumns, 7}),
                      Array::of<int64_t>({2, 2}, {60, -1, 0, 25})};
  for (const Value& matrix : narrow_forms(kRows, kColumns)) expect_as_widened(body, matrix, inputs, "widened");
}

TEST_P(FrozenMatrices, GiveTheVocabularysLossAFewClassesAtATime) {
  constexpr int64_t kClasses = 1601, kWidth = 41;
  const Array bias = random_.array({DType::Float32, {kClasses}}, -9, 9);
  std::fill_n(bias.data<float>(), 400, -INFINITY);
  const Arrays inputs{random_.array({DType::Float32, {5, kWidth}}, -9, 9), bias,
                      Array::of<int64_t>({5}, {1600, -100, 767, 768, 401}), random_.floats({5})};
  for (const bool has_classes_first : {true, false}) {
    const auto body = [&](const Value& matrix, const Values& x) {
      const Value weights = has_classes_first ? matrix_transpose(matrix) : matrix;
      const auto loss = std::make_shared<const VocabularyLoss>(-100);
      Values results = ir::apply(loss, {x[0], weights, x[1], x[2], x[3]});
      results.push_back(ir::apply(loss, {x[0], weights, zeros(x[1].type()), x[2]})[0]);
      return results;
    };
    const Values forms = has_classes_first ? narrow_forms(kClasses, kWidth) : narrow_forms(kWidth, kClasses);
    for (const Value& matrix : {constant(ReferenceEvaluator()(forms[0])), forms[3], forms[6]})
      expect_as_widened(body, matrix, inputs, "online");
  }
}

TEST_P(FrozenMatrices, KeepTheInfinitiesOfHalves) {
  const Array halves = Array::zeros({DType::Float16, {256, 256}});
  for (const auto& [i, value] : {std::pair{0, INFINITY}, {1, -INFINITY}, {2, 65504.0F}, {3, 0x1p-24F}, {4, NAN}})
    halves.set<double>(i, value);
  const Array y = compiled([&](const Values& x) -> Values {
    return {matmul(x[0], convert(constant(halves), DType::Float32))};
  })({ReferenceEvaluator()(full({DType::Float32, {1, 256}}, 1))})[0];
  EXPECT_THAT(std::vector(y.data<float>(), y.data<float>() + 5),
              ::testing::ElementsAre(INFINITY, -INFINITY, 65504.0F, 0x1p-24F, ::testing::IsNan()));
}

}  // namespace
}  // namespace burnish::testing
