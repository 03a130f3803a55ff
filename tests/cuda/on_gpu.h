#pragma once

#include <gmock/gmock.h>

#include "support/compiled.h"
#include "support/gpu.h"

namespace burnish::testing {

/// Runs on this machine's GPU, or with none on the simulator.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const auto why = why_no_gpu()) GTEST_SKIP() << *why;
    RecordProperty("device", has_real_gpu() ? "a GPU" : "the simulator");
  }

  /// Expects what the reference evaluator gives, from launches one by one and from a recording of them. Integers must
  /// be exact. Gives the kernels that ran, as "kernel/implementation".
  static std::multiset<std::string> expect_on_gpu(const Body& body, const Arrays& inputs, double tolerance = 2e-5) {
    const Arrays expected = by_reference(body, inputs);
    const auto profile = std::make_shared<runtime::Profile>();
    const Arrays traced = compiled(body, {.device = "cuda", .profile = profile})(inputs);
    const runtime::Function function = compiled(body, {"cuda"});
    function(inputs);
    const Arrays replayed = function(inputs);
    EXPECT_EQ(traced.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(is_close(traced[i], expected[i], tolerance)) << "output " << i;
      EXPECT_TRUE(is_inexact(expected[i].dtype()) || traced[i].identical(expected[i])) << "output " << i;
      EXPECT_TRUE(replayed[i].identical(traced[i])) << "output " << i << " differs from run to run";
    }
    std::multiset<std::string> kernels;
    for (const auto& time : profile->kernels()) {
      for (int64_t call = 0; call < time.calls; ++call) kernels.insert(time.kernel + "/" + time.implementation);
    }
    return kernels;
  }

  Random random_{7};
};

}  // namespace burnish::testing
