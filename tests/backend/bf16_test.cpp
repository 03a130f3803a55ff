#include <gmock/gmock.h>

#include <cstring>

#include "backend/cpu/cpu_backend.h"
#include "compile/plan.h"
#include "core/memory.h"
#include "support/compiled.h"
#include "support/windows.h"

namespace burnish::testing {
namespace {

using namespace ir;
using cpu::Bf16Unit;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using Kernels = std::set<std::string>;

constexpr const char* kUnitNames[] = {"None", "Emulated", "Avx512", "Amx", "Neon"};
#ifdef __aarch64__
constexpr Bf16Unit kBuiltUnits[] = {Bf16Unit::Emulated, Bf16Unit::Neon};
#else
constexpr Bf16Unit kBuiltUnits[] = {Bf16Unit::Emulated, Bf16Unit::Avx512, Bf16Unit::Amx};
#endif

Array rounded(const Array& array) { return array.converted(DType::BFloat16).converted(DType::Float32); }

// Most inputs here are bfloat16 numbers already, so the reference's result is expected as closely as in float32.
class Bf16Products : public ::testing::TestWithParam<Bf16Unit> {
 protected:
  void SetUp() override {
    if (GetParam() != Bf16Unit::Emulated && cpu::bf16_unit() < GetParam()) {
      GTEST_SKIP() << "this processor stops at " << cpu::name_of(cpu::instruction_set());
    }
  }

  Array operand(const Shape& shape) { return rounded(random_.floats(shape)); }

  static Kernels expect_results(const Body& body, const Arrays& inputs, const Arrays& expected) {
    Kernels kernels;
    for (const int threads : {1, 3}) {
      const Values traced = parameters(types_of(inputs));
      const compile::Plan plan = compile::make_plan({traced, body(traced)}, cpu::cpu_backend(GetParam()), {threads});
      for (const compile::Launch& launch : plan.launches) {
        kernels.insert(std::string(launch.request.op->name()) + "/" + std::string(launch.kernel->implementation()));
      }
      Arrays arrays = inputs;
      for (const Type& type : plan.outputs) arrays.push_back(Array::uninitialized(type));
      std::vector<void*> pointers;
      for (const Array& array : arrays) pointers.push_back(array.data());
      // All ones is NaN in both formats, so padding that was not cleared shows.
      const auto arena = allocate_bytes(plan.arena_bytes);
      std::memset(arena.get(), 0xFF, plan.arena_bytes);
      plan.run(pointers.data(), pointers.data() + inputs.size(), arena.get());
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(is_close(arrays[inputs.size() + i], expected[i], 2e-5)) << "output " << i << ", " << threads;
      }
    }
    return kernels;
  }

  static Kernels expect_exact(const Body& body, const Arrays& inputs) {
    return expect_results(body, inputs, by_reference(body, inputs));
  }

  // All three directions, with fixed filters and with varying ones.
  Kernels check_convolution(const Shape& x, int64_t out, const Window& window, int64_t groups) {
    Shape w = window.size;
    w.insert(w.end(), {x.back() / groups, out});
    SCOPED_TRACE(to_string(x) + to_string(w) + window.text());
    const Array filters = operand(w);
    const auto layer = [&](const Values& v) {
      const Value y = convolution(relu(v[0]), v[1], window, groups) + v[2];
      const Value both = y + convolution(v[0], constant(filters), window, groups);
      Values results = vjp({both}, v, {constant(rounded(Random(1).array(both.type())))});
      results.push_back(both);
      return results;
    };
    return expect_exact(layer, {operand(x), operand(w), operand({out})});
  }

  Random random_{2026};
};

INSTANTIATE_TEST_SUITE_P(, Bf16Products, ::testing::ValuesIn(kBuiltUnits),
                         [](const auto& test) { return kUnitNames[static_cast<size_t>(test.param)]; });

Values product(const Values& x) { return {matmul(x[0], x[1])}; }

TEST_P(Bf16Products, RoundsOperandsToTheNearestEvenAndSumsInFloat32) {
  const Array a = random_.floats({20, 50});
  const Array b = random_.floats({50, 40});
  a.set(0, 1 + 0x1p-8);
  a.set(1, 1 + 0x3p-8);
  a.set<double>(50, NAN);
  b.set<double>(7, INFINITY);
  expect_results(product, {a, b}, by_reference(product, {rounded(a), rounded(b)}));
}

TEST_P(Bf16Products, NarrowProductsStayInFloat32) {
  EXPECT_THAT(expect_exact(product, {random_.floats({40, 3}), random_.floats({3, 40})}), ElementsAre("MatMul/gemm"));
}

TEST_P(Bf16Products, MatricesOfEveryRaggedSizeAndOrientation) {
  for (int trial = 0; trial < 32; ++trial) {
    const bool is_deep = trial / 8 == 0;
    const bool is_wide = trial / 8 == 1;
    const int64_t m = random_.between(16, is_deep || is_wide ? 20 : 100);
    const int64_t n = is_wide ? random_.between(513, 600) : random_.between(16, 70);
    const int64_t k = is_deep ? random_.between(513, 1100) : random_.between(16, 70);
    const bool flips_a = (trial & 1) != 0;
    const bool flips_b = (trial & 2) != 0;
    const bool is_constant = (trial & 4) != 0;
    SCOPED_TRACE(to_string(Shape{m, n, k, flips_a, flips_b, is_constant}));
    const Array b = operand(flips_b ? Shape{n, k} : Shape{k, n});
    const auto oriented = [&](const Values& x) -> Values {
      const Value right = is_constant ? constant(b) : x[1];
      return {matmul(flips_a ? matrix_transpose(x[0]) : x[0], flips_b ? matrix_transpose(right) : right)};
    };
    EXPECT_THAT(expect_exact(oriented, {operand(flips_a ? Shape{k, m} : Shape{m, k}), b}),
                ElementsAre("MatMul/gemm_bf16"));
  }
}

TEST_P(Bf16Products, EpiloguesApplyOnceAcrossBlocks) {
  const auto layer = [](const Values& x) -> Values { return {clamp(matmul(x[0], x[1]) + x[2] + x[3], 0, 6)}; };
  EXPECT_THAT(expect_exact(layer, {operand({17, 530}), operand({530, 523}), operand({523}), operand({17, 523})}),
              ElementsAre("MatMul/gemm_bf16"));
}

TEST_P(Bf16Products, BatchesAreReadThroughViews) {
  const auto heads = [](const Values& x) -> Values {
    return {matmul(transpose(x[0], {0, 2, 1, 3}), transpose(reverse(x[1], 1), {0, 2, 3, 1})),
            matmul(transpose(x[0], {0, 2, 3, 1}), transpose(reverse(x[0], 3), {0, 2, 1, 3}))};
  };
  EXPECT_THAT(expect_exact(heads, {operand({2, 19, 3, 24}), operand({1, 33, 3, 24})}), Contains("MatMul/gemm_bf16"));
}

TEST_P(Bf16Products, ConvolutionsOfAnyRankStrideDilationAndGrouping) {
  for (int trial = 0; trial < 16; ++trial) {
    const int64_t rank = random_.between(1, 2);
    const int64_t groups = random_.between(1, 2);
    Window window;
    Shape x{2};
    for (int64_t axis = 0; axis < rank; ++axis) {
      add_random_axis(window, random_, 2);
      x.push_back(window.extent(axis) + window.strides.back() * (rank == 1 ? random_.between(8, 20) : 2));
    }
    x.push_back(groups * random_.between(16, 35));
    EXPECT_THAT(check_convolution(x, groups * random_.between(16, 35), window, groups),
                IsSupersetOf(
                    {"Convolution/direct_bf16", "ConvolutionToInput/direct_bf16", "ConvolutionToWeights/direct_bf16"}));
  }
}

TEST_P(Bf16Products, ConvolutionsThatSpanBlocksOrHaveFewChannels) {
  check_convolution({1, 9, 9, 72}, 20, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, 1);
  EXPECT_THAT(check_convolution({1, 47, 47, 3}, 16, {{5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}}, 1),
              Contains("ConvolutionToWeights/direct_bf16"));
}

TEST_P(Bf16Products, WinogradIsKeptWhereItIsTheFaster) {
  const Kernels kernels = check_convolution({1, 16, 16, 16}, 16, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1);
  EXPECT_EQ(kernels.contains("Convolution/winograd"), GetParam() == Bf16Unit::Avx512 || GetParam() == Bf16Unit::Neon);
}

}  // namespace
}  // namespace burnish::testing
