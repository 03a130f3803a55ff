#include "backend/instruction_sets.h"
#include "ops/block_quantization.h"
#include "ops/kv_cache.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::ElementsAre;

class Generation : public OnEachInstructionSet {};
ON_EACH_INSTRUCTION_SET(Generation);

TEST_P(Generation, ProductsReadPackedLevels) {
  constexpr int64_t kOutputs = 75;
  for (const BlockFormat& format :
       {BlockFormat{4, 32, 96}, {4, 16, 70}, {4, 128, 600}, {8, 32, 45}, {4, 32, 75, true}, {4, 16, 64, true}}) {
    const Type grid{DType::Float32, {kOutputs, format.blocks()}};
    const Array levels =
        random_.array({DType::UInt8, {kOutputs, format.blocks() * format.block * format.bits / 8}}, 0, 256);
    const Value scales = constant(random_.array(grid, -0.01, 0.01));
    for (const Value& zero_points : {full(grid, 8), constant(random_.array(grid, 0, 15))}) {
      const Value weights = make<DequantizeBlocks>({constant(levels), scales, zero_points}, format);
      const auto body = [&](const Values& v) -> Values { return {matmul(v[0], matrix_transpose(weights))}; };
      for (const int64_t rows : {1, 2, 7})
        EXPECT_THAT(expect_as_reference(body, {random_.floats({rows, format.depth})}, format.may_round ? 1e-4 : 2e-5),
                    ElementsAre("MatMulNBits/packed_levels"));
    }
  }
}

TEST_P(Generation, ProductsReadOnlyTheCachesRowsInUse) {
  for (const int64_t length : {1, 16, 37, 600}) {
    const Array cache = random_.floats({3, 600, 27});
    if (length < 600) cache.data<float>()[length * 27] = NAN;
    for (const int64_t rows : {1, 3, 9}) {
      for (const bool transposed : {false, true}) {
        const auto body = [&](const Values& v) -> Values { return {make<TimesCache>(v, transposed)}; };
        const Arrays inputs{random_.floats({3, rows, transposed ? 27 : 600}), cache, Array::of<int64_t>({}, {length})};
        EXPECT_THAT(expect_as_reference(body, inputs),
                    ElementsAre(rows == 9 ? "TimesCache/gemm" : "TimesCache/streaming"));
      }
    }
  }
}

TEST_P(Generation, RowsAreWrittenIntoACache) {
  const auto body = [](const Values& v) -> Values {
    return {make<WriteToCache>({v[0], matrix_transpose(v[1]), v[2]})};
  };
  for (const int64_t start : {0, 3, 7}) {
    const Arrays inputs{random_.floats({2, 10, 5}), random_.floats({2, 5, 3}), Array::of<int64_t>({}, {start})};
    EXPECT_THAT(expect_as_reference(body, inputs), ElementsAre("WriteToCache/in_place"));
  }
}

}  // namespace
}  // namespace burnish::testing
