#include <gtest/gtest.h>

#include "results/causes.h"
#include "results/transcript.h"

namespace assay {
namespace {

Case case_with(Status status, const std::string& output) {
  Case test;
  test.status = status;
  Transcript transcript;
  transcript.add_text(output);
  transcript.move_into(test);
  return test;
}

class OneDnnVersion : public testing::TestWithParam<const char*> {};

TEST_P(OneDnnVersion, GivesTheKernelThatFinishedLast) {
  const std::string line =
      std::string(GetParam()) + "convolution,jit:avx2,forward_training,src_f32,,alg:direct,mb8,1.5\n";
  const Case test = case_with(Status::Crashed, line + line);
  EXPECT_EQ(test.diagnosis().kernel, "convolution");
  EXPECT_EQ(test.diagnosis().kernel_state, "last finished");
  ASSERT_EQ(test.kernels.size(), 1U);
  EXPECT_EQ(test.kernels[0].implementation, "jit:avx2");
  EXPECT_EQ(test.kernels[0].problem, "mb8");
  EXPECT_EQ(test.kernels[0].calls, 2);
  EXPECT_EQ(test.kernels[0].milliseconds, 3);
}

INSTANTIATE_TEST_SUITE_P(All, OneDnnVersion,
                         testing::Values("mkldnn_verbose,exec,", "mkldnn_verbose,exec,cpu,",
                                         "dnnl_verbose,1700000000000.125,exec,cpu,", "onednn_verbose,exec,gpu:0,",
                                         "onednn_verbose,primitive,exec,cpu,",
                                         "onednn_verbose,v1,1700000000000.125,primitive,exec,cpu,"));

TEST(KernelTrace, IgnoresMessagesAndGraphLines) {
  const Case test = case_with(Status::Crashed,
                              "onednn_verbose,v1,info,cpu,isa:Intel AVX2\n"
                              "onednn_verbose,v1,primitive,create:dispatch,convolution,cpu,unsupported isa,a.cpp:1\n"
                              "onednn_verbose,v1,primitive,exec:check,primitive,bad argument,a.cpp:2\n"
                              "onednn_verbose,v1,graph,exec,cpu,100002,conv_post_ops,0.5\n");
  EXPECT_EQ(test.diagnosis().kernel, "");
  EXPECT_TRUE(test.kernels.empty());
}

TEST(KernelTrace, AKernelThatWasOnlyCreatedIsASuspect) {
  const Case test =
      case_with(Status::Crashed, "onednn_verbose,create:cache_miss,cpu,matmul,brg,undef,,,,4x4:4x4,0.1\n");
  EXPECT_EQ(test.diagnosis().kernel, "matmul");
  EXPECT_EQ(test.diagnosis().kernel_state, "last created");
}

TEST(KernelTrace, FindsTheRunningKernelAmongThreads) {
  const Case test = case_with(Status::Crashed,
                              "burnish_verbose,start,cpu:0,conv,onednn,a,8x3\n"
                              "burnish_verbose,start,cpu:1,relu,hwy,b,8x3\n"
                              "burnish_verbose,exec,cpu:1,relu,hwy,b,8x3,0.1\n");
  EXPECT_EQ(test.diagnosis().kernel, "conv");
  EXPECT_EQ(test.diagnosis().kernel_state, "running");
}

TEST(KernelTrace, BlamesNoKernelForAWrongValue) {
  const Case test = case_with(Status::Failed, "burnish_verbose,exec,cpu,relu,hwy,b,8,0.1\na.cc:3: Failure\nToo big\n");
  EXPECT_EQ(test.diagnosis().kernel, "");
  EXPECT_EQ(test.diagnosis().message, "Too big");
}

TEST(KernelTrace, SeesLinesThatTheOutputLeavesOut) {
  const std::string filler(3 * Transcript::kept_at_each_end, '\n');
  const Case test = case_with(Status::Crashed, filler + "burnish_verbose,start,cpu,conv,onednn,a,8\n" + filler);
  EXPECT_EQ(test.output->find("conv"), std::string::npos);
  EXPECT_EQ(test.diagnosis().kernel, "conv");
}

TEST(Causes, IgnoreShapesAndAddressesButNotTypes) {
  const auto cause = [](const std::string& message) { return cause_of(case_with(Status::Failed, message)); };
  EXPECT_EQ(cause("no f32 kernel for 8x3x32 at 0x7ffe10"), cause("no f32 kernel for 16x4 at 0x55aa"));
  EXPECT_NE(cause("no f32 kernel"), cause("no f16 kernel"));
}

}  // namespace
}  // namespace assay
