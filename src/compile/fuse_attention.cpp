#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/attention.h"
#include "ops/softmax.h"

namespace burnish::compile {
namespace {

using namespace ir;

// What lies between the two products: reshapes, one softmax, and scalings and masks, each with its operand that holds
// the scores.
struct Link {
  NodePtr node;
  size_t scores;
};

struct AttentionPath {
  NodePtr first_product;
  std::vector<Link> links;  // from the second product back
  const Softmax* softmax = nullptr;
};

// The operands through which the scores may come.
std::vector<size_t> affine_operands(const Value& y) {
  const auto is_number = [&](size_t position) { return uniform_value(y.input(position)).has_value(); };
  if (y.made_by<Reshape>() != nullptr)
    return y.rank() > 0 && y.input(0).rank() > 0 && y.dim(-1) == y.input(0).dim(-1) ? std::vector<size_t>{0}
                                                                                    : std::vector<size_t>{};
  if (is(y, Fn::Add)) return {0, 1};
  if (is(y, Fn::Select)) return {1, 2};
  if (is(y, Fn::Mul) && is_number(0)) return {1};
  // Exporters clamp masked scores to the lowest finite number, which only the bias can pass.
  constexpr double kFar = 1e30;
  const bool has_floor = (is(y, Fn::Max) || is(y, Fn::Clamp)) && uniform_value(y.input(1)).value_or(0) < -kFar &&
                         (is(y, Fn::Max) || uniform_value(y.input(2)).value_or(0) > kFar);
  if (has_floor || is(y, Fn::Sub) || ((is(y, Fn::Mul) || is(y, Fn::Div)) && is_number(1))) return {0};
  return {};
}

bool follow_scores(const Value& y, LazyUsers& users, AttentionPath& path) {
  constexpr size_t kLongestPath = 12;
  if (users.of(y).size() != 1 || path.links.size() > kLongestPath) return false;
  if (y.made_by<MatMul>() != nullptr) {
    path.first_product = y.node();
    return path.softmax != nullptr && y.rank() > 2;
  }
  const Softmax* before = path.softmax;
  const auto* softmax = y.made_by<Softmax>();
  if (softmax != nullptr && (before != nullptr || softmax->logarithm)) return false;
  if (softmax == nullptr && before == nullptr && y.made_by<Reshape>() == nullptr) return false;
  for (const size_t position : softmax != nullptr ? std::vector<size_t>{0} : affine_operands(y)) {
    path.softmax = softmax != nullptr ? softmax : before;
    path.links.push_back({y.node(), position});
    if (follow_scores(y.input(position), users, path)) return true;
    path.links.pop_back();
  }
  path.softmax = before;
  return false;
}

// The coarsest shape of the scores that splits each of the shapes that they take. Heads may be folded into the batch at
// one step, or into the queries where they share keys. Empty if there is none.
Shape finest_shape(const AttentionPath& path) {
  const Shape& last = path.first_product->types()[0].shape;
  std::set<int64_t> counts;
  const auto add_counts = [&](const Shape& shape) {
    for (int64_t axes = 1; axes < std::ssize(shape); ++axes) counts.insert(element_count(shape, 0, axes));
  };
  add_counts(last);
  for (const Link& link : path.links) add_counts(link.node->types()[0].shape);
  Shape shape;
  int64_t before = 1;
  for (const int64_t count : counts) {
    if (count % before != 0) return {};
    shape.push_back(count / std::exchange(before, count));
  }
  shape.push_back(last.back());
  return shape;
}

// Reshapes before it broadcasts, so that nothing is copied.
Value in_finer_shape(const Value& x, const Shape& finer) {
  if (x.made_by<Broadcast>() == nullptr) return reshape(x, finer);
  Shape stored = finer;
  size_t next = 0;
  for (int64_t axis = 0; axis + 1 < x.rank(); ++axis) {
    for (int64_t count = 1; count < x.dim(axis); count *= finer[next++]) {
      if (x.input(0).dim(axis) == 1) stored[next] = 1;
    }
  }
  stored.back() = x.input(0).dim(-1);
  return broadcast_to(reshape(x.input(0), stored), finer);
}

// A matrix for each batch entry, repeated for the heads that share it.
Value for_each_head(const Value& matrices, const Shape& scores) {
  const int64_t count = element_count(matrices.shape(), 0, matrices.rank() - 2);
  Shape shape(scores.begin(), scores.end() - 2);
  shape.insert(shape.end(), {matrices.dim(-2), matrices.dim(-1)});
  Shape stored = shape;
  for (int64_t axis = 0; axis + 2 < std::ssize(shape); ++axis) {
    if (element_count(shape, 0, axis) >= count) stored[axis] = 1;
  }
  return broadcast_to(reshape(matrices, stored), shape);
}

class AttentionFuser {
 public:
  explicit AttentionFuser(const Values& outputs) : users_(outputs) {}

  Values operator()(const NodePtr& node, const Values& inputs) {
    operands_[node.get()] = inputs;
    AttentionPath path;
    const Type& type = node->types()[0];
    if (node->as<MatMul>() == nullptr || type.dtype != DType::Float32 || type.rank() < 3 || type.size() == 0 ||
        !follow_scores(node->inputs()[0], users_, path))
      return {};
    const Shape shape = finest_shape(path);
    // A few queries are bound by reading the keys, and hold few scores.
    constexpr int64_t kFewestQueries = 8;
    const Values& multiplied = operands_.at(path.first_product.get());
    if (shape.empty() || std::min({shape.end()[-2], multiplied[0].dim(-2), inputs[0].dim(-2)}) < kFewestQueries ||
        multiplied[0].size() == 0 || path.first_product->is_static())
      return {};
    const auto [factor, bias] = factor_and_bias(path, shape);
    Shape queries = shape;
    queries.back() = multiplied[0].dim(-1);
    const Values operands{reshape(multiplied[0], queries), for_each_head(multiplied[1], shape),
                          for_each_head(inputs[1], shape), factor, bias};
    return {reshape(make<Attention>(operands, path.softmax->guarded), type.shape)};
  }

 private:
  std::pair<Value, Value> factor_and_bias(const AttentionPath& path, const Shape& shape) const {
    Value factor = full({DType::Float32, shape}, 1);
    Value bias = zeros(factor.type());
    for (const auto& [node, scores] : path.links | std::views::reverse) {
      const auto* op = node->as<Elementwise>();
      if (op == nullptr) continue;
      Values operands = operands_.at(node.get());
      for (Value& operand : operands) operand = in_finer_shape(operand, shape);
      // Minus infinity in the bias hides a score by itself, so the factor may stay one number.
      if (op->fn == Fn::Select && uniform_value(operands[3 - scores]) != -INFINITY)
        factor = select(operands[0], scores == 1 ? Operand(factor) : 0, scores == 1 ? 0 : Operand(factor));
      if (op->fn == Fn::Max || op->fn == Fn::Clamp) factor = select(greater(bias, operands[1]), factor, 0);
      operands[scores] = factor;
      if (op->fn == Fn::Mul || op->fn == Fn::Div) factor = ir::apply(node->shared_op(), operands)[0];
      operands[scores] = bias;
      bias = ir::apply(node->shared_op(), operands)[0];
    }
    return {factor, bias};
  }

  LazyUsers users_;
  std::unordered_map<const Node*, Values> operands_;  // of the given graph's nodes, in the new graph
};

}  // namespace

ir::Values fuse_attention(const ir::Values& outputs) {
  const auto is_softmax = [](const NodePtr& node) { return node->as<Softmax>() != nullptr; };
  if (std::ranges::none_of(topological_order(outputs), is_softmax)) return outputs;
  return simplify(rewrite(outputs, AttentionFuser(outputs)));
}

}  // namespace burnish::compile
