#include <cfloat>

#include "backend/cuda/fallback.h"
#include "cuda/on_gpu.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class GpuBFloat16 : public OnGpu {
 protected:
  // Each kernel is also held to the reference on its own operands, which is far tighter than a whole graph can be.
  static std::multiset<std::string> expect_in_bfloat16(const Body& body, const Arrays& inputs) {
    compiled(body, {.device = "cuda", .check_kernels = true, .precision = "bf16"})(inputs);
    return expect_on_gpu(body, inputs, 3e-2, "bf16");
  }
};

TEST_F(GpuBFloat16, AConvolutionalNetwork) {
  const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const Window halving{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
  // Rounding must not move a maximum or a clamp, whose gradients jump.
  const Body body = with_gradients([&](const Values& x) -> Values {
    const Value first = ir::tanh(convolution(x[0], x[1], window) * 0.2 + x[2]);
    const Value second = clamp(convolution(first, x[3], window, 8) + x[2] + first, -99, 99);
    const Value joined =
        concat({sum_pool(second, halving), max_pool(first, Window{{1, 1}, {2, 2}, {1, 1}, {0, 0}, {0, 0}}).values}, 3);
    return {matmul(mean(convolution(joined, x[4], Window::of({1, 1})), {1, 2}), x[5])};
  });
  EXPECT_THAT(
      expect_in_bfloat16(body, {random_.floats({2, 16, 16, 3}), random_.floats({3, 3, 3, 8}), random_.floats({8}),
                                random_.floats({3, 3, 1, 8}), random_.floats({1, 1, 16, 5}), random_.floats({5, 3})}),
      AllOf(StaysOnTheGpu(), Contains("ConvolutionToWeights/depthwise+reduce")));
}

TEST_F(GpuBFloat16, ATransformerBlockWithItsLoss) {
  const Body body = with_gradients([](const Values& x) -> Values {
    const Value embedded = gather(x[0], x[1], 0);
    const Value normal = layer_norm(embedded, x[2], x[3], 1e-5).y;
    const Value mixed = matmul(softmax(matmul(normal, matrix_transpose(normal)) * 0.2, -1), normal) + embedded;
    const Value hidden = map(Fn::Gelu, {matmul(mixed, x[4]) + x[3]});
    return {
        log_softmax(matmul(layer_norm(matmul(hidden, x[4]) + mixed, x[2], x[3], 1e-5).y, matrix_transpose(x[0])), -1)};
  });
  EXPECT_THAT(expect_in_bfloat16(body, {random_.floats({11, 12}), random_.array({DType::Int64, {3, 7}}, 0, 11),
                                        random_.floats({12}), random_.floats({12}), random_.floats({12, 12})}),
              StaysOnTheGpu());
}

TEST_F(GpuBFloat16, ActivationsTakeHalfTheMemory) {
  const Body body = [](const Values& x) -> Values {
    const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    Value y = x[0];
    for (int layer = 0; layer < 12; ++layer) y = relu(convolution(y, x[1], window) + x[2]);
    return gradients(sum(y * y), {x[1], x[2]});
  };
  const Arrays inputs{random_.floats({8, 32, 32, 8}), random_.floats({3, 3, 8, 8}), random_.floats({8})};
  const auto bytes = [&](const char* precision) {
    return static_cast<double>(compiled(body, {.device = "cuda", .precision = precision}).arena_bytes(inputs));
  };
  EXPECT_LT(bytes("bf16"), 0.6 * bytes("fp32"));
}

// The operands are exact in bfloat16, so any error is from storing what should not have been rounded.
TEST_F(GpuBFloat16, WhatNeedsItsDigitsKeepsThem) {
  const Body body = [](const Values& x) -> Values {
    const Value logits = matmul(x[0], x[1]);
    const Value probabilities = sigmoid(logits + 7);
    const Value residual = logits + x[2];
    // The sums keep each in memory, and the product depends on both.
    const Value loss = sum(log(1 - probabilities * (sum(probabilities) * 0 + 1)));
    const Value total = sum(residual - sum(residual) * 0 - x[2]);
    return {loss, total, matmul(x[0] + loss * 0 + total * 0, x[3])};
  };
  const auto whole = [&](const Shape& shape, double most) {
    return random_.array({DType::Int32, shape}, -most, most).converted(DType::Float32);
  };
  expect_on_gpu(body, {whole({6, 4}, 2), whole({4, 5}, 2), whole({6, 5}, 1e5), whole({4, 5}, 250)}, 1e-3, "bf16");
}

TEST_F(GpuBFloat16, AnyGraphOfProductsMapsAndViews) {
  for (int trial = 0; trial < 8; ++trial) {
    SCOPED_TRACE(trial);
    const Body body = with_gradients([trial](Values pool) -> Values {
      Random random(trial);
      for (int step = 0; step < 9; ++step) {
        const Value a = pool.back();
        const Value b = random.pick(pool);
        pool.push_back(random.pick(Values{matmul(a, b) * 0.4, matmul(b, matrix_transpose(a)) * 0.4 + random.pick(pool),
                                          ir::tanh(a) * b, a - mean(b, {1}, true), softmax(a, -1) * 3, reverse(a, 0),
                                          slice(concat({a, b}, 1), 1, 3, 8), slice(pad(a, {1, 0}, {0, 0}), 0, 0, 8)}));
      }
      return {pool.back() + random.pick(pool), random.pick(pool)};
    });
    expect_in_bfloat16(body, {random_.floats({8, 8}), random_.floats({8, 8})});
  }
}

// As exporters spell it, from [batch, rows, heads, depth].
Value attention(const Values& x, const Value& mask, bool is_guarded = false) {
  const Value scores = matmul(transpose(x[0], {0, 2, 1, 3}), transpose(x[1], {0, 2, 3, 1})) / 3;
  const Value weights = make<Softmax>({mask ? scores + mask : scores}, false, is_guarded);
  return transpose(matmul(weights, transpose(x[2], {0, 2, 1, 3})), {0, 2, 1, 3});
}

class GpuAttention : public GpuBFloat16 {
 protected:
  Arrays heads(int64_t queries, int64_t keys) {
    return {random_.floats({2, queries, 3, 16}), random_.floats({2, keys, 3, 16}), random_.floats({2, keys, 3, 8})};
  }

  // The fourth input is the mask.
  static Body masked(bool is_guarded) {
    return [=](const Values& all) {
      return with_gradients([&](const Values& x) { return Values{attention(x, all[3], is_guarded)}; })(part(all, 0, 3));
    };
  }

  static auto IsFused() {  // NOLINT(readability-identifier-naming): a matcher
    return AllOf(StaysOnTheGpu(), Contains(AllOf(StartsWith("Attention/"), HasSubstr("cudnn"))),
                 Not(Contains(StartsWith("MatMul"))), Not(Contains(StartsWith("Softmax"))));
  }
};

TEST_F(GpuAttention, IsOneCallEachWay) {
  const Body body = [](const Values& x) { return Values{attention(x, {})}; };
  EXPECT_THAT(expect_in_bfloat16(body, heads(17, 21)), IsFused());
  EXPECT_THAT(expect_in_bfloat16(with_gradients(body), heads(17, 21)), IsFused());
  EXPECT_THAT(expect_on_gpu(body, heads(17, 21)), Contains(HasSubstr("cublasLt+weigh")));
}

// PyTorch's exporter scales both factors, and transposes the keys with batch and heads folded together.
TEST_F(GpuAttention, NeedsNoCopiesOrScalingAsPyTorchExportsIt) {
  const Body body = with_gradients([](const Values& x) -> Values {
    const auto by_head = [](const Value& v) { return transpose(v, {0, 2, 1, 3}); };
    const Value keys = reshape(matrix_transpose(reshape(by_head(x[1]), {6, 24, 16})), {2, 3, 16, 24});
    return {by_head(matmul(softmax(matmul(by_head(x[0]) * 0.7, keys * 0.6), -1), by_head(x[2])))};
  });
  // One map makes the operands bfloat16, and one for each result makes it float32.
  EXPECT_THAT(expect_in_bfloat16(body, heads(16, 24)),
              AllOf(IsFused(), Not(Contains(StartsWith("Copy"))), Contains(StartsWith("Map")).Times(5)));
}

TEST_F(GpuAttention, TakesMasksOfAnyShape) {
  for (const Shape& shape : std::vector<Shape>{{2, 1, 1, 19}, {17, 19}, {2, 3, 17, 19}}) {
    SCOPED_TRACE(to_string(shape));
    Arrays inputs = heads(17, 19);
    inputs.push_back(random_.array({DType::Float32, shape}, 1000, 1003));
    for (int64_t i = 0; i < inputs[3].size(); i += 3)
      inputs[3].set(i, random_.pick<double>({-INFINITY, -FLT_MAX, -1e4}));
    EXPECT_THAT(expect_in_bfloat16(masked(false), inputs), IsFused());
  }
}

TEST_F(GpuAttention, ARowThatSeesNoKeyGivesWhatFloat32Does) {
  Arrays inputs = heads(16, 16);
  inputs.push_back(Array::zeros({DType::Float32, {16, 16}}));
  for (int64_t key = 0; key < 16; ++key) inputs[3].set(key, double{-INFINITY});
  EXPECT_THAT(expect_in_bfloat16(masked(true), inputs), IsFused());
  for (int64_t key = 0; key < 16; ++key) inputs[3].set(16 + key, double{-FLT_MAX});
  EXPECT_THAT(expect_in_bfloat16([](const Values& x) { return Values{attention(x, x[3])}; }, inputs), IsFused());
}

TEST_F(GpuAttention, StaysSpelledOutWhereItsScoresAreNeeded) {
  Arrays inputs = heads(16, 16);
  inputs.push_back(random_.floats({3, 16, 16}));
  const Body learned_mask = with_gradients([](const Values& x) { return Values{attention(x, x[3])}; });
  EXPECT_THAT(expect_in_bfloat16(learned_mask, inputs), AllOf(StaysOnTheGpu(), Contains("Softmax/softmax")));
}

TEST_F(SimulatedDevice, AttentionThatCudnnDeclinesRunsInBlocksAndIsReported) {
  const Setting failure("BURNISH_SIMULATOR_FAIL", "algorithms");
  const Array x = random_.floats({1, 18, 1, 8});
  EXPECT_THAT(expect_on_gpu([](const Values& v) { return Values{attention(v, {})}; }, {x, x, x}, 2e-2, "bf16"),
              Contains(HasSubstr("+weigh")));
  EXPECT_THAT(cuda::declined_calls(),
              Contains(AllOf(HasSubstr("cudnn declined Attention"), HasSubstr("NOT_SUPPORTED"))));
}

// The simulator computes any graph. Only cuDNN knows which it has kernels for.
TEST_F(SimulatedDevice, TheRealCudnnCompilesAttentionForAnH100) {
  const Setting real("BURNISH_SIMULATOR_REAL_CUDNN", "1");
  const Array x = random_.floats({2, 37, 3, 32});
  const Body body = [](const Values& all) {
    return with_gradients([&](const Values& v) { return Values{attention(v, all[3])}; })(part(all, 0, 3));
  };
  EXPECT_THAT(expect_on_gpu(body, {x, x, x, random_.floats({2, 1, 1, 37})}, 3e-2, "bf16"),
              Contains(StartsWith("AttentionBackward/")));
}

}  // namespace
}  // namespace burnish::testing
