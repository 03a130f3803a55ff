#pragma once

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include "backend/cpu/instruction_set.h"
#include "support/compiled.h"

namespace burnish::testing {

/// Runs a test once for each instruction set that the kernels are built for.
class OnEachInstructionSet : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    cpu::instruction_set();  // applies BURNISH_MAX_CPU_ISA
    if ((hwy::SupportedTargets() & GetParam()) == 0)
      GTEST_SKIP() << "this processor has no " << hwy::TargetName(GetParam());
    hwy::SetSupportedTargetsForTest(GetParam());
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  Random random_{2026};
};

#define ON_EACH_INSTRUCTION_SET(Suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(HWY_SSE2, HWY_AVX2, HWY_AVX3), \
                           [](const auto& test) { return hwy::TargetName(test.param); })

}  // namespace burnish::testing
