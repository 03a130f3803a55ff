#include <limits>

#include "backend/instruction_sets.h"
#include "compile/passes.h"
#include "ops/losses.h"
#include "ops/softmax.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::Contains;
using ::testing::Not;

class Blocked : public OnEachInstructionSet {
 protected:
  // The reference differentiates the graph as it is spelled, and the kernels the graph that `fuse` makes of it.
  static std::set<std::string> expect_same_gradients(const Body& body, const Body& fuse, const Arrays& inputs) {
    const Body fused = [&](const Values& x) {
      return compile::take_losses_from_backward(
          with_gradients([&](const Values& v) { return fuse(compile::canonicalize(body(v))); })(x));
    };
    const Arrays expected = by_reference(with_gradients(body), inputs);
    const auto profile = std::make_shared<runtime::Profile>();
    for (const int threads : {1, 2, 3}) {
      const Arrays actual = compiled(fused, {.threads = threads, .profile = profile})(inputs);
      EXPECT_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i)
        EXPECT_TRUE(is_close(actual[i], expected[i], 3e-5)) << "output " << i << " on " << threads << " threads";
    }
    std::set<std::string> kernels;
    for (const auto& time : profile->kernels()) kernels.insert(time.kernel);
    return kernels;
  }
};
ON_EACH_INSTRUCTION_SET(Blocked);

enum class Spelling : uint8_t {
  Plain,
  Added,
  Selected,
  Guarded,
  Clamped,
  FoldedHeads,
  SharedKeys,
  RepeatedKeys,
  TrainedBias
};

// (queries, keys, values, bias), each [batch, length, heads, width] but the last.
Value attention_as(Spelling spelling, const Values& x, const Value& visible) {
  using enum Spelling;
  constexpr double kLowest = std::numeric_limits<float>::lowest();
  const auto by_heads = [](const Value& v) { return transpose(v, {0, 2, 1, 3}); };
  Value q = by_heads(x[0]), k = by_heads(x[1]), v = by_heads(x[2]);
  const Shape shape{q.dim(0), q.dim(1), q.dim(2), k.dim(2)};
  const Value mask = select(visible, scalar(0, DType::Float32), kLowest);
  if (spelling == SharedKeys) q = reshape(q, {q.dim(0), k.dim(1), -1, q.dim(3)});
  for (Value* operand : {&q, &k, &v}) {
    const Shape given = operand->shape();
    if (spelling == FoldedHeads) *operand = reshape(*operand, {-1, given[2], given[3]});
    if (spelling != RepeatedKeys || operand == &q) continue;
    *operand = reshape(broadcast_to(expand_dims(*operand, 2), {given[0], given[1], 2, given[2], given[3]}),
                       {given[0], -1, given[2], given[3]});
  }
  const Value product = matmul(q, matrix_transpose(k) * 0.7);
  Value scores = reshape(product, shape) / 2;
  if (spelling == Selected) scores = select(visible, scores, -1e9) + slice(mask, 2, 0, 1) * 1e-38;
  if (spelling == Guarded) scores = scores + select(visible, scalar(0, DType::Float32), -INFINITY);
  if (spelling == Clamped) scores = clamp(select(logical_not(visible), -INFINITY, scores), kLowest, INFINITY);
  if (spelling == Added || spelling >= FoldedHeads) scores = mask + scores;
  if (spelling == TrainedBias) scores = scores + x[3];
  Value weights = softmax(reshape(scores, product.shape()), -1);
  if (spelling == Guarded) weights = make<Softmax>({scores}, false, true);
  return matmul(weights, v);
}

TEST_P(Blocked, AttentionHoweverItIsSpelledAndMasked) {
  for (int trial = 0; trial < 18; ++trial) {
    const auto spelling = static_cast<Spelling>(trial % 9);
    const int64_t batch = random_.between(1, 2), key_heads = random_.between(1, 2), width = random_.between(3, 18);
    const int64_t heads = key_heads * (spelling == Spelling::SharedKeys || spelling == Spelling::RepeatedKeys ? 2 : 1);
    const int64_t queries = trial % 4 == 0 ? random_.between(97, 200) : random_.between(8, 30);
    const int64_t keys = random_.chance() ? queries : random_.between(1, 70);
    // A causal window over keys that are padded on one side. Where the reference would round a mask's sum otherwise
    // than float32 does, every query sees a key.
    const bool may_see_none = spelling == Spelling::Guarded || spelling == Spelling::Clamped;
    const Array visible = Array::uninitialized({DType::Bool, {batch, 1, queries, keys}});
    const int64_t window = random_.between(5, 300), margin = random_.between(-keys / 2, keys / 2);
    for (int64_t i = 0; i < visible.size(); ++i) {
      const int64_t key = i % keys, query = i / keys % queries * keys / queries;
      visible.set<int64_t>(i, (key <= query && query - key < window && key >= margin && key < keys + margin) ||
                                  (key == query && !may_see_none));
    }
    Arrays inputs{random_.floats({batch, queries, heads, width}), random_.floats({batch, keys, key_heads, width}),
                  random_.floats({batch, keys, key_heads, width + 1})};
    if (spelling == Spelling::TrainedBias) inputs.push_back(random_.floats({1, heads, queries, keys}));
    // The last queries are padding, which the result leaves out.
    const int64_t real = random_.between(1, queries);
    const Body body = [&](const Values& x) -> Values {
      const Value y = reshape(attention_as(spelling, x, constant(visible)), {batch, heads, queries, -1});
      return {y * convert(less(expand_dims(iota(queries), 1), static_cast<double>(real)), y.dtype())};
    };
    SCOPED_TRACE(trial);
    EXPECT_THAT(expect_same_gradients(body, compile::fuse_attention, inputs), Contains("AttentionBackward"));
    EXPECT_THAT(expect_as_reference(body, inputs), Not(Contains("Softmax/highway")));
  }
}

TEST_P(Blocked, AttentionWhoseWeightsAreReadStaysAsItIs) {
  const Body body = [](const Values& x) -> Values {
    const Value weights = softmax(matmul(x[0], x[1]), -1);
    return {matmul(weights, x[1]), weights};
  };
  EXPECT_THAT(expect_as_reference(body, {random_.floats({2, 9, 9}), random_.floats({2, 9, 9})}),
              Contains("Softmax/highway"));
}

TEST_P(Blocked, TheVocabularysLoss) {
  constexpr int64_t kIgnored = -100;
  for (int trial = 0; trial < 5; ++trial) {
    // The first has several blocks of tokens, and the second no token that counts.
    const int64_t classes = trial == 0 ? 140'000 : random_.between(4096, 4200),
                  tokens = trial == 0 ? 75 : random_.between(1, 9);
    if (trial == 0 && GetParam() != HWY_AVX2) continue;
    const int64_t width = trial == 0 ? 1 : random_.between(2, 20);
    const Array labels = Array::uninitialized({DType::Int64, {2, tokens}});
    for (int64_t i = 0; i < labels.size(); ++i)
      labels.set(i, trial == 1 || i % 4 == 3 ? kIgnored : random_.between(0, classes - 1));
    const bool is_tied = trial % 2 == 0, is_frozen = trial == 4;
    const Array weights = random_.floats(is_tied ? Shape{classes, width} : Shape{width, classes});
    Arrays inputs{random_.floats({2, tokens, width})};
    if (!is_frozen) inputs.insert(inputs.end(), {weights, random_.floats({classes})});
    const Body body = [&](const Values& x) -> Values {
      const Value stored = is_frozen ? constant(weights) : x[1];
      const Value product = matmul(x[0], is_tied ? matrix_transpose(stored) : stored);
      return {cross_entropy(is_frozen ? product : product + x[2], constant(labels), {.ignore_index = kIgnored}).each};
    };
    SCOPED_TRACE(trial);
    const auto kernels = expect_same_gradients(body, compile::fuse_vocabulary_loss, inputs);
    EXPECT_THAT(kernels, Contains("VocabularyLoss"));
    EXPECT_THAT(kernels, Not(Contains("LogSoftmax")));
  }
}

}  // namespace
}  // namespace burnish::testing
