#include <algorithm>
#include <cmath>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/reference.h"

namespace burnish::compile {
namespace {

using namespace ir;

// Larger constants are computed by real kernels when the plan is built, and can be known to be uniform until then.
constexpr int64_t kFoldedElements = 256;

// The contents of a small constant, or of a view of one.
std::optional<Array> small_constant(const Value& value) {
  const Value* source = &value;
  while (source->made_by<View>() != nullptr) source = &source->input(0);
  if (source->made_by<Constant>() == nullptr || value.size() > kFoldedElements) return std::nullopt;
  if (source != &value && source->size() > kFoldedElements) return std::nullopt;
  return ReferenceEvaluator()(value);
}

// A constant of equal elements becomes a broadcast scalar, which the rules below recognise.
Value compact(const Array& array) {
  const size_t width = size_of(array.dtype());
  if (array.size() < 2 || std::memcmp(array.data(), array.data() + width, array.bytes() - width) != 0) {
    return constant(array);
  }
  return broadcast_to(constant(array.reshaped({array.size()}).rows(0, 1).reshaped({})), array.shape());
}

Values fold(const Op& op, const Values& inputs, const Types& types) {
  if (std::ranges::any_of(types, [](const Type& type) { return type.size() > kFoldedElements; })) return {};
  Arrays arrays;
  for (const Value& input : inputs) {
    const auto array = input.node()->is_static() ? small_constant(input) : std::nullopt;
    if (!array) return {};
    arrays.push_back(*array);
  }
  Values results;
  for (const Array& array : evaluate(op, arrays)) results.push_back(compact(array));
  return results;
}

Value without_identities(Fn fn, const Values& x) {
  const auto equals = [&](size_t operand, double number) { return uniform_value(x[operand]) == number; };
  switch (fn) {
    case Fn::Add:
      if (equals(0, 0)) return x[1];
      [[fallthrough]];
    case Fn::Sub:
      return equals(1, 0) ? x[0] : Value();
    case Fn::Mul:
    case Fn::Scale:
      if (equals(0, 1)) return x[1];
      [[fallthrough]];
    case Fn::Div:
      return equals(1, 1) ? x[0] : Value();
    case Fn::Pow:
      if (equals(1, 1)) return x[0];
      if (equals(1, 2)) return x[0] * x[0];
      return equals(1, 3) ? x[0] * x[0] * x[0] : Value();
    case Fn::Conj:
      return is(x[0], Fn::Conj) ? x[0].input(0) : Value();
    case Fn::Select:
      if (const auto condition = uniform_value(x[0])) return x[*condition != 0 ? 1 : 2];
      return {};
    default:
      return {};
  }
}

// Where every operand is a broadcast, the work is done once for each distinct element.
Value before_broadcasting(const OpPtr& op, const Values& inputs) {
  Shape shape;
  for (const Value& input : inputs) {
    if (input.made_by<Broadcast>() == nullptr) return {};
    shape = broadcast_shapes(shape, input.input(0).shape());
  }
  if (shape == inputs[0].shape()) return {};
  Values smaller;
  for (const Value& input : inputs) smaller.push_back(broadcast_to(input.input(0), shape));
  Values results = fold(*op, smaller, op->infer(types_of(smaller)));
  if (results.empty()) results = ir::apply(op, smaller);
  return broadcast_to(results[0], inputs[0].shape());
}

// The builders merge a view with one of its own kind. A view of a broadcast scalar is a broadcast scalar.
Value simplify_view(const Node& node, const Value& x) {
  const Shape& shape = node.types()[0].shape;
  if (x.made_by<Broadcast>() != nullptr && x.input(0).size() == 1) return broadcast_to(reshape(x.input(0), {}), shape);
  if (node.as<Reshape>() != nullptr) return reshape(x, shape);
  if (node.as<Broadcast>() != nullptr) return broadcast_to(x, shape);
  if (const auto* op = node.as<Transpose>()) return transpose(x, op->order);
  return {};
}

// A decoder that starts a sequence joins its keys to an empty past.
Value without_empty_parts(const Concat& op, Values parts) {
  const bool had_empty = std::erase_if(parts, [&](const Value& x) { return x.dim(op.axis) == 0; }) > 0;
  return had_empty && !parts.empty() ? concat(parts, op.axis) : Value();
}

Values simplify_node(const NodePtr& node, const Values& inputs) {
  if (inputs.empty()) return {};
  const auto one = [](const Value& value) { return value ? Values{value} : Values{}; };
  if (node->as<View>() != nullptr) return one(simplify_view(*node, inputs[0]));
  try {
    if (Values folded = fold(node->op(), inputs, node->types()); !folded.empty()) return folded;
  } catch (...) {
    rethrow_at(node->origin());
  }
  if (const auto* op = node->as<Concat>()) return one(without_empty_parts(*op, inputs));
  if (const auto* op = node->as<Elementwise>()) {
    if (const Value simpler = without_identities(op->fn, inputs)) return {simpler};
  } else if (node->as<Convert>() == nullptr) {
    return {};
  }
  return one(before_broadcasting(node->shared_op(), inputs));
}

}  // namespace

ir::Values simplify(const ir::Values& outputs) { return ir::rewrite(outputs, simplify_node); }

}  // namespace burnish::compile
