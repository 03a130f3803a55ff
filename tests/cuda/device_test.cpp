#include <fstream>
#include <numeric>
#include <thread>

#include "autodiff/scan.h"
#include "backend/cuda/disk_cache.h"
#include "backend/cuda/fallback.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/kernels.h"
#include "core/device.h"
#include "core/errors.h"
#include "cuda/on_gpu.h"
#include "ops/softmax.h"
#include "runtime/devices.h"
#include "runtime/transfer.h"

namespace burnish::testing {
namespace {

using namespace ir;
using runtime::to_device;
using runtime::to_host;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Array floats(const std::vector<float>& values) { return Array::of({std::ssize(values)}, values); }
const Device* gpu(const std::string& name = "cuda") { return runtime::device_of({name}); }

class GpuDevice : public OnGpu {};

TEST_F(GpuDevice, CopiesOfAnySizeComeBack) {
  // The last goes round the ring of pinned buffers more than once.
  for (const int64_t count : {0, 1, 40000, 300001, 9000000}) {
    const Array array = Array::uninitialized({DType::Int32, {count}});
    std::iota(array.data<int32_t>(), array.data<int32_t>() + count, 7);
    const Array there = to_device(array, gpu());
    EXPECT_THAT([&] { there.data(); }, ThrowsMessage<Error>(HasSubstr("is on cuda:0")));
    EXPECT_TRUE(to_host(there).identical(array)) << count;
  }
}

TEST_F(GpuDevice, AnUploadWaitsForTheWorkThatReadsItsPlace) {
  const auto twice = compiled([](const Values& x) { return Values{x[0] * 2}; }, {"cuda"});
  const Array first = random_.floats({50000});
  const Array second = random_.floats({50000});
  const Array there = to_device(first, gpu());
  Arrays outputs;
  twice.run({there}, outputs, runtime::Results::OnDevice);
  runtime::transfer(there, second);
  EXPECT_TRUE(to_host(outputs[0]).identical(twice({first})[0]));
  EXPECT_TRUE(to_host(there).identical(second));
}

TEST_F(GpuDevice, InputsAreOverwrittenWhereverTheyAre) {
  const auto swap = compiled([](const Values& x) -> Values { return {x[1] + 1, x[0] * 2, reverse(x[2], 0) + x[2]}; },
                             {"cuda"}, {0, 1, 2});
  // On the device, on the host, and on the device but not aligned.
  const Arrays state{to_device(floats({1, 2}), gpu()), floats({10, 20}),
                     to_device(floats({0, 1, 5}), gpu()).rows(1, 2)};
  for (int round = 0; round < 3; ++round) swap(state);
  EXPECT_THAT(to_host(state[0]).to_vector<double>(), ElementsAre(23, 43));
  EXPECT_THAT(state[1].to_vector<double>(), ElementsAre(6, 10));
  EXPECT_THAT(to_host(state[2]).to_vector<double>(), ElementsAre(24, 24));
}

TEST_F(GpuDevice, GuardsReadTheDevice) {
  const runtime::Function function(
      [&](const Values& x, Reader& reader) -> Values {
        const bool is_positive = reader.read(greater(sum(x[0]), 0)).get<int64_t>(0) != 0;
        return {slice(is_positive ? x[0] : -x[0], 0, 0, reader.read(x[1]).get<int64_t>(0))};
      },
      {"cuda"});
  const auto call = [&](const std::vector<float>& x, double count) {
    return function({floats(x), to_device(Array::scalar(count, DType::Int64), gpu())})[0].to_vector<double>();
  };
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT(call({1, 2, 3}, 2), ElementsAre(1, 2));
    EXPECT_THAT(call({-4, -5, 0}, 2), ElementsAre(4, 5));
    EXPECT_THAT(call({1, 2, 3}, 1), ElementsAre(1));
  }
}

TEST_F(GpuDevice, ABadIndexIsRejectedWithItsNode) {
  for (const bool scatters : {false, true}) {
    const auto function = compiled(
        [&](const Values& x) {
          const OriginScope scope("node 'lookup'");
          return Values{scatters ? scatter(Fn::Add, x[0], x[1], 0, 3) : gather(x[0], x[1], 0)};
        },
        {"cuda"});
    const auto call = [&](int64_t index) {
      return function({floats({1, 2, 3}), Array::of<int64_t>({3}, {0, index, 2})})[0];
    };
    for (int round = 0; round < 2; ++round) {
      EXPECT_THAT([&] { call(-4); }, ThrowsMessage<InputError>(
                                         HasSubstr("node 'lookup': index -4 is out of range for an axis of length 3")));
      EXPECT_THAT(call(-2).to_vector<double>(), ElementsAre(1, 2, 3));
    }
  }
}

TEST_F(GpuDevice, ThreadsShareAFunction) {
  const auto function = compiled([](const Values& x) { return Values{sum(x[0] * x[0])}; }, {"cuda"});
  std::vector<std::jthread> threads;
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    threads.emplace_back([&, value] {
      for (int round = 0; round < 20; ++round)
        EXPECT_EQ(function({floats({value, value})})[0].get<double>(0), 2 * value * value);
    });
  }
}

TEST_F(GpuDevice, RareDtypesRunOnTheCpuAndAreNamed) {
  const Body body = [](const Values& x) { return Values{exp(map(Fn::Real, {x[0] * reverse(x[0], 0)}))}; };
  EXPECT_THAT(expect_on_gpu(body, {random_.array({DType::Complex64, {5}})}),
              ElementsAre("Map/map", "Mul/cpu", "Real/cpu"));
  EXPECT_THAT(expect_on_gpu(body, {random_.array({DType::Complex64, {5}})}), ::testing::Not(StaysOnTheGpu()));
  EXPECT_THAT(cuda::fallbacks(), Contains("Mul on complex64"));
}

TEST_F(GpuDevice, AFallbackThatIsNotListedFailsTheTests) {
  struct Novel final : Op {
    std::string_view name() const override { return "Novel"; }
    Types infer(const Types& inputs) const override { return inputs; }
    void evaluate(const Arrays& inputs, const Arrays& outputs) const override { outputs[0].assign(inputs[0]); }
  };
  const auto run = [] {
    return compiled([](const Values& x) { return Values{make<Novel>(x)}; }, {"cuda"})({floats({4})})[0];
  };
  EXPECT_THAT(run, ThrowsMessage<Error>(HasSubstr("Novel on float32 has no CUDA kernel")));
  const Setting lenient("BURNISH_CUDA_STRICT", "0");
  EXPECT_THAT(run().to_vector<double>(), ElementsAre(4));
  EXPECT_THAT(cuda::fallbacks(), Contains("Novel on float32"));
}

// As a composite for attention or a loss might be, with a loop and another composite inside it.
struct NovelComposite final : Op {
  std::string_view name() const override { return "NovelComposite"; }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  Values decompose(const Values& x) const override {
    const Value weights = softmax(matmul(x[0], matrix_transpose(x[0])), -1);
    const auto step = [&](const Values& carries, const Values& rows) -> Values {
      return {log_sum_exp(stack({carries[0], rows[0]}, 0), {0})};
    };
    const Value folded = scan({zeros({x[0].dtype(), {x[0].dim(1)}})}, {x[0]}, x[0].dim(0), false, step)[0];
    return {matmul(weights, x[0]) + folded + sum(gather(x[0], x[1], 0), {0})};
  }
};

TEST_F(GpuDevice, ANewCompositeRunsThroughItsDecomposition) {
  const Body body = with_gradients([](const Values& x) { return Values{make<NovelComposite>(x)}; });
  const Body forward = [](const Values& x) { return Values{make<NovelComposite>(x)}; };
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
    const Arrays inputs{random_.array({dtype, {5, 4}}), Array::of<int64_t>({3}, {4, 0, 4})};
    EXPECT_THAT(expect_on_gpu(forward, inputs, is_half(dtype) ? 2e-2 : 2e-5), StaysOnTheGpu()) << name_of(dtype);
    if (!is_half(dtype)) {
      EXPECT_THAT(expect_on_gpu(body, inputs, 2e-2, "bf16"), StaysOnTheGpu());
    }
  }
}

TEST_F(GpuDevice, ChecksEachKernelAgainstTheReference) {
  const Body body =
      with_gradients([](const Values& x) { return Values{ir::tanh(convolution(x[0], x[1], Window::of({2})))}; });
  const Arrays inputs{random_.floats({2, 6, 4}), random_.floats({2, 4, 2})};
  EXPECT_TRUE(is_close(compiled(body, {.device = "cuda", .check_kernels = true})(inputs)[2],
                       by_reference(body, inputs)[2], 1e-5));
}

TEST_F(GpuDevice, SaysWhenMemoryRunsOut) {
  EXPECT_THAT([] { runtime::uninitialized_on(gpu(), {DType::Float32, {int64_t{1} << 38}}); },
              ThrowsMessage<Error>(HasSubstr("out of memory on cuda:0")));
  EXPECT_THAT(to_host(to_device(floats({1}), gpu())).to_vector<double>(), ElementsAre(1));
}

TEST_F(GpuDevice, SumsOverSeveralGpus) {
  if (runtime::gpu_count() < 2) GTEST_SKIP() << "it needs two GPUs";
  const Array doubles = floats({5}).converted(DType::Float64);
  const std::vector<Arrays> replicas{{to_device(floats({1, 2}), gpu("cuda:1")), to_device(doubles, gpu("cuda:1"))},
                                     {to_device(floats({10, 20}), gpu("cuda:0")), to_device(doubles, gpu("cuda:0"))}};
  runtime::all_reduce(replicas);
  for (const Arrays& replica : replicas) {
    EXPECT_THAT(to_host(to_device(replica[0], gpu())).to_vector<double>(), ElementsAre(11, 22));
    EXPECT_THAT(to_host(replica[1]).to_vector<double>(), ElementsAre(10));
  }
}

TEST_F(SimulatedDevice, ASteadyCallIsOneGraphLaunchAndOneWait) {
  const Body step = [](const Values& x) -> Values {
    const Value loss = sum(relu(matmul(x[1], x[0])));
    return {x[0] - x[2] * gradients(loss, {x[0]})[0], loss, mean(x[1], {0, 1})};
  };
  const auto function = compiled(step, {"cuda"}, {0});
  const Arrays inputs{to_device(random_.floats({6, 5}), gpu()), random_.floats({4, 6}),
                      Array::scalar(0.01, DType::Float32)};
  Arrays outputs;
  for (int round = 0; round < 2; ++round) function.run(inputs, outputs);
  EXPECT_THAT(calls_during([&] { function.run(inputs, outputs); }), ElementsAre("upload", "graph", "download", "wait"));
}

// Otherwise a run on 64 lanes would show nothing.
TEST_F(SimulatedDevice, AShuffleSpansTheWholeWarp) {
  const cuda::Gpu& device = cuda::Gpu::numbered(0);
  const Array lanes = runtime::uninitialized_on(&device, {DType::Float32, {64}});
  const Setting sources("BURNISH_SIMULATOR_SOURCES", "/dev/null");
  cuda::Code code("shuffle");
  code.writes("y", "float", cuda::output(0));
  cuda::Program program(device, cuda::Precision::Float32, {std::make_shared<backend::Copy>()});
  program.add(code.for_blocks(1, 64, R"(
#ifdef __HIPCC_RTC__
  y[threadIdx.x] = __shfl_xor((float)threadIdx.x, 63);
#else
  y[threadIdx.x] = __shfl_xor_sync(~0u, (float)threadIdx.x, 31);
#endif)"));
  void* address = lanes.storage().get();
  program.launch({nullptr, &address, nullptr});
  EXPECT_EQ(to_host(lanes).get<double>(0), environment("BURNISH_SIMULATOR_LANES") == "64" ? 63 : 31);
}

TEST_F(SimulatedDevice, TheCacheReadsItsFirstFormatAndIgnoresDamage) {
  const Setting cache("BURNISH_CACHE_DIR", folder_);
  std::filesystem::create_directory(folder_ / "cuda-v1");
  std::ofstream(folder_ / "cuda-v1/whole") << "85944171f73967e8foobar";
  std::ofstream(folder_ / "cuda-v1/cut") << "85944171f73967e8foob";
  EXPECT_EQ(cuda::recall("whole"), "foobar");
  EXPECT_EQ(cuda::recall("cut"), std::nullopt);
  EXPECT_EQ(cuda::recall("absent"), std::nullopt);
  cuda::remember({"cut", "whole"}, "new");
  EXPECT_EQ(cuda::recall("whole"), "new");
}

}  // namespace
}  // namespace burnish::testing
