#include "api/matchers.h"
#include "support/gpu.h"

namespace burnish {
namespace {

// The first is a behaviour of BNN's test suite, under its name.
TEST(CudaCore, TensorGPU) {
  if (const auto why = testing::why_no_gpu()) GTEST_SKIP() << *why;
  EXPECT_EQ(Tensor().to("cuda").rank(), 0);
  const Tensor host = Tensor::full({3, 3, 3}, 0);
  const Tensor zeros = host.to("cuda");
  const Tensor changed = zeros.with({1, 2, 0}, 3);
  EXPECT_EQ(zeros.shape(), host.shape());
  EXPECT_EQ(host.device(), "cpu");
  EXPECT_EQ(changed.device(), "cuda:0");
  std::vector<double> expected(27);
  expected[15] = 3;
  EXPECT_TRUE(holds(changed, {3, 3, 3}, expected));
  EXPECT_EQ(changed.at({1, -1, 0}), 3);
  EXPECT_EQ(changed.reshape({27}).device(), "cuda:0");
  EXPECT_EQ(changed.to("cpu").device(), "cpu");
  EXPECT_TRUE(holds(zeros, {3, 3, 3}, {0}));
}

TEST(CudaCore, ResultsStayWhereTheirOperandsAre) {
  if (const auto why = testing::why_no_gpu()) GTEST_SKIP() << *why;
  const Tensor host = Tensor::of<float>({2}, {1, 2});
  const Tensor x = host.to("cuda");
  const Tensor slope = grad([](const Tensor& y) { return sum(y.to("cuda") * y); })(x);
  EXPECT_TRUE(holds(slope, {2}, {2, 4}));
  EXPECT_EQ(slope.device(), "cuda:0");
  const auto scaled = [&](const Tensors& y) { return Tensors{y[0] * x}; };
  for (const Tensor& argument : {host, x}) {
    const Tensor result = compile(scaled, {.device = "cuda"})({argument})[0];
    EXPECT_TRUE(holds(result, {2}, {1, 4}));
    EXPECT_EQ(result.device(), argument.device());
  }
  EXPECT_EQ(compile(scaled)({x})[0].device(), "cpu");
}

}  // namespace
}  // namespace burnish
