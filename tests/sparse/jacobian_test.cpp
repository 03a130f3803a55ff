#include "jacobians.h"

namespace burnish::sparse::jacobians {
namespace {

class SparseJacobian : public testing::TestWithParam<Case> {};

TEST_P(SparseJacobian, MatchesFiniteDifferences) { Check(GetParam(), {}).expect_finite_differences(); }

INSTANTIATE_TEST_SUITE_P(, SparseJacobian, testing::ValuesIn(all_cases()), testing::PrintToStringParamName());

}  // namespace
}  // namespace burnish::sparse::jacobians
