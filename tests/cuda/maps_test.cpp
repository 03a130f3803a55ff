#include <cfloat>

#include "cuda/on_gpu.h"
#include "graph/functions.h"
#include "support/random_graph.h"

namespace burnish::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

class GpuMaps : public OnGpu {
 protected:
  Array picked(DType dtype, int64_t count, const std::vector<double>& choices) {
    Array result = Array::uninitialized({dtype, {count}});
    for (int64_t i = 0; i < count; ++i) result.set(i, random_.pick(choices));
    return result;
  }
};

const std::vector<double> kSpecial{0,      -0.0,  1,   -1,   0.5,  2.5,   -2.5,    3,        7,        63,        64,
                                   75,     -75,   100, -100, 255,  -129,  1000,    65504,    65520,    6e-8,      3e-8,
                                   6.1e-5, 1e-40, 3e9, -3e9, 1e19, -1e19, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};

// Every function that takes the dtype.
Values every_function(const Values& x) {
  Values results;
  const DType dtype = x[0].dtype();
  for (const Function& function : all_functions()) {
    const bool takes =
        is_float(dtype) ? function.formulas.real != nullptr : function.formulas.signed_integer != nullptr;
    if (!takes) continue;
    std::vector<Operand> operands(x.begin(), x.begin() + static_cast<int64_t>(function.arity));
    if (function.fn == Fn::Select) operands[0] = less(x[0], x[3]);
    results.push_back(convert(map(function.fn, operands), dtype));
  }
  return {stack(results, 0)};
}

// Each element is held to its own size, so that tails count.
TEST_F(GpuMaps, FunctionsOfFloatsAreAccurateAtSpecialValues) {
  for (const auto& [dtype, relative] : {std::pair(DType::Float32, 2e-6), {DType::Float64, 1e-13}}) {
    Arrays inputs;
    for (int i = 0; i < 4; ++i) inputs.push_back(picked(dtype, 700, kSpecial));
    inputs[0].rows(0, 200).assign(random_.array({dtype, {200}}, -4, 4));
    const Array actual = compiled(every_function, {"cuda"})(inputs)[0];
    const Array expected = by_reference(every_function, inputs)[0];
    for (int64_t i = 0; i < actual.size(); ++i) {
      const auto got = actual.get<double>(i);
      const auto wanted = expected.get<double>(i);
      if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
      // Rounding x * x moves exp(-x * x / 2) by that many units, and GELU's slope passes through zero near -0.75.
      const auto x = inputs[0].get<double>(i % 700);
      const double allowed =
          relative * (std::abs(wanted) * (1 + std::min(x * x, 100.0) / 8) + (std::abs(x + 0.75) < 0.5 ? 0.1 : 0));
      ASSERT_LE(std::abs(got - wanted), allowed + 1e-44)
          << "function " << i / 700 << " of " << x << " is " << got << ", not " << wanted;
    }
  }
}

TEST_F(GpuMaps, FunctionsOfIntegersWrapAndNeverTrap) {
  for (const DType dtype : {DType::Int8, DType::Int64, DType::UInt32, DType::UInt64}) {
    SCOPED_TRACE(name_of(dtype));
    Arrays inputs;
    for (int i = 0; i < 4; ++i) inputs.push_back(picked(dtype, 1500, kSpecial));
    const Array actual = compiled(every_function, {"cuda"})(inputs)[0];
    EXPECT_TRUE(actual.identical(by_reference(every_function, inputs)[0]));
  }
}

TEST_F(GpuMaps, ConversionsRoundAndSaturateAsTheReferenceDoes) {
  const std::vector<DType> dtypes{DType::Bool,    DType::Int8,     DType::Int64,   DType::UInt16, DType::UInt64,
                                  DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};
  Arrays inputs;
  for (const DType dtype : dtypes) {
    inputs.push_back(picked(dtype, 600, kSpecial));
    // Just off the ties of the 16-bit floats, where rounding twice goes wrong.
    for (int64_t i = 0; i < 300; ++i) {
      inputs.back().set(
          i, std::ldexp(static_cast<double>(random_.between(-4096, 4096)) + random_.pick<double>({0, 1e-9, -1e-9}),
                        static_cast<int>(random_.between(-28, 5))));
    }
  }
  const Body body = [&](const Values& x) {
    Values results;
    for (const Value& value : x) {
      for (const DType dtype : dtypes) results.push_back(convert(value, dtype));
    }
    return results;
  };
  expect_on_gpu(body, inputs, 0);
}

// A power that is a unit too small would lose one when it is truncated.
TEST_F(GpuMaps, WholePowersAreExact) {
  const Body body = [](const Values& x) { return Values{convert(pow(x[0], x[1]), DType::Int64)}; };
  const Array bases = Array::of<double>({8}, {3, 10, -7, 49, 81, 2, 6, 5});
  const Array exponents = Array::of<double>({8}, {1, 7, 3, 0.5, 0.75, 62, 0.5, -1});
  for (const DType dtype : {DType::Float32, DType::Float64})
    expect_on_gpu(body, {bases.converted(dtype), exponents.converted(dtype)});
}

// Were the product fused into the sum, its rounding error would be left.
TEST_F(GpuMaps, ProductsAreRoundedBeforeTheyAreAdded) {
  const Body body = [](const Values& x) { return Values{map(Fn::Floor, {x[0] * x[1] - x[2]})}; };
  const auto one = [](float value) { return Array::of<float>({1}, {value}); };
  EXPECT_EQ(compiled(body, {"cuda"})({one(0.7F), one(10), one(7)})[0].get<double>(0), 0);
}

TEST_F(GpuMaps, FourBitIntegersAreWidenedOnTheGpu) {
  const Body body = [](const Values& x) {
    return Values{convert(x[0], DType::Float32) * convert(x[1], DType::Float32)};
  };
  EXPECT_THAT(
      expect_on_gpu(body, {random_.array({DType::Int4, {50}}, -8, 8), random_.array({DType::UInt2, {50}}, 0, 4)}),
      ElementsAre("Map/map"));
}

TEST_F(GpuMaps, LargeTransposesGoThroughTiles) {
  const Body body = [](const Values& x) { return Values{transpose(slice(x[0], 2, 1, 37), {0, 2, 1})}; };
  for (const DType dtype : {DType::Float32, DType::Float16, DType::Int64})
    EXPECT_THAT(expect_on_gpu(body, {random_.array({dtype, {3, 70, 41}}, -99, 99)}, 0), ElementsAre("Copy/transpose"));
}

TEST_F(GpuMaps, ReadThroughAnyViewWithAndWithoutPacks) {
  const Body body = [](const Values& x) -> Values {
    const Value wide = slice(x[0], 2, 4, 32);
    return {wide * x[1] + x[2],
            slice(x[0], 2, 1, 32) - wide,
            reverse(wide, 1) * 2,
            transpose(wide, {2, 0, 1}),
            select(less(wide, 0), convert(x[3], DType::Float32), wide),
            concat({wide, x[0], slice(x[0], 2, 3, 4)}, 2),
            pad(wide, {1, 0, 4}, {0, 2, 4}),
            concat({x[4], reverse(x[4], 0)}, 1)};
  };
  for (const int64_t rows : {3, 40}) {
    expect_on_gpu(
        body, {random_.floats({rows, 5, 40}), random_.floats({32}), random_.floats({rows, 5, 1}),
               random_.array({DType::Int8, {rows, 5, 32}}, -100, 100), random_.array({DType::Complex128, {rows, 3}})});
  }
}

TEST_F(GpuMaps, ThatFeedEachOtherShareAKernel) {
  const Body body = [](const Values& x) -> Values {
    const Value shared = exp(x[0]) + x[1];
    return {shared, shared * 2, sqrt(shared * shared + 1)};
  };
  EXPECT_THAT(expect_on_gpu(body, {random_.floats({50}), random_.floats({50})}), ElementsAre("Map/map"));
}

TEST_F(GpuMaps, AreNotJoinedAcrossAnotherNode) {
  const Body body = [](const Values& x) -> Values {
    const Value first = exp(x[0]);
    return {first + matmul(first, x[0]) * first};
  };
  EXPECT_THAT(expect_on_gpu(body, {random_.floats({6, 6})}), ElementsAre("Map/map", "Map/map", "MatMul/cublasLt"));
}

TEST_F(GpuMaps, OfManyTensorsShareLaunches) {
  Arrays inputs{random_.floats({})};
  for (int i = 0; i < 150; ++i)
    inputs.push_back(random_.floats({i % 10 == 0 ? random_.between(1000, 3000) : random_.between(2, 40)}));
  const Body body = [](const Values& x) {
    Values results;
    for (size_t i = 1; i < x.size(); ++i) {
      const Value moved = x[i] * x[0] + 1;
      results.insert(results.end(), {moved, moved * moved});
    }
    return results;
  };
  EXPECT_THAT(expect_on_gpu(body, inputs), ElementsAre("Map/maps"));
}

TEST_F(GpuMaps, FindCoordinatesForAnyShape) {
  for (int trial = 0; trial < 12; ++trial) {
    const Shape shape{random_.between(2, 70), random_.pick<int64_t>({2, 3, 7, 16, 127}), random_.between(2, 33)};
    EXPECT_THAT(
        expect_on_gpu([](const Values& x) { return Values{transpose(x[0], {2, 1, 0})}; }, {random_.floats(shape)}, 0),
        Contains("Copy/copy"));
  }
}

TEST_F(GpuMaps, RandomGraphsAgreeWithTheReference) {
  for (int seed = 0; seed < (has_real_gpu() ? 100 : 16); ++seed) expect_random_graph_as_reference(seed, {"cuda"});
}

}  // namespace
}  // namespace burnish::testing
