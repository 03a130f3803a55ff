#include <gmock/gmock.h>

#include "compile/pack_tokens.h"
#include "compile/passes.h"
#include "compile/recompute.h"
#include "graph/graph.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "support/compiled.h"

namespace burnish::testing {
namespace {

using namespace ir;

constexpr int64_t kWidth = 6;

// One of the things that models do to their hidden states, [sequences, length, kWidth]. None lets padding matter.
Value random_layer(Random& random, const Value& x, const Value& real, const Value& w) {
  const Value column = expand_dims(real, 2);
  const Value vector = reshape(slice(w, 0, 0, 1), {kWidth});
  switch (random.between(0, 7)) {
    case 0:
      return x + tanh(matmul(x, w) + vector);
    case 1:
      return layer_norm(x, vector, vector, 1e-5).y;
    case 2:
      return x / sqrt(mean(x * x, {2}, true) + 1e-3);
    case 3: {
      const Value both = matmul(x, concat({w, w * w}, 1));
      return concat({slice(both, 2, 0, 2) * sigmoid(slice(both, 2, 7, 2)), slice(both, 2, 3, 4, 2)}, 2);
    }
    case 4: {
      const Value scores = matmul(matmul(x, w), matrix_transpose(x)) + expand_dims((real - 1) * 1e30, 1);
      return x + matmul(matmul(softmax(scores, -1), x), w);
    }
    case 5:
      // These two rely on what the mask makes of the padding, after a dense layer.
      return x + sum(matmul(x * column, w), {1}, true);
    case 6:
      return x + reduce(Fn::Max, select(greater(column, 0), matmul(x, w), -1e9), {1}, true);
    default:
      return matmul(x, w) * expand_dims(convert(iota(x.dim(1)), x.dtype()) * 0.1 + 0.5, 1);
  }
}

struct PaddedBatch {
  Array ids, real, kept, places;
};

PaddedBatch random_batch(Random& random) {
  // A length that is also the width tries what follows the tokens.
  const int64_t rows = random.between(1, 4), length = random.chance() ? kWidth : random.between(3, 9);
  PaddedBatch batch{Array::zeros({DType::Int64, {rows, length}}), Array::zeros({DType::Float32, {rows, length}})};
  std::vector<int64_t> kept, places(rows * length, -1);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t tokens = random.between(1, length - 2),
                  first = row * length + (random.chance() ? 0 : length - tokens);
    for (int64_t i = first; i < first + tokens; ++i) {
      batch.ids.set(i, random.between(1, 9));
      batch.real.set(i, 1.0);
      places[i] = std::ssize(kept);
      kept.push_back(i);
    }
  }
  kept.push_back(std::ranges::find(places, -1) - places.begin());
  std::ranges::replace(places, -1, std::ssize(kept) - 1);
  batch.kept = Array::of({std::ssize(kept)}, kept);
  batch.places = Array::of({rows * length}, places);
  return batch;
}

// (table, weights, ids, real) -> a loss.
Value loss_of_random_model(uint64_t seed, const Values& x, int layers) {
  Random random(seed);
  Value hidden = matmul(gather(x[0], x[2], 0), x[1]);
  for (int layer = 0; layer < layers; ++layer) hidden = random_layer(random, hidden, x[3], x[1]);
  return compile::canonicalize({sum(tanh(hidden) * expand_dims(x[3], 2))})[0];
}

Values with_weight_gradients(const Value& loss, const Values& x) {
  Values results = gradients(loss, part(x, 0, 2));
  results.push_back(loss);
  return results;
}

TEST(PackTokens, KeepsTheLossAndItsGradientAndSparesThePadding) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const PaddedBatch batch = random_batch(random);
    const Arrays inputs{random.array({DType::Float64, {10, kWidth}}), random.array({DType::Float64, {kWidth, kWidth}}),
                        batch.ids, batch.real.converted(DType::Float64)};
    const Body packed = [&](const Values& x) {
      const Values loss = compile::pack_tokens({loss_of_random_model(seed, x, 4)}, x[2],
                                               {constant(batch.kept), constant(batch.places)});
      for (const NodePtr& node : topological_order(loss)) {
        if (node->as<MatMul>() != nullptr && node->types()[0].rank() == 2) {
          EXPECT_EQ(node->types()[0].shape[0], batch.kept.size()) << "seed " << seed;
        }
      }
      return with_weight_gradients(loss[0], x);
    };
    const Arrays expected = by_reference(
        [&](const Values& x) { return with_weight_gradients(loss_of_random_model(seed, x, 4), x); }, inputs);
    const Arrays actual = by_reference(packed, inputs);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(is_close(actual[i], expected[i], 1e-10)) << "seed " << seed;
  }
}

TEST(Recompute, KeepsTheGradientInLessMemory) {
  size_t with = 0, without = 0;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const Arrays inputs{random.floats({10, kWidth}), random.floats({kWidth, kWidth}),
                        random.array({DType::Int64, {40, 4}}, 0, 9), random.array({DType::Float32, {40, 4}}, 1, 1)};
    const auto step = [&](int64_t least_bytes) {
      return compiled([seed, least_bytes](const Values& x) {
        const Value loss = loss_of_random_model(seed, x, 8);
        return compile::recompute(with_weight_gradients(loss, x), {loss}, least_bytes);
      });
    };
    const runtime::Function plain = step(INT64_MAX), frugal = step(0);
    const Arrays expected = plain(inputs), actual = frugal(inputs);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(is_close(actual[i], expected[i], 1e-5)) << "seed " << seed;
    with += frugal.arena_bytes(inputs);
    without += plain.arena_bytes(inputs);
  }
  EXPECT_LT(with, without);
}

TEST(Recompute, TakesStretchesAgainUntilWhatIsKeptFits) {
  constexpr size_t kLayers = 48;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    Random random(seed);
    Arrays inputs;
    while (inputs.size() < kLayers) inputs.push_back(random.floats({kWidth, kWidth}));
    inputs.insert(inputs.end(), {random.floats({2000, 4, kWidth}), random.array({DType::Float32, {2000, 4}}, 1, 1)});
    const auto step = [&](size_t most_bytes) {
      const Body body = [seed, most_bytes](const Values& x) {
        Random layers(seed);
        Value h = x[kLayers];
        for (size_t i = 0; i < kLayers; ++i) h = h + 0.1 * tanh(random_layer(layers, h, x.back(), x[i]));
        const Value loss = mean(h * h, {0, 1, 2});
        return compile::recompute(gradients(loss, part(x, 0, kLayers)), {loss}, 0, static_cast<int64_t>(most_bytes));
      };
      return compiled(body, {.threads = 1});
    };
    const runtime::Function plain = step(INT64_MAX);
    const Arrays expected = plain(inputs);
    const size_t whole = plain.arena_bytes(inputs);
    for (const auto& [most_bytes, share] : {std::pair{whole / 2, 0.7}, {0, 0.5}}) {
      const runtime::Function frugal = step(most_bytes);
      const Arrays actual = frugal(inputs);
      for (size_t i = 0; i < kLayers; ++i) EXPECT_TRUE(is_close(actual[i], expected[i], 1e-4)) << "seed " << seed;
      EXPECT_LT(frugal.arena_bytes(inputs), share * whole) << "seed " << seed;
      EXPECT_GT(frugal.arena_bytes(inputs), most_bytes * 3 / 4) << "it computes more again than it must";
    }
  }
}

}  // namespace
}  // namespace burnish::testing
