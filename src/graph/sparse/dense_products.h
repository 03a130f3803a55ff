#pragma once

#include "core/sparse/pattern.h"
#include "graph/linear.h"

// The products of a sparse matrix with dense ones. Each is an adjoint of the other. A dense operand has the rows of
// all members, one member after another.
namespace burnish::ir {

/// (x [members * columns, n], values) -> [members * rows, n]: each sparse member times its part of x.
class SparseTimesDense final : public BilinearOp {
 public:
  explicit SparseTimesDense(csr::PatternPtr pattern) : pattern(std::move(pattern)) {}
  std::string_view name() const override { return "SparseTimesDense"; }
  std::string attributes() const override { return "pattern=" + std::to_string(pattern->id); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(size_t position, const Value& other, const Value& cotangent) const override;

  const csr::PatternPtr pattern;
};

/// (x [members * rows, n], y [members * columns, n]) -> values: x times the transpose of y, at the pattern alone.
class SampledProduct final : public BilinearOp {
 public:
  explicit SampledProduct(csr::PatternPtr pattern) : pattern(std::move(pattern)) {}
  std::string_view name() const override { return "SampledProduct"; }
  std::string attributes() const override { return "pattern=" + std::to_string(pattern->id); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(size_t position, const Value& other, const Value& cotangent) const override;

  const csr::PatternPtr pattern;
};

}  // namespace burnish::ir
