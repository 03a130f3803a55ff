#include "cuda/on_gpu.h"
#include "ops/sparse/row_softmax.h"
#include "support/sparse_bodies.h"

namespace burnish::testing {
namespace {

using ::testing::IsSupersetOf;

class GpuSparse : public OnGpu {};

TEST_F(GpuSparse, ProductsOfSparseMatrices) {
  for (const DType dtype : kSparseDTypes) {
    const auto a = random_pattern(random_, {2, 10, 40}, false);
    const auto b = random_pattern(random_, {2, 40, is_complex(dtype) ? 30 : int64_t{1} << 40}, true);
    const auto any =
        is_complex(dtype) ? random_pattern(random_, {2, 10, 30}, false) : cpu::product_pattern(a, b, dtype, 1);
    const Arrays values{random_.array({dtype, {a->entries()}}), random_.array({dtype, {b->entries()}}),
                        random_.array({dtype, {any->entries()}})};
    EXPECT_THAT(
        expect_on_gpu(each_direction({a, b, any}), values, rounding_of(dtype)),
        IsSupersetOf({"SparseProduct/csr_product", "SparseProductToA/csr_product", "SparseProductToB/csr_product"}));
  }
}

TEST_F(GpuSparse, ProductsWithDenseMatrices) {
  for (const DType dtype : kSparseDTypes) {
    const auto a = random_pattern(random_, {2, 12, 20}, false);
    const Arrays inputs{random_.array({dtype, {a->entries()}}), random_.array({dtype, {2, 20, 7}})};
    const Body body = [&](const ir::Values& x) {
      const ir::Values y = times_dense(a)(x);
      const ir::Values gradients = ir::vjp(y, x, y);
      return ir::Values{y[0], gradients[0], gradients[1]};
    };
    EXPECT_THAT(expect_on_gpu(body, inputs, rounding_of(dtype)),
                IsSupersetOf({"SparseTimesDense/csr_times_dense", "SampledProduct/csr_sample"}));
  }
}

TEST_F(GpuSparse, SoftmaxAndMatricesWithNoEntries) {
  for (const auto& a : {random_pattern(random_, {2, 9, 9}, false), csr::from_places({2, 9, 9}, {}, {}).pattern}) {
    const Body body = [&](const ir::Values& x) { return ir::Values{matmul(softmax(ir::Sparse{a, x[0], true}), x[1])}; };
    expect_on_gpu(with_gradients(body), {random_.floats({a->entries()}), random_.floats({2, 9, 4})});
  }
}

}  // namespace
}  // namespace burnish::testing
