#include "compile/batch_axis.h"

#include <gmock/gmock.h>

#include "autodiff/scan.h"
#include "graph/random.h"
#include "ops/vectors.h"
#include "support/random_graph.h"

namespace burnish::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Optional;

constexpr int64_t kBatch = 3;

// Of one output, where the body's one input has its samples on the first axis. The other lengths equal the batch size
// on purpose. -2 if nothing is proved.
int64_t proved_axis(const std::function<Value(const Value&)>& body) {
  const Value x = parameter({DType::Float32, {kBatch, kBatch, 6}});
  return compile::batch_axes({body(x)}, {x}, {0}).value_or(Axes{-2})[0];
}

Value shared_weights(const Shape& shape) { return parameter({DType::Float32, shape}); }

TEST(BatchAxes, FollowTheBatchThroughHeadsThatItIsFoldedInto) {
  const auto attend = [](const Value& x, const Axes& order) {
    const Value heads = transpose(reshape(transpose(x, order), {kBatch, kBatch * 2, 3}), {1, 0, 2});
    const Value mixed = matmul(softmax(matmul(heads, matrix_transpose(heads)), -1), heads);
    return reshape(matmul(reshape(transpose(mixed, {1, 0, 2}), {-1, 6}), shared_weights({6, 6})), x.shape());
  };
  EXPECT_EQ(proved_axis([&](const Value& x) { return attend(x, {1, 0, 2}); }), 1);
  EXPECT_EQ(proved_axis([&](const Value& x) { return attend(x, {0, 1, 2}); }), -2);
}

TEST(BatchAxes, SeeMixingThatHasNoEffectYet) {
  EXPECT_EQ(proved_axis([](const Value& x) { return x + 0 * mean(x, {0}); }), -2);
  EXPECT_EQ(proved_axis([](const Value& x) { return x + 0 * mean(x, {1}, true); }), 0);
}

TEST(BatchAxes, AllowConstantsWithEqualRowsAndRandomDrawsButNoOtherRows) {
  const Value key = parameter({DType::UInt64, {}});
  EXPECT_EQ(proved_axis([](const Value& x) { return x + constant(Array::zeros(x.type())); }), 0);
  EXPECT_EQ(proved_axis([&](const Value& x) { return x * random_normal(key, 0, x.shape()); }), 0);
  EXPECT_EQ(proved_axis([](const Value& x) { return x + constant(Random(1).array(x.type())); }), -2);
  EXPECT_EQ(proved_axis([](const Value& x) { return x + shared_weights(x.shape()); }), -2);
}

TEST(BatchAxes, KnowWhichPlacesFlatIndicesCanReach) {
  const auto last_tokens = [](const Value& x, double length, const Value& places) {
    return gather(reshape(x, {-1, 6}), iota(kBatch) * length + places, 0);
  };
  const auto best = [](const Value& x) { return argmax(sum(x, {2}), 1); };
  EXPECT_EQ(proved_axis([&](const Value& x) { return last_tokens(x, 3, best(x)); }), 0);
  EXPECT_EQ(proved_axis([&](const Value& x) { return last_tokens(x, 2, best(x)); }), -2);
  EXPECT_EQ(proved_axis([&](const Value& x) { return last_tokens(x, 3, reverse(best(x), 0)); }), -2);
  EXPECT_EQ(proved_axis([&](const Value& x) { return last_tokens(x, 3, convert(sum(x, {1, 2}), DType::Int64)); }), -2);
  const auto sorted = [](const Value& x, int64_t axis) {
    return take_along_axis(x, top_positions(x, axis, 2, true), axis);
  };
  EXPECT_EQ(proved_axis([&](const Value& x) { return sorted(transpose(x, {1, 0, 2}), 0); }), 1);
}

TEST(BatchAxes, FollowALoopUntilItsCarriesSettle) {
  const auto recur = [](const Value& x, const Axes& mixed) {
    const Value start = zeros({DType::Float32, {kBatch, 6}});
    // The first carry reaches the result only after two steps.
    return scan({start, start}, {transpose(x, {1, 0, 2})}, kBatch, false, [&](const Values& c, const Values& row) {
      return Values{row[0] + mean(c[0], mixed, true), c[0], c[1]};
    })[2];
  };
  EXPECT_EQ(proved_axis([&](const Value& x) { return recur(x, {1}); }), 1);
  EXPECT_EQ(proved_axis([&](const Value& x) { return recur(x, {0}); }), -2);
}

TEST(BatchAxes, TellSharedOutputsAndProveNothingOfOneSample) {
  const Values x = parameters({{DType::Float32, {4, 2}}, {DType::Float32, {2}}, {DType::Float32, {1, 2}}});
  EXPECT_THAT(compile::batch_axes({exp(x[1]), matrix_transpose(x[0] + x[1])}, {x[0], x[1]}, {0, -1}),
              Optional(ElementsAre(-1, 1)));
  EXPECT_FALSE(compile::batch_axes({mean(x[2], {0}, true)}, {x[2]}, {0}));
}

// Like RandomGraph, but its ops keep to small lengths that invite confusion with the batch, and often leave it alone.
class BatchGraph {
 public:
  BatchGraph(uint64_t seed, const Value& input) : random_(seed), values_{input} {}

  Value build() {
    for (int64_t count = random_.between(1, 6); count > 0; --count) {
      const Value next = grow(values_.back());
      if (next.size() <= 2000 && next.rank() > 0 && next.rank() <= 5) values_.push_back(next);
    }
    return values_.back();
  }

 private:
  Value regrouped(const Value& x) {
    Shape shape;
    for (int64_t rest = x.size(); rest > 1 || shape.empty(); rest /= shape.back()) {
      const auto length = random_.pick<int64_t>({2, 3, 3, 6});
      shape.push_back(rest % length == 0 ? length : rest);
    }
    return reshape(x, shape);
  }

  Value partner(const Value& x) {
    if (Value other = random_.pick(values_); other.size() == x.size()) return reshape(other, x.shape());
    Shape shape = x.shape();
    for (int64_t& length : shape) length = random_.chance() ? 1 : length;
    return broadcast_to(constant(random_.floats(shape)), x.shape());
  }

  Value indexed(const Value& x, int64_t axis) {
    const Value best = top_positions(partner(x), axis, random_.between(1, x.dim(axis)), true);
    const Value places = reshape(flat_positions(x.shape(), best, axis), {-1});
    const Value taken = reshape(take_along_axis(ir::tanh(x), best, axis), {-1});
    switch (random_.between(0, 3)) {
      case 0:
        return reshape(scatter(Fn::Add, taken, places, 0, x.size()), x.shape());
      case 1:
        return reshape(replace_rows(reshape(x, {-1}), places, taken), x.shape());
      case 2:
        return gather(x, argmax(x, axis), axis);
      default:
        return reshape(taken, best.shape());
    }
  }

  Value looped(const Value& x, int64_t axis) {
    const Value steps = move_axis(x, axis, 0);
    const Value start = squeeze(slice(steps, 0, 0, 1), 0);
    const Values initial(random_.between(0, 2), start);
    const auto step = [&](Values carried, const Values& rows) {
      const Value mixed = rows[0].rank() > 0 && random_.chance() ? cumulative_sum(rows[0], -1) : rows[0];
      carried.insert(carried.begin(), carried.empty() ? mixed : mixed + 0.5 * carried.back());
      return carried;
    };
    return random_.pick(scan(initial, {steps}, steps.dim(0), random_.chance(), step));
  }

  Value grow(const Value& x) {
    const int64_t axis = random_.between(0, x.rank() - 1);
    const int64_t length = x.dim(axis);
    Axes amounts(x.rank());
    amounts[axis] = random_.between(1, 3);
    switch (random_.between(0, 14)) {
      case 0:
        return x * partner(x);
      case 1:
      case 2:
        return regrouped(x);
      case 3:
        return move_axis(x, axis, random_.between(0, x.rank() - 1));
      case 4:
        return random_.chance() ? reverse(x, axis) : slice(x, axis, length / 2, length - length / 2);
      case 5:
        return random_.chance() ? concat({x, partner(x)}, axis) : pad(x, amounts, amounts);
      case 6:
        return random_.chance() ? mean(x, {axis}, random_.chance()) : cumulative_sum(x, axis);
      case 7:
        return softmax(x, axis);
      case 8:
        return x.rank() > 1 ? matmul(x, matrix_transpose(partner(x))) : expand_dims(x, 0);
      case 9:
        return gather(x, constant(random_.array({DType::Int64, {3}}, 0, static_cast<double>(length))), axis);
      case 10:
      case 11:
        return indexed(x, axis);
      case 12:
        return looped(x, axis);
      case 13:
        return x.rank() > 2 ? sum_pool(x, Window::of({x.shape().begin() + 1, x.shape().end() - 1})) : x;
      default:
        return stack(Values(3, x), axis) * along_axis(constant(random_.floats({3})), axis, x.rank() + 1);
    }
  }

  Random random_;
  Values values_;
};

// Each sample's result must stay the same when it is moved to the next place, among other samples.
void expect_samples_to_stand_alone(const Graph& graph, int64_t input_axis, int64_t output_axis, Random& random) {
  const Value& x = graph.inputs[0];
  const Value batch = constant(random.array(x.type()));
  const auto result_at = [&](const Value& input, int64_t place) {
    return ReferenceEvaluator()(slice(call(graph, {input})[0], output_axis, place, 1));
  };
  for (int64_t sample = 0; sample < kBatch; ++sample) {
    const int64_t place = (sample + 1) % kBatch;
    const Value is_moved = equal(along_axis(iota(kBatch), input_axis, x.rank()), static_cast<double>(place));
    const Value other = select(is_moved, slice(batch, input_axis, sample, 1), constant(random.array(x.type())));
    ASSERT_TRUE(result_at(other, place).identical(result_at(batch, sample))) << to_string(graph);
  }
}

TEST(BatchAxes, NeverClaimWhatNumbersRefuteInRandomGraphs) {
  int proved = 0;
  int refused = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    Shape shape(random.between(2, 4));
    for (int64_t& length : shape) length = random.pick<int64_t>({2, 3, 3, 6});
    const int64_t axis = random.between(0, std::ssize(shape) - 1);
    shape[axis] = kBatch;
    const Value x = parameter({DType::Float32, shape});
    const Graph graph{{x}, {seed % 5 == 0 ? RandomGraph(seed, {x}).build()[0] : BatchGraph(seed, x).build()}};
    const auto axes = compile::batch_axes(graph.outputs, graph.inputs, {axis});
    ++(axes ? proved : refused);
    if (axes && (*axes)[0] >= 0) expect_samples_to_stand_alone(graph, axis, (*axes)[0], random);
  }
  EXPECT_GT(proved, 500);
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace burnish::testing
