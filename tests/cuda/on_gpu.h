#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "core/environment.h"
#include "support/compiled.h"
#include "support/gpu.h"

namespace burnish::testing {

/// Sets a variable of the environment while it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name), old_(environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { setenv(name_, old_.c_str(), 1); }

 private:
  const char* name_;
  std::string old_;
};

/// For what expect_on_gpu gives: no node fell back to the CPU, and no library declined a call.
inline auto StaysOnTheGpu() {  // NOLINT(readability-identifier-naming): a matcher
  using namespace ::testing;
  return AllOf(Not(IsEmpty()), Each(AllOf(Not(EndsWith("/cpu")), Not(HasSubstr("declined")))));
}

/// Runs on this machine's GPU, or with none on the simulator.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const auto why = why_no_gpu()) GTEST_SKIP() << *why;
    RecordProperty("device", has_real_gpu() ? "a GPU" : "the simulator");
  }

  /// Expects what the reference evaluator gives, from launches one by one and from a recording of them. Integers must
  /// be exact. Gives the kernels that ran, as "kernel/implementation".
  static std::multiset<std::string> expect_on_gpu(const Body& body, const Arrays& inputs, double tolerance = 2e-5,
                                                  const std::string& precision = "fp32") {
    const Arrays expected = by_reference(body, inputs);
    const auto profile = std::make_shared<runtime::Profile>();
    const Arrays traced = compiled(body, {.device = "cuda", .profile = profile, .precision = precision})(inputs);
    const runtime::Function function = compiled(body, {.device = "cuda", .precision = precision});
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

/// For tests that watch the driver's calls, or make them fail.
class SimulatedDevice : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (has_real_gpu()) GTEST_SKIP() << "it needs the simulator, and this machine's GPU is in its place";
    std::filesystem::create_directories(folder_);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::vector<std::string> calls_during(const std::function<void()>& work) const {
    const Setting log("BURNISH_SIMULATOR_LOG", folder_ / "log");
    std::filesystem::remove(folder_ / "log");
    work();
    std::ifstream lines(folder_ / "log");
    return {std::istream_iterator<std::string>(lines), {}};
  }

  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("burnish-gpu-test-" + std::to_string(getpid()));
};

}  // namespace burnish::testing
