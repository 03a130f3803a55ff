#include "autodiff/scan.h"
#include "cuda/on_gpu.h"
#include "graph/random.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "support/windows.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

class GpuKernels : public OnGpu {
 protected:
  Array indices(const Shape& shape, double length) { return random_.array({DType::Int64, shape}, -length, length); }

  // All three directions, with what may become their epilogues.
  std::multiset<std::string> check_convolution(const Shape& x, int64_t out, const Window& window, int64_t groups,
                                               DType dtype = DType::Float32) {
    Shape w = window.size;
    w.insert(w.end(), {x.back() / groups, out});
    SCOPED_TRACE(to_string(x) + to_string(w) + window.text());
    const Body layer = [&](const Values& v) -> Values {
      return {clamp(convolution(relu(v[0]), v[1], window, groups) + v[2], -6, 6)};
    };
    return expect_on_gpu(with_gradients(layer),
                         {random_.array({dtype, x}), random_.array({dtype, w}), random_.array({dtype, {out}})});
  }

  Window any_window(int64_t rank, Shape& x) {
    Window window;
    for (int64_t axis = 0; axis < rank; ++axis) {
      add_random_axis(window, random_, 3);
      x.push_back(window.extent(axis) + random_.between(0, rank == 3 ? 1 : 6));
    }
    return window;
  }
};

TEST_F(GpuKernels, ReductionsOfEveryShape) {
  const Body body = [](const Values& x) -> Values { return {sum(x[0], {1}), reduce(Fn::Max, x[0], {1})}; };
  for (const Shape& shape : std::vector<Shape>{{1, 2, 1},
                                               {700, 3, 1},
                                               {3, 1030, 1},
                                               {1, 70001, 1},
                                               {2, 5, 3},
                                               {1, 3000, 5},
                                               {3, 2100, 9},
                                               {1, 9, 700},
                                               {1, 4100, 260},
                                               {2, 0, 3}}) {
    SCOPED_TRACE(to_string(shape));
    expect_on_gpu(body, {random_.array({DType::Float32, shape}, 0, 1)});
  }
}

TEST_F(GpuKernels, ReductionsOfOtherDtypesAndWithNaN) {
  const Array with_nan = random_.floats({3, 500});
  with_nan.set(777, double{NAN});
  const Body body = [](const Values& x) -> Values {
    return {reduce(Fn::Min, x[0], {1}), sum(x[1], {0}), reduce(Fn::Max, x[1], {0}), reduce(Fn::Mul, x[2], {0, 2}),
            reduce(Fn::Min, x[3], {1})};
  };
  expect_on_gpu(body,
                {with_nan, random_.array({DType::Int8, {20000}}, -128, -1), random_.array({DType::Float64, {2, 3, 4}}),
                 random_.array({DType::Int8, {40, 2}}, 0, 3).converted(DType::Bool)});
}

TEST_F(GpuKernels, SoftmaxAndLayerNormOverShortAndLongRows) {
  const Body body = with_gradients([](const Values& x) -> Values {
    return {softmax(x[0] * 30, -1) + log_softmax(x[0], -1) + layer_norm(x[0] + 3, x[1], x[2], 1e-5).y};
  });
  for (const Shape& shape : std::vector<Shape>{{19, 5}, {1600, 33}, {2, 1025}}) {
    EXPECT_THAT(expect_on_gpu(body, {random_.floats(shape), random_.floats({shape[1]}), random_.floats({shape[1]})}),
                IsSupersetOf({"Softmax/softmax", "LogSoftmaxBackward/softmax_backward", "LayerNorm/layer_norm",
                              "LayerNormBackward/layer_norm_backward+reduce"}));
  }
}

TEST_F(GpuKernels, GathersAndTheirGradients) {
  const Body body = with_gradients([](const Values& x) -> Values { return {gather(x[0], x[1], 1)}; });
  EXPECT_THAT(expect_on_gpu(body, {random_.floats({2, 9, 3}), indices({4, 5}, 9)}), Contains("Scatter/scatter"));
  // One tile of the sort, and several.
  for (const int64_t count : {600, 5000}) {
    EXPECT_THAT(expect_on_gpu(body, {random_.floats({2, 300, 8}), indices({count}, 300)}),
                Contains("Scatter/sort+scatter"));
  }
}

TEST_F(GpuKernels, ScattersFoldAndAccumulate) {
  const Body body = [](const Values& x) -> Values {
    return {scatter(Fn::Max, x[0], x[1], 0, 12), scatter(Fn::Add, x[0], x[1], 0, 12) + x[2],
            scatter(Fn::Mul, convert(x[0] * 9, DType::Int32), x[1], 0, 12), wrap_index(x[1], 12)};
  };
  for (const int64_t count : {0, 20})
    expect_on_gpu(body, {random_.floats({count, 4}), indices({count}, 12), random_.floats({12, 4})});
}

TEST_F(GpuKernels, RankingsRunningSumsAndRandomNumbers) {
  const Array x = random_.array({DType::Int8, {3, 700}}, -20, 20).converted(DType::Float32);
  for (const int64_t position : {5, 300}) x.set(position, double{NAN});
  const Body body = [](const Values& v) -> Values {
    return {top_positions(v[0], 1, 9, true), top_positions(v[0], 0, 3, false), cumulative_sum(v[1], 1),
            random_uniform(v[2], 5, {1000})};
  };
  expect_on_gpu(body, {x, random_.array({DType::Float16, {2, 50, 3}}), Array::scalar(12345, DType::UInt64)}, 0);
}

TEST_F(GpuKernels, ProductsOfAnyOrientationNeedNoCopy) {
  for (int trial = 0; trial < 32; ++trial) {
    const auto length = [&] { return random_.chance() ? random_.between(2, 3) : random_.between(4, 40); };
    const Shape sizes{length(), length(), length()};
    const auto view = [&](const Value& x, bool flips, int64_t rows, int64_t columns) {
      const Value part = slice(slice(x, 0, 1, flips ? columns : rows), 1, trial % 3, flips ? rows : columns);
      return flips ? matrix_transpose(part) : part;
    };
    const Body body = [&](const Values& x) -> Values {
      const Value product =
          matmul(view(x[0], (trial & 1) != 0, sizes[0], sizes[2]), view(x[1], (trial & 2) != 0, sizes[2], sizes[1]));
      const Value biased = (trial & 4) != 0 ? product + x[2] : product;
      return {(trial & 8) != 0 ? biased + x[3] : biased};
    };
    EXPECT_THAT(expect_on_gpu(body, {random_.floats({44, 44}), random_.floats({43, 43}), random_.floats({sizes[1]}),
                                     random_.floats({sizes[0], sizes[1]})}),
                ElementsAre("MatMul/cublasLt"));
  }
}

TEST_F(GpuKernels, ProductsOfBatchesVectorsAndOtherDtypes) {
  const Body heads = with_gradients([](const Values& x) -> Values {
    return {matmul(transpose(x[0], {0, 2, 1, 3}), transpose(reverse(x[1], 1), {0, 2, 3, 1}))};
  });
  EXPECT_THAT(expect_on_gpu(heads, {random_.floats({2, 19, 3, 8}), random_.floats({1, 33, 3, 8})}),
              Contains("MatMul/copy+cublasLt"));
  const Body plain = [](const Values& x) -> Values { return {matmul(x[0], x[1]) + x[2]}; };
  for (const auto& [a, b] : std::vector<std::pair<Shape, Shape>>{
           {{1, 5}, {5, 3}}, {{4, 1}, {1, 3}}, {{4, 0}, {0, 3}}, {{3, 5}, {7, 5, 3}}}) {
    for (const DType dtype : {DType::Float32, DType::Float64, DType::Int32}) {
      expect_on_gpu(plain, {random_.array({dtype, a}, -9, 9), random_.array({dtype, b}, -9, 9),
                            random_.array({dtype, {3}}, -9, 9)});
    }
  }
}

TEST_F(GpuKernels, ConvolutionsOfAnyRankStrideDilationPaddingAndGrouping) {
  for (int trial = 0; trial < 18; ++trial) {
    Shape x{random_.between(1, 2)};
    const Window window = any_window(trial % 3 + 1, x);
    const int64_t groups = random_.between(1, 3);
    x.push_back(groups * random_.between(2, 4));
    const auto kernels = check_convolution(x, groups * random_.between(1, 4), window, groups);
    // A real cuDNN may have no algorithm for some of these.
    if (!has_real_gpu()) {
      EXPECT_THAT(kernels, AllOf(StaysOnTheGpu(), Contains(HasSubstr("cudnn")).Times(3)));
    }
  }
}

TEST_F(GpuKernels, ConvolutionsThatAreGenerated) {
  const Window strided{{3, 2}, {2, 1}, {1, 2}, {1, 0}, {0, 2}};
  for (const int64_t channels : {12, 13}) {
    EXPECT_THAT(check_convolution({2, 15, 14, channels}, channels, strided, channels),
                IsSupersetOf({"Convolution/depthwise", "ConvolutionToInput/depthwise",
                              "ConvolutionToWeights/depthwise+reduce"}));
  }
  check_convolution({2, 5, 4, 3}, 3, strided, 3);
  EXPECT_THAT(check_convolution({2, 5, 4, 4}, 6, strided, 2, DType::Float64),
              Contains("ConvolutionToInput/convolution"));
  EXPECT_THAT(check_convolution({2, 5, 4, 4}, 6, Window::of({1, 1}), 1), Contains("MatMul/cublasLt").Times(3));
}

TEST_F(GpuKernels, PoolsAndTheirGradients) {
  for (int trial = 0; trial < 8; ++trial) {
    Shape x{2};
    const Window window = any_window(trial % 2 + 1, x);
    x.push_back(trial < 6 ? 3 : 512);
    const Body body = with_gradients([&](const Values& v) -> Values {
      const Pooled pooled = max_pool(v[0], window);
      return {maximum(pooled.values, -9) + sum_pool(v[0], window), pooled.taps};
    });
    expect_on_gpu(body, {random_.floats(x)});
  }
}

// Its rows are not aligned, and neither is the sequence.
TEST_F(GpuKernels, RecurrencesAndTheirGradients) {
  const Body body = with_gradients([](const Values& x) -> Values {
    const auto step = [&](const Values& carries, const Values& rows) -> Values {
      const Value next = ir::tanh(matmul(carries[0], x[2]) + rows[0]);
      return {next, next};
    };
    return {scan({x[0]}, {slice(x[1], 0, 1, 4)}, 4, false, step)[1]};
  });
  expect_on_gpu(body, {random_.floats({3, 5}), random_.floats({6, 3, 5}), random_.floats({5, 5})});
}

TEST_F(GpuKernels, Float32IsRoundedOnlyWhenAskedFor) {
  const Body body = [](const Values& x) -> Values {
    return {matmul(x[0], x[0]), convolution(x[1], x[2], Window::of({3, 3}))};
  };
  const Arrays inputs{random_.floats({128, 128}), random_.floats({4, 10, 10, 32}), random_.floats({3, 3, 32, 32})};
  expect_on_gpu(body, inputs, 1e-5);
  const Arrays expected = by_reference(body, inputs);
  for (const char* precision : {"tf32", "bf16"}) {
    const Arrays actual = compiled(body, {.device = "cuda", .precision = precision})(inputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_TRUE(is_close(actual[i], expected[i], 2e-2));
      // A real library is allowed to round, and need not.
      EXPECT_TRUE(has_real_gpu() || !is_close(actual[i], expected[i], 1e-5));
    }
  }
}

}  // namespace
}  // namespace burnish::testing
