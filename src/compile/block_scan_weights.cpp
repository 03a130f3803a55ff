#include <algorithm>

#include "autodiff/scan.h"
#include "compile/passes.h"
#include "graph/builder.h"

namespace burnish::compile {
namespace {

using namespace ir;

constexpr int64_t kBlockColumns = 32;

// One product per block of columns. The blocks depend on no step, so `scan` makes them once, before the loop.
Value blocked_product(const Value& a, const Value& b) {
  const Value blocks = transpose(reshape(b, {b.dim(0), -1, kBlockColumns}), {1, 0, 2});
  return reshape(transpose(matmul(a, blocks), {1, 0, 2}), {a.dim(0), b.dim(1)});
}

Values block_weights(const NodePtr& node, const Values& inputs) {
  const auto* op = node->as<Scan>();
  if (op == nullptr) return {};
  const auto first_whole = static_cast<int64_t>(op->carries + op->sequences);
  const Values& parameters = op->body.inputs;
  const Values results = rewrite(op->body.outputs, [&](const NodePtr& inner, const Values& operands) -> Values {
    if (inner->as<MatMul>() == nullptr || operands[1].rank() != 2 || operands[1].size() == 0) return {};
    const auto whole = std::find(parameters.begin() + first_whole, parameters.end(), operands[1]);
    // Kernels pack fixed weights by themselves.
    if (whole == parameters.end() || inputs[whole - parameters.begin()].node()->is_static()) return {};
    if (whole->dim(1) % kBlockColumns != 0 || whole->dim(1) == kBlockColumns) return {};
    return {blocked_product(operands[0], operands[1])};
  });
  if (results == op->body.outputs) return {};
  const auto first_row = inputs.begin() + static_cast<int64_t>(op->carries);
  return scan({inputs.begin(), first_row}, {first_row, inputs.begin() + first_whole}, op->length, op->reversed,
              [&](Values arguments, const Values& rows) {
                arguments.insert(arguments.end(), rows.begin(), rows.end());
                arguments.insert(arguments.end(), inputs.begin() + first_whole, inputs.end());
                return substitute(results, parameters, arguments);
              });
}

}  // namespace

ir::Values block_scan_weights(const ir::Values& outputs) { return rewrite(outputs, block_weights); }

}  // namespace burnish::compile
