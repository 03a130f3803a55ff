#include "support/random_graph.h"

namespace burnish::testing {
namespace {

class RandomGraphs : public ::testing::TestWithParam<int> {};

TEST_P(RandomGraphs, CompiledAgreeWithTheReference) {
  for (int seed = GetParam() * 40; seed < (GetParam() + 1) * 40; ++seed) {
    expect_random_graph_as_reference(seed, {.threads = seed % 3 + 1});
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, ::testing::Range(0, 15));

}  // namespace
}  // namespace burnish::testing
