#include "backend/cpu/sparse/shares.h"
#include "backend/cpu/sparse/symbolic.h"
#include "core/sparse/rearrange.h"
#include "instruction_sets.h"
#include "ops/sparse/row_softmax.h"
#include "support/sparse_bodies.h"

namespace burnish::testing {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;

class SparseKernels : public OnEachInstructionSet {};

TEST_P(SparseKernels, MultiplySparseMatricesAsTheReferenceDoes) {
  for (const DType dtype : kSparseDTypes) {
    for (const bool is_wide : {false, true}) {
      const auto a = random_pattern(random_, {2, 30, 90}, is_wide);
      const auto b = random_pattern(random_, {2, 90, is_wide == is_complex(dtype) ? 37 : 3000}, is_wide);
      const auto any = random_pattern(random_, {2, 30, b->extent.columns}, false);
      const Arrays values{random_.array({dtype, {a->entries()}}), random_.array({dtype, {b->entries()}}),
                          random_.array({dtype, {any->entries()}})};
      EXPECT_THAT(expect_as_reference(with_gradients(sparse_product(a, b)), {values[0], values[1]}, rounding_of(dtype)),
                  IsSupersetOf({"SparseProduct/highway", "SparseProductBackward/highway"}));
      EXPECT_THAT(expect_as_reference(each_direction({a, b, any}), values, rounding_of(dtype)),
                  IsSupersetOf({"SparseProduct/highway", "SparseProductToA/highway", "SparseProductToB/highway"}));
    }
  }
}

TEST_P(SparseKernels, MultiplyByDenseRowsOfAnyWidth) {
  for (const DType dtype : kSparseDTypes) {
    for (const int64_t width : {1, 3, 16, 127, 250}) {
      const auto a = random_pattern(random_, {2, 12, 20}, width % 2 == 0);
      const Arrays inputs{random_.array({dtype, {a->entries()}}), random_.array({dtype, {2, 20, width}})};
      EXPECT_THAT(expect_as_reference(with_gradients(times_dense(a)), inputs, rounding_of(dtype)),
                  IsSupersetOf({"SparseTimesDense/highway", "SampledProduct/highway"}));
    }
  }
}

TEST_P(SparseKernels, TakeASoftmaxOfEachRow) {
  const auto a = random_pattern(random_, {2, 200, 300}, false);
  const Body body = [&](const ir::Values& x) { return ir::Values{softmax(ir::Sparse{a, x[0], true}).values}; };
  EXPECT_THAT(expect_as_reference(with_gradients(body), {random_.floats({a->entries()})}),
              IsSupersetOf({"SparseSoftmax/highway", "SparseSoftmaxBackward/highway"}));
}

ON_EACH_INSTRUCTION_SET(SparseKernels);

TEST(SparseThreads, GiveTheSameBitsAtAnyCount) {
  Random random(5);
  const auto a = random_pattern(random, {1, 3000, 3000}, false);
  const auto b = random_pattern(random, {1, 3000, 3000}, false);
  for (const DType dtype : {DType::Float32, DType::Complex64}) {
    const Array values = random.array({dtype, {a->entries()}});
    for (const auto& [body, other] : {std::pair(sparse_product(a, b), random.array({dtype, {b->entries()}})),
                                      std::pair(times_dense(a), random.array({dtype, {1, 3000, 9}}))}) {
      const Arrays alone = compiled(with_gradients(body), {.threads = 1})({values, other});
      for (const int threads : {2, 7}) {
        const Arrays shared = compiled(with_gradients(body), {.threads = threads})({values, other});
        for (size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(shared[i].identical(alone[i])) << threads << " " << i;
      }
    }
  }
  const auto found_by = [&](int threads) {
    const auto unremembered = std::make_shared<const csr::Pattern>(a->extent, a->offsets, a->indices);
    return cpu::product_pattern(unremembered, b, DType::Float32, threads);
  };
  EXPECT_TRUE(found_by(7)->indices.identical(found_by(1)->indices));
  EXPECT_TRUE(found_by(7)->offsets.identical(found_by(1)->offsets));
}

TEST(SparseThreads, SplitRowsByWorkAndNotByCount) {
  // Each row has one entry, but the first hundred meet the one long row.
  std::vector<int64_t> rows = all_axes(1000);
  std::vector<int64_t> columns = rows;
  std::fill_n(columns.begin(), 100, 0);
  const auto a = csr::from_places({1, 1000, 1000}, rows, columns).pattern;
  const auto b = csr::from_places({1, 1000, 1000}, std::vector<int64_t>(1000), rows).pattern;
  EXPECT_NEAR(cpu::ProductWork(*a, *b).cut_rows_of_a(2)[1], 50, 5);
  EXPECT_THAT(cpu::cut_by_entries(*b, 2), Contains(1));
}

}  // namespace
}  // namespace burnish::testing
