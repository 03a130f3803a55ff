#include <gmock/gmock.h>

#include <random>

#include "backend/threads.h"
#include "core/errors.h"
#include "distributed/thread_group.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "train/step/gradient_exchange.h"

namespace burnish::train {
namespace {

using distributed::Group;
using distributed::run_on_threads;

// Small whole numbers, so that sums are exact in any order.
double element(int replica, int lane, size_t weight, int64_t index, int round) {
  return static_cast<double>((replica * 7 + lane * 3 + weight * 5 + index + round) % 23);
}

void fill(const Array& array, int replica, int lane, size_t weight, int round) {
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, element(replica, lane, weight, i, round));
}

TEST(GradientExchange, SumsOverLanesAndReplicasWhateverTheSizesAndTheTiming) {
  constexpr int kLanes = 2;
  for (int seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    const int replicas = 2 + seed % 3;
    Types types{{DType::Float32, {0}}, {DType::Float32, {seed == 0 ? 1'300'000 : 1}}};  // that one fills two buckets
    for (int i = 0; i < 5; ++i)
      types.push_back({random() % 3 == 0 ? DType::Float64 : DType::Float32, {static_cast<int64_t>(random() % 3000)}});
    std::vector<size_t> order{0, 1, 2, 3, 4, 5, 6};
    std::ranges::shuffle(order, random);
    const auto filled_in = [&](int replica, int round) { return (seed + replica + round) % (kLanes + 1); };

    run_on_threads(replicas, [&](Group& group) {
      GradientExchange exchange(group, types, order, kLanes, nullptr);
      for (int round = 0; round < 2; ++round) {
        const int filled = filled_in(group.rank(), round);
        exchange.expect(filled, filled);
        backend::parallel(kLanes, [&](int lane) {
          for (const size_t weight : lane < filled ? order : std::vector<size_t>()) {
            fill(exchange.gradients(lane)[weight], group.rank(), lane, weight, round);
            if (types[weight].size() > 0) exchange.mark_final(lane, weight);
          }
        });
        exchange.finish(filled, kLanes);
        for (size_t weight = 0; weight < types.size(); ++weight) {
          const Array& sums = exchange.gradients(0)[weight];
          for (int64_t i = sums.size() - 1; i >= 0; i -= 1 + sums.size() / 4000) {
            double expected = 0;
            for (int replica = 0; replica < replicas; ++replica) {
              for (int lane = 0; lane < filled_in(replica, round); ++lane)
                expected += element(replica, lane, weight, i, round);
            }
            ASSERT_EQ(sums.get<double>(i), expected) << "seed " << seed << ", weight " << weight << ", element " << i;
          }
        }
      }
    });
  }
}

TEST(GradientExchange, AFullBucketIsSummedBeforeTheBackwardPassEnds) {
  const Types types(2, {DType::Float32, {300'000}});
  run_on_threads(2, [&](Group& group) {
    GradientExchange exchange(group, types, {1, 0}, 1, nullptr);
    const Arrays& gradients = exchange.gradients(0);
    exchange.expect(1, 1);
    gradients[1].set(0, 1.0);
    if (!group.is_first()) exchange.mark_final(0, 1);
    barrier(group);
    if (group.is_first()) exchange.mark_final(0, 1);
    barrier(group);
    EXPECT_EQ(gradients[1].get<double>(0), 2);  // in the first replica's share
    exchange.mark_final(0, 0);
    exchange.finish(1, 1);
  });
}

TEST(GradientExchange, TheLastLayersComeFirstWhateverTheirPlaceInTheFile) {
  using namespace ir;
  const Values weights = parameters(Types(4, {DType::Float32, {2, 2}}));
  const Values x = parameters({{DType::Float32, {2, 2}}});
  const Value hidden = ir::tanh(matmul(x[0], matrix_transpose(weights[2])));
  const Value y = weights[0] + matmul(hidden, weights[3]) * weights[2];
  EXPECT_THAT(backward_order({y}, weights, x), ::testing::ElementsAre(0, 3, 2, 1));
}

TEST(ThreadGroup, AReplicaThatFailsEndsTheOthersWaitingForItsGradients) {
  const auto body = [](Group& group) {
    const auto sums = group.make_sums({{0, 64}});
    if (group.rank() == 2) fail("its own fault");
    sums->finish();
  };
  EXPECT_THAT([&] { run_on_threads(3, body); }, ::testing::ThrowsMessage<Error>(::testing::StrEq("its own fault")));
}

}  // namespace
}  // namespace burnish::train
