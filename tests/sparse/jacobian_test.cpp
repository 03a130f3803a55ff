#include "jacobians.h"
#include "support/gpu.h"

namespace burnish::sparse::jacobians {
namespace {

class SparseJacobian : public ::testing::TestWithParam<Case> {};

TEST_P(SparseJacobian, MatchesFiniteDifferences) { Check(GetParam(), {}).expect_finite_differences(); }

TEST_P(SparseJacobian, MatchesFiniteDifferencesOnCuda) {
  if (const auto why = testing::why_no_gpu()) GTEST_SKIP() << *why;
  if (!testing::has_real_gpu() && (GetParam().form_a != 'T' || GetParam().form_b != 'N')) {
    GTEST_SKIP() << "there is no GPU, and the simulated one is slow, so it takes one case of each dtype";
  }
  RecordProperty("device", testing::has_real_gpu() ? "a GPU" : "the simulator");
  Check(GetParam(), {.device = "cuda"}).expect_finite_differences();
}

INSTANTIATE_TEST_SUITE_P(, SparseJacobian, ::testing::ValuesIn(all_cases()), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace burnish::sparse::jacobians
