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

#ifdef __aarch64__
constexpr int64_t kBuiltTargets[] = {HWY_NEON_WITHOUT_AES};
#else
constexpr int64_t kBuiltTargets[] = {HWY_SSE2, HWY_AVX2, HWY_AVX3};
#endif

#define ON_EACH_INSTRUCTION_SET(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::burnish::testing::kBuiltTargets), \
                           [](const auto& test) { return hwy::TargetName(test.param); })

}  // namespace burnish::testing
