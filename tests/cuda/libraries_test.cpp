#include "backend/cuda/fallback.h"
#include "core/errors.h"
#include "cuda/on_gpu.h"
#include "ops/softmax.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::ThrowsMessage;

// Just enough work to be timed.
Values timed_convolution(const Values& x) { return {convolution(x[0], x[1], Window::of({3, 3}))}; }
Arrays timed_operands(Random& random) { return {random.floats({3, 20, 18, 40}), random.floats({3, 3, 40, 33})}; }

// The smoke test: one small case for each library.
class GpuSmoke : public OnGpu {};

TEST_F(GpuSmoke, Nvrtc) {
  const Body body = [](const Values& x) { return Values{softmax(x[0] * 2, -1), sum(x[0], {0})}; };
  EXPECT_THAT(expect_on_gpu(body, {random_.floats({9, 100})}), StaysOnTheGpu());
}

TEST_F(GpuSmoke, CublasLt) {
  const Body body = with_gradients([](const Values& x) { return Values{matmul(matmul(x[0], x[1]) + x[2], x[1])}; });
  const Arrays inputs{random_.floats({24, 32}), random_.floats({32, 32}), random_.floats({32})};
  EXPECT_THAT(expect_on_gpu(body, inputs), AllOf(StaysOnTheGpu(), Contains("MatMul/cublasLt")));
  EXPECT_THAT(expect_on_gpu(body, inputs, 2e-2, "bf16"), AllOf(StaysOnTheGpu(), Contains("MatMul/cublasLt")));
}

TEST_F(GpuSmoke, CudnnConvolutions) {
  const Body body = with_gradients(timed_convolution);
  const Arrays inputs{random_.floats({2, 8, 8, 8}), random_.floats({3, 3, 8, 16})};
  EXPECT_THAT(expect_on_gpu(body, inputs), AllOf(StaysOnTheGpu(), Contains(HasSubstr("cudnn")).Times(3)));
  EXPECT_THAT(expect_on_gpu(body, inputs, 2e-2, "bf16"), AllOf(StaysOnTheGpu(), Contains(HasSubstr("cudnn")).Times(3)));
}

TEST_F(GpuSmoke, CudnnTimedConvolution) {
  const Arrays inputs = timed_operands(random_);
  EXPECT_TRUE(is_close(compiled(timed_convolution, {"cuda"})(inputs)[0], compiled(timed_convolution)(inputs)[0], 1e-4));
}

TEST_F(GpuSmoke, CudnnAttention) {
  const Body body = with_gradients(
      [](const Values& x) { return Values{matmul(softmax(matmul(x[0], matrix_transpose(x[1])), -1), x[2])}; });
  const Shape shape{1, 2, 32, 32};
  EXPECT_THAT(expect_on_gpu(body, {random_.floats(shape), random_.floats(shape), random_.floats(shape)}, 2e-2, "bf16"),
              IsSupersetOf({"Attention/cudnn", "AttentionBackward/cudnn"}));
}

class SimulatedLibraries : public SimulatedDevice {
 protected:
  std::set<std::string> kernels_of(const Body& body, const Arrays& inputs, Arrays& results) const {
    const auto profile = std::make_shared<runtime::Profile>();
    results = compiled(body, {.device = "cuda", .profile = profile})(inputs);
    std::set<std::string> kernels;
    for (const auto& time : profile->kernels()) kernels.insert(time.kernel + "/" + time.implementation);
    return kernels;
  }
};

TEST_F(SimulatedLibraries, TheFasterLayoutIsTakenAndKept) {
  const Arrays inputs = timed_operands(random_);
  const Body body = with_gradients(timed_convolution);
  Arrays results;
  const Setting cache("BURNISH_CACHE_DIR", folder_ / "first");
  EXPECT_THAT(kernels_of(timed_convolution, inputs, results), Contains("Convolution/cudnn"));

  const Setting slow("BURNISH_SIMULATOR_SLOW", "channels-last");
  const auto is_kept = [&] {
    EXPECT_THAT(kernels_of(timed_convolution, inputs, results), Contains("Convolution/cudnn"));
  };
  EXPECT_THAT(calls_during(is_kept), Not(Contains("measure")));

  const Setting empty_cache("BURNISH_CACHE_DIR", folder_ / "second");
  const auto is_timed = [&] {
    EXPECT_THAT(kernels_of(body, inputs, results), Contains(HasSubstr("cudnn_channels_first")).Times(3));
  };
  EXPECT_THAT(calls_during(is_timed), Contains("measure"));
  const Arrays expected = compiled(body)(inputs);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(is_close(results[i], expected[i], 1e-4)) << i;
}

TEST_F(SimulatedLibraries, WhatALibraryDeclinesIsGeneratedAndReported) {
  const Setting failure("BURNISH_SIMULATOR_FAIL", "algorithms");
  const Body body = with_gradients([](const Values& x) {
    const OriginScope scope("node 'layer'");
    return Values{matmul(convolution(x[0], x[1], Window::of({2}), 2), x[2]) + x[3]};
  });
  // Larger than the other tests' declined products, since only a process's largest is reported.
  const Arrays inputs{random_.floats({2, 5, 4}), random_.floats({2, 2, 6}), random_.floats({6, 300}),
                      random_.floats({300})};
  for (const auto& [precision, tolerance] : {std::pair("fp32", 2e-5), {"bf16", 2e-2}}) {
    EXPECT_THAT(expect_on_gpu(body, inputs, tolerance, precision),
                AllOf(Not(StaysOnTheGpu()), IsSupersetOf({"MatMul/declined_by_cublasLt+matmul",
                                                          "ConvolutionToWeights/declined_by_cudnn+convolution"})));
  }
  EXPECT_THAT(cuda::declined_calls(),
              AllOf(Contains(AllOf(HasSubstr("cublasLt declined MatMul for node 'layer'"), HasSubstr("NOT_SUPPORTED"))),
                    Contains(AllOf(HasSubstr("cudnn declined Convolution"), HasSubstr("no deterministic algorithm")))));

  const Setting cache("BURNISH_CACHE_DIR", folder_);
  EXPECT_THAT([&] { compiled(timed_convolution, {"cuda"})(timed_operands(random_)); },
              ThrowsMessage<Error>(AllOf(HasSubstr("cudnn declined Convolution"), HasSubstr("BURNISH_CUDA_STRICT"))));
}

}  // namespace
}  // namespace burnish::testing
