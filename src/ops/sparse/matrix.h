#pragma once

#include "core/sparse/pattern.h"
#include "graph/node.h"

namespace burnish::ir {

/// A sparse matrix in a graph, or a batch of them: a fixed pattern, and a vector of values like any other.
struct Sparse {
  csr::PatternPtr pattern;
  Value values;
  bool is_batched = false;

  /// From values in the order that `sorted` was made from.
  static Sparse reordered(const csr::Derived& sorted, const Value& values, bool is_batched);

  Shape shape() const;
  Type type() const { return {values.dtype(), shape()}; }
  Sparse with(Value other_values) const;
};

/// Rejects values that are not a vector of a sparse dtype, with one for each entry.
void require_values(const Value& values, const csr::Pattern& pattern);

/// The dense form of values at a pattern. A product that finds one among its operands can read the values instead.
class SparseToDense final : public Op {
 public:
  SparseToDense(csr::PatternPtr pattern, Shape shape) : pattern(std::move(pattern)), shape(std::move(shape)) {}
  std::string_view name() const override { return "SparseToDense"; }
  std::string attributes() const override { return "pattern=" + std::to_string(pattern->id) + " " + to_string(shape); }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, shape}}; }
  Values decompose(const Values& inputs) const override;

  const csr::PatternPtr pattern;
  const Shape shape;
};

Value to_dense(const Sparse& x);

/// The elements of `dense` at the entries of `like`.
Sparse sample(const Value& dense, const Sparse& like);

Sparse transpose(const Sparse& x);
Sparse conj(const Sparse& x);

/// With sorted columns, and repeated ones summed.
Sparse merge_repeats(const Sparse& x);

/// A batch of `members` copies of a single matrix. A batch stays as it is.
Sparse share_across(const Sparse& x, int64_t members);
Sparse add(const Sparse& a, const Sparse& b);
Sparse stack(const std::vector<Sparse>& members);
Sparse member_of(const Sparse& batch, int64_t member);

/// The length of the batch that two operands have between them: empty if both are single matrices.
/// Rejects other ranks, and dtypes or batches that differ.
Shape common_batch(const Type& a, const Type& b);

}  // namespace burnish::ir
