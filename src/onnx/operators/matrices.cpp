#include "onnx/operators/common.h"

namespace burnish::importer {
namespace {

// ONNX scales integer products by a float, and truncates.
Value scaled(double factor, const Value& x) {
  if (factor == 1 || is_inexact(x.dtype())) return times(factor, x);
  return convert(factor * convert(x, DType::Float64), x.dtype());
}

Value gemm(const Call& n) {
  const Value& a = n.with_rank(0, 2);
  const Value& b = n.with_rank(1, 2);
  Value product = scaled(n.get_float("alpha", 1), matmul(n.get_flag("transA") ? matrix_transpose(a) : a,
                                                         n.get_flag("transB") ? matrix_transpose(b) : b));
  const double beta = n.get_float("beta", 1);
  if (!n.has_input(2) || beta == 0) return product;
  return product + broadcast_to(scaled(beta, n[2]), product.shape());
}

Value fused_matmul(const Call& n) {
  const auto operand = [&](size_t position, std::string_view batch_flag, std::string_view matrix_flag) {
    const Value x = n.get_flag(batch_flag) ? move_axis(n[position], 0, -2) : n[position];
    return n.get_flag(matrix_flag) && x.rank() > 1 ? matrix_transpose(x) : x;
  };
  return times(n.get_float("alpha", 1),
               matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")));
}

}  // namespace

void add_matrices(Registry& registry) {
  registry.add("MatMul", [](const Call& n) { return matmul(n[0], n[1]); }, {kWeights});
  registry.add("Gemm", gemm, {kWeights, kWeights, kBias});
  registry.add("com.microsoft.FusedMatMul", fused_matmul, {kWeights});
}

}  // namespace burnish::importer
