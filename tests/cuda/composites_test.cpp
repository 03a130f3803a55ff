#include <cfloat>

#include "backend/cuda/fallback.h"
#include "core/errors.h"
#include "cuda/on_gpu.h"
#include "ops/attention.h"
#include "ops/ctc.h"
#include "ops/kv_cache.h"
#include "ops/vocabulary_loss.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

// Enough for a whole block and a short one.
constexpr int64_t kManyRows = 519;

// The gradients of the first `count` inputs only.
Body with_first_gradients(size_t count, const Body& body) {
  return [=](const Values& all) {
    return with_gradients([&](Values x) {
      x.insert(x.end(), all.begin() + static_cast<int64_t>(count), all.end());
      return body(x);
    })(part(all, 0, count));
  };
}

// Of queries, keys and values as [batch, rows, heads, depth], a bias and a factor. Heads may share keys and values.
Body attention_composite(bool is_guarded = false) {
  return [=](const Values& x) -> Values {
    const Shape scores{x[0].dim(0), x[0].dim(2), x[0].dim(1), x[1].dim(1)};
    const auto by_head = [&](const Value& any) {
      return broadcast_to(transpose(any, {0, 2, 1, 3}), {scores[0], scores[1], any.dim(1), any.dim(3)});
    };
    const Value factor = broadcast_to(x.size() > 4 ? x[4] : scalar(0.4, DType::Float32), scores);
    const Value bias = broadcast_to(x.size() > 3 ? x[3] : scalar(0, DType::Float32), scores);
    return {make<Attention>({by_head(x[0]), matrix_transpose(by_head(x[1])), by_head(x[2]), factor, bias}, is_guarded)};
  };
}

// Of features, weights as [classes, width], a bias and labels.
Values vocabulary_composite(const Values& x) {
  return {make<VocabularyLoss>({x[0], matrix_transpose(x[1]), x[2], x[3]}, -100)};
}

class GpuComposites : public OnGpu {
 protected:
  Arrays attention_operands(int64_t queries, int64_t keys, int64_t depth, int64_t key_heads = 2) {
    return {random_.floats({2, queries, 2, depth}), random_.floats({2, keys, key_heads, depth}),
            random_.floats({2, keys, key_heads, 8})};
  }

  Arrays vocabulary_operands(int64_t tokens, int64_t classes) {
    const Array labels = random_.array({DType::Int64, {tokens}}, 0, static_cast<double>(classes));
    for (int64_t token = 1; token < tokens; token += 3) labels.set(token, int64_t{-100});
    return {random_.floats({tokens, 6}), random_.floats({classes, 6}), random_.floats({classes}), labels};
  }

  static double arena_of(const Body& body, const Types& types) {
    Arrays inputs;
    for (const Type& type : types) inputs.push_back(Array::zeros(type));
    return static_cast<double>(compiled(body, {.device = "cuda"}).arena_bytes(inputs));
  }

  static auto IsBlockedBothWays() {  // NOLINT(readability-identifier-naming): a matcher
    return AllOf(StaysOnTheGpu(), Contains(AllOf(StartsWith("Attention/"), HasSubstr("cublasLt+weigh"))),
                 Contains(AllOf(StartsWith("AttentionBackward/"), HasSubstr("cublasLt+weigh_backward"))));
  }
};

TEST_F(GpuComposites, BlockedAttentionTakesAnyFactorAndBias) {
  const std::vector<std::pair<Shape, Shape>> shapes{{{2, 1, 1, 5}, {}}, {{2, kManyRows, 5}, {2, 1, kManyRows, 1}}};
  for (const auto& [bias, factor] : shapes) {
    SCOPED_TRACE(to_string(bias));
    Arrays inputs = attention_operands(kManyRows, 5, 3, factor.empty() ? 1 : 2);
    inputs.insert(inputs.end(), {random_.floats(bias), random_.floats(factor)});
    for (int64_t i = 0; i < inputs[3].size(); i += 3) inputs[3].set(i, random_.pick<double>({-INFINITY, -FLT_MAX}));
    const Body body = with_first_gradients(factor.empty() ? 3 : 4, attention_composite());
    EXPECT_THAT(expect_on_gpu(body, inputs), IsBlockedBothWays());
    EXPECT_THAT(expect_on_gpu(body, inputs, 3e-2, "bf16"), IsBlockedBothWays());
  }
}

TEST_F(GpuComposites, BlockedAttentionOverManyKeysAndOverNone) {
  Arrays inputs = attention_operands(3, 1100, 2);
  inputs.push_back(Array::zeros({DType::Float32, {3, 1100}}));
  for (int64_t key = 0; key < 1100; ++key) inputs[3].set(key, double{-INFINITY});
  EXPECT_THAT(expect_on_gpu(with_first_gradients(3, attention_composite(true)), inputs), IsBlockedBothWays());
  expect_on_gpu(attention_composite(false), inputs);
}

TEST_F(GpuComposites, AttentionInBFloat16IsCudnnsWhereItCanBe) {
  Arrays inputs = attention_operands(17, 19, 8, 1);
  const auto once_by_cudnn = [](const char* op) {
    return Contains(AllOf(StartsWith(op), HasSubstr("cudnn"))).Times(1);
  };
  const auto by_cudnn = AllOf(StaysOnTheGpu(), once_by_cudnn("Attention/"), once_by_cudnn("AttentionBackward/"));
  EXPECT_THAT(expect_on_gpu(with_gradients(attention_composite()), inputs, 3e-2, "bf16"), by_cudnn);
  inputs.push_back(random_.floats({2, 1, 17, 19}));
  for (int64_t key = 0; key < 25; ++key) inputs[3].set(key, double{-INFINITY});
  EXPECT_THAT(expect_on_gpu(with_first_gradients(3, attention_composite(true)), inputs, 3e-2, "bf16"), by_cudnn);
  EXPECT_THAT(expect_on_gpu(with_gradients(attention_composite(true)), inputs, 3e-2, "bf16"),
              AllOf(once_by_cudnn("Attention/"), Contains(HasSubstr("weigh_backward"))));
}

TEST_F(GpuComposites, BlockedVocabularyLossWithAndWithoutTheWeightsGradient) {
  for (const auto& [tokens, classes] : {std::pair<int64_t, int64_t>{kManyRows, 7}, {5, 1100}}) {
    const Arrays inputs = vocabulary_operands(tokens, classes);
    for (const size_t trained : {1, 3}) {
      const Body body = with_first_gradients(trained, vocabulary_composite);
      const auto is_blocked = AllOf(StaysOnTheGpu(), Contains(StartsWith("VocabularyLoss/cublasLt+token_loss")),
                                    Not(Contains(StartsWith("MatMul"))));
      EXPECT_THAT(expect_on_gpu(body, inputs), is_blocked);
      EXPECT_THAT(expect_on_gpu(body, inputs, 2e-2, "bf16"), is_blocked);
    }
  }
}

TEST_F(GpuComposites, ALabelOutsideTheVocabularyIsRejected) {
  const Arrays inputs = vocabulary_operands(5, 7);
  inputs[3].set(2, int64_t{77});
  EXPECT_THAT([&] { compiled(vocabulary_composite, {"cuda"})(inputs); }, ThrowsMessage<InputError>(HasSubstr("77")));
}

TEST_F(GpuComposites, NeitherHoldsItsWholeMatrix) {
  // These scores are more than a kernel can count.
  const Type heads{DType::Float32, {2, 16384, 8, 2}};
  EXPECT_LT(arena_of(with_gradients(attention_composite()), {heads, heads, heads}), 0.02 * 16 * 16384 * 16384 * 4);
  EXPECT_THAT(cuda::fallbacks(), Not(Contains(StartsWith("Attention"))));
  const auto floats = [](const Shape& shape) { return Type{DType::Float32, shape}; };
  EXPECT_LT(arena_of(with_first_gradients(3, vocabulary_composite),
                     {floats({8192, 4}), floats({50000, 4}), floats({50000}), {DType::Int64, {8192}}}),
            0.1 * 8192 * 50000 * 4);
}

TEST_F(SimulatedDevice, BlocksThatCublasDeclinesAreGenerated) {
  const Setting failure("BURNISH_SIMULATOR_FAIL", "algorithms");
  const Array queries = random_.floats({1, kManyRows, 2, 2}), keys = random_.floats({1, 3, 2, 2});
  EXPECT_THAT(expect_on_gpu(with_gradients(attention_composite()), {queries, keys, keys}),
              Contains(HasSubstr("declined_by_cublasLt+matmul+weigh_backward")));
}

Values ctc_composite(const Values& x) { return {ctc(x[0], x[1], x[2], x[3], 1)}; }

TEST_F(GpuComposites, CtcAndItsGradient) {
  // The samples: labels that repeat, too few frames, no labels, and neither frames nor labels.
  const Array labels = Array::of<int64_t>({4, 4}, {2, 2, 0, 3, 3, 3, 3, 9, -100, -100, -100, -100, 0, 0, 0, 0});
  const Array frames = Array::of<int64_t>({4}, {9, 4, 7, 0});
  const Array lengths = Array::of<int32_t>({4}, {4, 3, 0, 0});
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Float16}) {
    EXPECT_THAT(expect_on_gpu(with_first_gradients(1, ctc_composite),
                              {random_.array({dtype, {4, 9, 4}}, -3, 0), labels, frames, lengths},
                              dtype == DType::Float16 ? 2e-3 : 2e-5),
                AllOf(StaysOnTheGpu(), IsSupersetOf({"CtcLoss/ctc", "CtcGradient/ctc_gradient"})));
  }
  // More states than a block has threads.
  expect_on_gpu(with_first_gradients(1, ctc_composite),
                {random_.array({DType::Float32, {1, 170, 30}}, -9, 0), random_.array({DType::Int64, {1, 140}}, 2, 30),
                 Array::of<int64_t>({1}, {170}), Array::of<int64_t>({1}, {140})});
}

TEST_F(GpuComposites, CtcRejectsWhatTheCpuRejects) {
  const std::vector<std::array<int64_t, 3>> cases{{1, 3, 1}, {4, 3, 1}, {2, 4, 1}, {2, -1, 1}, {2, 3, 2}, {2, 3, -1}};
  for (const auto& [label, frames, length] : cases) {
    const Arrays inputs{random_.floats({2, 3, 4}), Array::of<int64_t>({2, 1}, {0, label}),
                        Array::of<int64_t>({2}, {3, frames}), Array::of<int64_t>({2}, {1, length})};
    EXPECT_THROW(compiled(ctc_composite)(inputs), InputError);
    EXPECT_THAT([&] { compiled(ctc_composite, {"cuda"})(inputs); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("CTC"), HasSubstr("sample 1 "))));
  }
}

TEST_F(GpuComposites, ACacheIsWrittenInPlaceOrCopied) {
  for (const bool keeps_the_old : {false, true}) {
    const Body body = [=](const Values& x) -> Values {
      const Value cache = x[0] * 2;
      const Value written = make<WriteToCache>({cache, transpose(x[1], {1, 0, 2}), x[2]});
      return {keeps_the_old ? written + cache : written * 3, make<TimesCache>({x[1], written, x[2]}, true)};
    };
    EXPECT_THAT(
        expect_on_gpu(body, {random_.floats({3, 16, 5}), random_.floats({3, 3, 5}), Array::of<int64_t>({}, {13})}),
        AllOf(StaysOnTheGpu(), Contains("WriteToCache/write_to_cache")));
  }
}

}  // namespace
}  // namespace burnish::testing
