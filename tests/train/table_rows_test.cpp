#include "burnish/error.h"
#include "support/compiled.h"
#include "train/step/step.h"

namespace burnish::testing {
namespace {

using namespace ir;

constexpr int64_t kTableRows = 1500, kTableWidth = 21;

// Looking the table up in another shape hides that it is one, and so it gets the dense update.
std::unique_ptr<train::Step> table_step(const Arrays& weights, const train::Optimizer& optimizer, bool is_hidden,
                                        const runtime::Target& target) {
  const auto predict = [is_hidden](const Values& w, const Values& x, Reader&) -> Values {
    const Value rows = gather(is_hidden ? expand_dims(w[0], 2) : w[0], x[0], 0);
    return {matmul(ir::tanh(reshape(rows, {x[0].dim(0), -1})), w[1])};
  };
  const auto loss = [](const Values& y, const Values& targets) -> Values {
    return {sum((y[0] - targets[0]) * (y[0] - targets[0])), scalar(static_cast<double>(y[0].size()), DType::Float32)};
  };
  return std::make_unique<train::Step>(train::Objective{predict, loss}, weights, std::vector<train::WeightRule>(2),
                                       optimizer, target);
}

TEST(TableRows, AreUpdatedBitForBitAsADenseMatrix) {
  using Kind = train::Optimizer::Kind;
  for (const train::Optimizer& optimizer : {train::Optimizer{},
                                            {.weight_decay = 0.1, .clip = 0.01, .average_decay = 0.9},
                                            {.kind = Kind::Adam, .weight_decay = 0.1}}) {
    for (const int threads : {1, 2}) {
      Random random(threads);
      const Arrays weights{random.floats({kTableRows, kTableWidth}), random.floats({3 * kTableWidth, 2})};
      weights[0].data<float>()[700 * kTableWidth] = 1e-40F;
      const auto profile = std::make_shared<runtime::Profile>();
      const auto by_rows = table_step(weights, optimizer, false, {.threads = threads, .profile = profile});
      const auto dense = table_step(weights, optimizer, true, {.threads = threads});
      const auto next_batch = [&] {
        return train::Batch{{random.array({DType::Int64, {32, 3}}, -200, 200)}, {random.floats({32, 2})}};
      };
      std::optional<train::StepState> earlier;
      for (int number = 0; number < 12; ++number) {
        const train::Batch first = next_batch(), second = next_batch();
        if (number == 3) second.targets[0].data<float>()[0] = NAN;
        if (number == 5) second.inputs[0].data<int64_t>()[95] = kTableRows;
        for (train::Step* step : {by_rows.get(), dense.get()}) {
          if (number == 9) step->restore(*earlier);
          if (number % 2 == 1) step->accumulate(first);
          if (number != 5) {
            step->take(second, 0.01);
          } else {
            EXPECT_THROW(step->take(second, 0.01), InputError);
            step->discard();
          }
        }
        const train::StepState expected = dense->state(), actual = by_rows->state();
        for (size_t slot = 0; slot < expected.slots.size(); ++slot)
          ASSERT_TRUE(actual.slots[slot][0].identical(expected.slots[slot][0])) << "step " << number << " " << slot;
        if (number != 7) continue;
        // A state in which a row that no batch looks up is moving.
        earlier = expected;
        for (Arrays& slot : earlier->slots) slot = {slot[0].copy(), slot[1].copy()};
        earlier->slots[1][0].data<float>()[800 * kTableWidth] = 1e-9F;
      }
      const auto skips = [](const runtime::KernelTime& time) {
        return time.kernel == "AdamUpdate" && time.implementation == "rows";
      };
      EXPECT_EQ(std::ranges::any_of(profile->kernels(), skips), optimizer.kind == Kind::AdamW);
    }
  }
}

}  // namespace
}  // namespace burnish::testing
