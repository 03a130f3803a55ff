#pragma once

#include "graph/linear.h"

namespace burnish::ir {

/// [batch..., m, k] times [batch..., k, n]. Transposed and broadcast operands are views that kernels read through.
class MatMul final : public BilinearOp {
 public:
  std::string_view name() const override { return "MatMul"; }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(size_t position, const Value& other, const Value& cotangent) const override;
};

/// By NumPy's rules: vectors, and batches that broadcast.
Value matmul(const Value& a, const Value& b);

}  // namespace burnish::ir
