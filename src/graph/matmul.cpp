#include "graph/matmul.h"

#include "core/errors.h"
#include "graph/views.h"

namespace burnish::ir {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Value with_batch(const Value& x, Shape batch) {
  batch.insert(batch.end(), x.shape().end() - 2, x.shape().end());
  return broadcast_to(x, batch);
}

}  // namespace

Types MatMul::infer(const Types& inputs) const {
  const Type& a = inputs[0];
  const Type& b = inputs[1];
  if (a.dtype != b.dtype || a.dtype == DType::String || a.rank() < 2 || b.rank() < 2 ||
      batch_of(a.shape) != batch_of(b.shape) || a.shape.back() != b.shape[b.rank() - 2]) {
    reject("cannot multiply the matrices {} and {}", to_string(a), to_string(b));
  }
  Type result = a;
  result.shape.back() = b.shape.back();
  return {result};
}

void MatMul::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& y = outputs[0];
  const int64_t m = y.shape()[y.rank() - 2];
  const int64_t n = y.shape().back();
  const int64_t depth = inputs[0].shape().back();
  // Unsigned sums wrap as signed ones should, with no undefined overflow.
  with_wide_type(is_inexact(y.dtype()) ? y.dtype() : DType::UInt64, [&]<class Wide>(Wide) {
    const auto a = inputs[0].to_vector<Wide>();
    const auto b = inputs[1].to_vector<Wide>();
    std::vector<Wide> totals;
    for (int64_t row = 0; row * n < y.size(); ++row) {
      totals.assign(n, Wide{});
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < n; ++j) totals[j] += a[row * depth + k] * b[(row / m * depth + k) * n + j];
      }
      for (int64_t j = 0; j < n; ++j) y.set(row * n + j, totals[j]);
    }
  });
}

Value MatMul::adjoint(size_t position, const Value& other, const Value& cotangent) const {
  return position == 0 ? matmul(cotangent, matrix_transpose(other)) : matmul(matrix_transpose(other), cotangent);
}

Value matmul(const Value& a, const Value& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.dim(-1) != b.dim(b.rank() == 1 ? 0 : -2)) {
    reject("cannot multiply the matrices {} and {}", to_string(a.type()), to_string(b.type()));
  }
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (b.rank() == 2) {
    // One tall product, so that the gradient of b is one product too, and not a batch to be summed.
    Shape shape = a.shape();
    shape.back() = b.dim(1);
    return reshape(make<MatMul>({reshape(a, {element_count(a.shape(), 0, a.rank() - 1), a.dim(-1)}), b}), shape);
  }
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, 0), b), -2);
  const Shape batch = broadcast_shapes(batch_of(a.shape()), batch_of(b.shape()));
  return make<MatMul>({with_batch(a, batch), with_batch(b, batch)});
}

}  // namespace burnish::ir
