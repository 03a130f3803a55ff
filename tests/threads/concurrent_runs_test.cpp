// `make sanitize` also runs these under the thread sanitizer.
#include <gtest/gtest.h>

#include <future>
#include <latch>

#include "burnish/trainer.h"
#include "support/text_models.h"

namespace burnish {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 6;

// Winograd's and a plain convolution, pooling, a recurrence, a norm and products; and a branch on the data.
constexpr const char* kGraph = R"(
    (float[N,8,6,6] x) => (float[N,3] y)
    <float[8,8,3,3] a = {}, float[4,8,2,2] b = {}, float[1,8,4] w = {}, float[1,8,2] r = {}, float[2] gain = {},
     float[8,3] head = {}, int64[3] steps = {0, 4, 4}, float zero = {0}> {
      wide = Conv<pads = [1, 1, 1, 1]>(x, a)
      positive = Relu(wide)
      pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(positive)
      narrow = Conv(pooled, b)
      rows = Reshape(narrow, steps)
      by_step = Transpose<perm = [1, 0, 2]>(rows)
      states = LSTM<hidden_size = 2>(by_step, w, r)
      by_sample = Transpose<perm = [2, 0, 1, 3]>(states)
      normal = LayerNormalization(by_sample, gain)
      features = Flatten(normal)
      logits = MatMul(features, head)
      total = ReduceSum<keepdims = 0>(x)
      is_bright = Greater(total, zero)
      y = If(is_bright) <then_branch = bright() => (float[N,3] p) { p = Softmax(logits) },
                         else_branch = dark() => (float[N,3] q) { q = Tanh(logits) }>
    })";

Model load_model() {
  const std::string bytes = model_from_text(kGraph);
  return Model::load(std::as_bytes(std::span(bytes)), {.threads = 1});
}

// Calls differ in their shapes and in the branch that they take, so threads compile while others run.
TensorMap inputs_for(int call) {
  const int64_t rows = 1 + call % 3;
  std::vector<float> pixels(rows * 8 * 6 * 6);
  for (size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = static_cast<float>((i + call) % 7) * (call % 2 == 0 ? 0.1F : -0.1F);
  return {{"x", Tensor::of<float>({rows, 8, 6, 6}, pixels)}};
}

template <class Work>
void expect_the_same_at_once_as_alone(const Work& work) {
  const Model alone = load_model();
  std::vector<std::vector<float>> expected(kRounds);
  for (int call = 0; call < kRounds; ++call) expected[call] = work(alone, inputs_for(call)).template to_vector<float>();
  ASSERT_NE(expected[0], expected[3]);

  const Model shared = load_model();
  std::latch start(kThreads);
  const auto call_all = [&](int first) {
    start.arrive_and_wait();
    for (int i = first; i < first + 3 * kRounds; ++i) {
      EXPECT_EQ(work(shared, inputs_for(i % kRounds)).template to_vector<float>(), expected[i % kRounds]);
    }
  };
  std::vector<std::future<void>> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) threads[i] = std::async(std::launch::async, call_all, i);
  for (auto& thread : threads) thread.get();
}

TEST(OneModelOnManyThreads, Runs) {
  expect_the_same_at_once_as_alone(
      [](const Model& model, const TensorMap& inputs) { return model.run(inputs).at("y"); });
}

TEST(OneModelOnManyThreads, Predicts) {
  expect_the_same_at_once_as_alone(
      [](const Model& model, const TensorMap& inputs) { return model.predict(Dataset(inputs)).at("y"); });
}

TEST(OneModelOnManyThreads, Differentiates) {
  expect_the_same_at_once_as_alone(
      [](const Model& model, const TensorMap& inputs) { return model.vjp(inputs, model.run(inputs), {"a"}).at("a"); });
}

TEST(ASnapshot, GivesTheSameBitsWhileTrainingGoesOn) {
  const auto batch_for = [](int call) {
    TensorMap batch = inputs_for(call);
    batch.emplace("target", Tensor::full({batch.at("x").shape()[0], 3}, 0.25));
    return batch;
  };
  const auto outputs_of = [](const Model& model, int call) {
    return model.run(inputs_for(call)).at("y").to_vector<float>();
  };
  Trainer trainer = load_model().trainer({.loss = "mse", .learning_rate = 0.01});
  trainer.step(batch_for(0));
  const Model first = trainer.snapshot();
  const std::vector<float> expected = outputs_of(first, 1);

  std::future<void> learning = std::async(std::launch::async, [&] {
    for (int call = 1; call < 4 * kRounds; ++call) trainer.step(batch_for(call));
  });
  const auto serve = [&] {
    for (int call = 0; call < 4 * kRounds; ++call) {
      EXPECT_EQ(outputs_of(first, 1), expected);
      const Model newest = trainer.snapshot();
      EXPECT_EQ(outputs_of(newest, call), outputs_of(newest, call));
      EXPECT_EQ(newest.answers(Dataset(inputs_for(call))).size(), 1 + call % 3);
    }
  };
  std::future<void> serving = std::async(std::launch::async, serve);
  serve();
  learning.get();
  serving.get();
  EXPECT_EQ(outputs_of(first, 1), expected);
  EXPECT_NE(outputs_of(trainer.snapshot(), 1), expected);
}

}  // namespace
}  // namespace burnish
