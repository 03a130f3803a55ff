// A make-believe kernel suite. It prints verbose lines only when asked to, as the real libraries do.

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <tuple>

namespace {

void trace(const char* event, const char* kernel, const char* time = "") {
  if (std::getenv("BURNISH_VERBOSE") == nullptr) return;
  std::fprintf(stderr, "burnish_verbose,%s,cpu,%s,onednn,conv1,8x3x32x32%s\n", event, kernel, time);
}

void launch(const char* kernel) {
  trace("start", kernel);
  trace("exec", kernel, ",0.25");
}

void write_out_of_bounds() { std::raise(SIGSEGV); }

TEST(Conv, Forward) { launch("conv_forward"); }

TEST(Conv, Backward) {
  launch("conv_forward");
  launch("conv_backward_data");
  trace("start", "conv_backward_weights");
  write_out_of_bounds();
}

TEST(Pool, Deadlocks) {
  trace("start", "max_pool");
  while (true) pause();
}

TEST(Reorder, AbortsAfterwards) {
  if (std::getenv("ONEDNN_VERBOSE") != nullptr) {
    std::puts("onednn_verbose,v1,primitive,exec,cpu,reorder,jit:uni,undef,src:f32::blocked:ab::f0,,,8x64,0.012");
    std::fflush(stdout);
  }
  std::abort();
}

TEST(Gather, LaunchFails) {
  trace("start", "gather");
  // Without blocking launches, the error surfaces in a later kernel.
  if (std::getenv("CUDA_LAUNCH_BLOCKING") == nullptr) trace("start", "innocent");
  FAIL() << "CUDA error: an illegal memory access was encountered";
}

class Matmul : public testing::TestWithParam<std::tuple<std::string, std::string, int>> {};

TEST_P(Matmul, MatchesReference) {
  const auto& [type, flags, size] = GetParam();
  if (type == "c64" && flags == "adjoint") GTEST_SKIP() << "not on this device";
  if (type == "bf16" && flags != "plain") throw std::runtime_error("no kernel for " + std::to_string(size) + "x64");
  usleep(size * 50);
  launch("matmul");
}

INSTANTIATE_TEST_SUITE_P(Sparse, Matmul,
                         testing::Combine(testing::Values("f32", "f64", "bf16", "c64"),
                                          testing::Values("plain", "transposed", "adjoint"), testing::Values(16, 256)));

}  // namespace
