#include "train/step/step.h"

#include "core/memory.h"
#include "support/compiled.h"
#include "train/step/arrangement.h"

namespace burnish::testing {
namespace {

using namespace ir;

// Its activations dwarf its weights, so that a batch is worth cutting into micro-batches.
class MicroBatches : public ::testing::Test {
 protected:
  static Values per_sample(const Values& w, const Values& x, Reader&) {
    return {mean(matmul(ir::tanh(matmul(x[0], matrix_transpose(w[0]))), w[1]), {1})};
  }
  static Values mixing(const Values& w, const Values& x, Reader& reader) {
    return per_sample(w, {x[0] - mean(x[0], {0}, true)}, reader);
  }
  static Values squared_error(const Values& y, const Values& targets) {
    const Value error = y[0] - targets[0];
    return {sum(error * error), scalar(static_cast<double>(error.size()), DType::Float32)};
  }

  std::unique_ptr<train::Step> step_for(decltype(train::Objective::predict) predict, int threads) const {
    return std::make_unique<train::Step>(
        train::Objective{std::move(predict), squared_error}, weights_, std::vector<train::WeightRule>(2),
        train::Optimizer{train::Optimizer::Kind::Sgd}, runtime::Target{.threads = threads});
  }

  // One step of SGD with a rate of one, on the whole batch, by the reference evaluator.
  void expect_whole_batch_update(const decltype(train::Objective::predict)& predict) const {
    struct NoReads : Reader {
      Array read(const Value&) override { return {}; }
    } reader;
    const Arrays expected = by_reference(
        [&](const Values& w) -> Values {
          const Values totals =
              squared_error(predict(w, {constant(batch_.inputs[0])}, reader), {constant(batch_.targets[0])});
          const Values slopes = gradients(totals[0] / totals[1], w);
          return {w[0] - slopes[0], w[1] - slopes[1], totals[0] / totals[1]};
        },
        weights_);
    for (const int threads : {1, 2, 3}) {
      const auto step = step_for(predict, threads);
      step->accumulate(batch_);
      EXPECT_NEAR(step->update(1)[0], expected[2].get<double>(0), 1e-5);
      for (size_t i = 0; i < 2; ++i)
        EXPECT_TRUE(is_close(step->state().slots[0][i], expected[i], 1e-5)) << threads << " threads";
    }
  }

  Random random_{3};
  Arrays weights_{random_.floats({64, 4}), random_.floats({64, 2})};
  train::Batch batch_{{random_.floats({23, 1024, 4})}, {random_.floats({23, 2})}};
};

TEST_F(MicroBatches, AddUpOverWorkersToTheWholeBatch) {
  expect_whole_batch_update(per_sample);
  EXPECT_LT(step_for(per_sample, 1)->prepare(batch_).total(), step_for(mixing, 1)->prepare(batch_).total() / 2);
}

TEST_F(MicroBatches, AModelThatMixesSamplesTakesTheWholeBatch) { expect_whole_batch_update(mixing); }

TEST_F(MicroBatches, SteadyStepsAllocateNoTensorAndRepeatBitForBit) {
  Arrays results;
  for (int run = 0; run < 2; ++run) {
    const auto step = step_for(per_sample, 1);
    size_t allocations = 0;
    for (int i = 0; i < 3; ++i) {
      allocations = allocation_count();
      step->accumulate(batch_);
      step->update(0.1);
    }
    EXPECT_EQ(allocation_count(), allocations);
    results.push_back(step->state().slots[0][0]);
  }
  EXPECT_TRUE(results[0].identical(results[1]));
}

TEST_F(MicroBatches, ALossThatIsNotFiniteLeavesTheWeights) {
  batch_.targets[0].data<float>()[5] = NAN;
  const auto step = step_for(per_sample, 2);
  step->accumulate(batch_);
  EXPECT_TRUE(std::isnan(step->update(1)[0]));
  EXPECT_TRUE(step->state().slots[0][0].identical(weights_[0]));
}

}  // namespace
}  // namespace burnish::testing
