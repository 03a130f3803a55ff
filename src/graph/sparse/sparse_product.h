#pragma once

#include "core/sparse/pattern.h"
#include "graph/linear.h"

namespace burnish::ir {

/// The patterns of c = a b, member by member. Only the products that fall on an entry of `c` count.
struct ProductPatterns {
  csr::PatternPtr a, b, c;

  /// True if `c` came from the symbolic phase, so that its rows have exactly the columns that a product falls on.
  bool is_exact = false;

  /// The same entries, with so few columns in b and c that a dense row of them is affordable.
  ProductPatterns without_idle_columns() const;

  std::string text() const;
};

/// The values of one of the three matrices from those of the other two: the product and its two adjoints.
/// Each is the derivative of the sum of a[i,k] b[k,j] c[i,j], so the three are each other's adjoints.
class SparseProduct final : public BilinearOp {
 public:
  /// The operands are those that are left, in the order a, b, c.
  enum class Direction : uint8_t { ToA, ToB, ToC };

  SparseProduct(Direction direction, ProductPatterns patterns) : direction(direction), patterns(std::move(patterns)) {}
  std::string_view name() const override;
  std::string attributes() const override { return patterns.text(); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(size_t position, const Value& other, const Value& cotangent) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  const Direction direction;
  const ProductPatterns patterns;
};

/// (a, b, c) -> (ToA, ToB), which a kernel can find in one walk. It may take a and b as their conjugates.
class SparseProductBackward final : public Op {
 public:
  SparseProductBackward(ProductPatterns patterns, bool conjugates)
      : patterns(std::move(patterns)), conjugates(conjugates) {}
  std::string_view name() const override { return "SparseProductBackward"; }
  std::string attributes() const override { return patterns.text() + (conjugates ? " conjugates" : ""); }
  Types infer(const Types& inputs) const override { return {inputs[0], inputs[1]}; }
  Values decompose(const Values& inputs) const override;

  const ProductPatterns patterns;
  const bool conjugates;
};

}  // namespace burnish::ir
