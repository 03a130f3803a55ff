#include "ops/sparse/row_softmax.h"

#include "core/errors.h"
#include "core/sparse/coordinates.h"
#include "core/sparse/rearrange.h"
#include "graph/builder.h"

namespace burnish::ir {
namespace {

// For each entry, the fold of its whole row.
Value over_row(Fn fn, const Value& values, const csr::Pattern& pattern) {
  const Value rows = constant(csr::entry_rows(pattern));
  return gather(scatter(fn, values, rows, 0, pattern.extent.all_rows()), rows, 0);
}

}  // namespace

Values SparseSoftmax::decompose(const Values& inputs) const {
  const Value powers = exp(inputs[0] - over_row(Fn::Max, stop_gradient(inputs[0]), *pattern));
  return {powers / over_row(Fn::Add, powers, *pattern)};
}

Values SparseSoftmax::backward(const Values&, const Values& outputs, const std::vector<bool>&,
                               const Values& cotangents) const {
  return {make<SparseSoftmaxBackward>({outputs[0], cotangents[0]}, pattern)};
}

Values SparseSoftmaxBackward::decompose(const Values& inputs) const {
  const Value& y = inputs[0];
  const Value& dy = inputs[1];
  return {y * (dy - over_row(Fn::Add, y * dy, *pattern))};
}

Sparse softmax(const Sparse& x) {
  if (!is_float(x.values.dtype())) reject("a softmax takes real numbers, not {}", x.values.dtype());
  const bool repeats = csr::merged(x.pattern).pattern->entries() < x.pattern->entries();
  const Sparse distinct = repeats ? merge_repeats(x) : x;
  return distinct.with(make<SparseSoftmax>({distinct.values}, distinct.pattern));
}

}  // namespace burnish::ir
