#include "graph/linear.h"

#include "graph/elementwise.h"
#include "graph/leaves.h"

namespace burnish::ir {

Values LinearOp::jvp(const Values& inputs, const Values&, const Values& tangents) const {
  Values operands = inputs;
  operands[0] = tangents[0];
  return ir::apply(shared_from_this(), operands);
}

Values LinearOp::transpose(const Values& inputs, const std::vector<bool>&, const Values& cotangents) const {
  Values result(inputs.size());
  result[0] = adjoint(inputs, cotangents[0]);
  return result;
}

Values BilinearOp::jvp(const Values& inputs, const Values&, const Values& tangents) const {
  Value total;
  if (tangents[0]) total = ir::apply(shared_from_this(), {tangents[0], inputs[1]})[0];
  if (tangents[1]) total = accumulate(total, ir::apply(shared_from_this(), {inputs[0], tangents[1]})[0]);
  return {total};
}

Values BilinearOp::transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const {
  const size_t position = linear[0] ? 0 : 1;
  Values result(2);
  result[position] = adjoint(position, inputs[1 - position], cotangents[0]);
  return result;
}

Value accumulate(const Value& a, const Value& b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Value or_zeros(const Value& tangent, const Type& type) { return tangent ? tangent : zeros(type); }

}  // namespace burnish::ir
