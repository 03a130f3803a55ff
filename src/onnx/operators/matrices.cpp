#include "onnx/operators/common.h"
#include "onnx/sparse_tensors.h"

namespace burnish::importer {
namespace {

// ONNX scales integer products by a float, and truncates.
Value scaled(double factor, const Value& x) {
  if (factor == 1 || is_inexact(x.dtype())) return times(factor, x);
  return convert(factor * convert(x, DType::Float64), x.dtype());
}

Value gemm(const Call& n) {
  const Value& a = n.opset() < 29 ? n.with_rank(0, 2) : n.with_least_rank(0, 1);
  const Value& b = n.with_rank(1, 2);
  Value product =
      scaled(n.get_float("alpha", 1), product_of(n.get_flag("transA") && a.rank() > 1 ? matrix_transpose(a) : a,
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
               product_of(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")));
}

// Inputs: rows, a matrix for each group, the groups that each row goes to, a bias for each group.
// Every row meets every matrix, since gathering a matrix for each choice would take far more memory.
Value matmul_by_group(const Call& n) {
  const Value& rows = n.with_rank(0, 2);
  const Value weights = n.get_flag("transB") ? matrix_transpose(n.with_rank(1, 3)) : n.with_rank(1, 3);
  require_shape(n[2], {rows.dim(0), n.with_rank(2, 2).dim(1)}, "the groups");
  const Value products = plus(transpose(matmul(rows, weights), {1, 0, 2}), n.optional(3));
  return gather(flatten_at(products, 2), flat_positions({rows.dim(0), weights.dim(0)}, n[2], 1), 0);
}

// Swaps the first index of an axis of each matrix with that matrix's `chosen` one.
Value bring_to_front(const Value& matrices, int64_t axis, const Value& chosen) {
  const Value places = along_axis(iota(matrices.dim(axis)), axis, 3);
  const Value sources = select(equal(places, 0), chosen, select(equal(places, chosen), 0, places));
  return take_along_axis(matrices, broadcast_to(sources, matrices.shape()), axis);
}

// Gaussian elimination. With complete pivoting a zero pivot leaves only zeros, so singular matrices get the right
// derivative too.
Value determinant(const Call& n) {
  const Value& x = n.with_least_rank(0, 2);
  if (x.dim(-1) != x.dim(-2)) reject("{} is not square", to_string(x.shape()));
  n.count_parts(x.dim(-1), 128);
  const Shape batch(x.shape().begin(), x.shape().end() - 2);
  Value rest = reshape(widened(x), {element_count(batch), x.dim(-1), x.dim(-1)});
  Value product = full({rest.dtype(), {rest.dim(0), 1, 1}}, 1);
  for (int64_t size = x.dim(-1); size > 0; --size) {
    const Value largest = along_axis(argmax(flatten_at(abs(rest), 1), 1), 0, 3);
    const Value row = largest / static_cast<double>(size);
    const Value column = largest - row * static_cast<double>(size);
    rest = bring_to_front(bring_to_front(rest, 1, row), 2, column);
    const Value top = slice(rest, 1, 0, 1);
    const Value below = slice(rest, 1, 1, size - 1);
    const Value pivot = slice(top, 2, 0, 1);
    product = product * select(equal(equal(row, 0), equal(column, 0)), pivot, -pivot);
    const Value factors = slice(below, 2, 0, 1) / select(equal(pivot, 0), 1, pivot);
    rest = slice(below, 2, 1, size - 1) - factors * slice(top, 2, 1, size - 1);
  }
  return convert(reshape(product, batch), x.dtype());
}

}  // namespace

void add_matrices(Registry& registry) {
  registry.add("MatMul", [](const Call& n) { return product_of(n[0], n[1]); }, {kWeights});
  registry.add("GroupedMatMul", matmul_by_group, {kData, kWeights, kSetting, kBias}).takes("transB");
  registry.add("Det", determinant);
  registry.add("Gemm", gemm, {kWeights, kWeights, kBias}).takes("alpha beta broadcast transA transB");
  registry.add("com.microsoft.FusedMatMul", fused_matmul, {kWeights})
      .takes("alpha transA transB transBatchA transBatchB")
      .up_to_inputs(2);
}

}  // namespace burnish::importer
