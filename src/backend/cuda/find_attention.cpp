#include "backend/cuda/find_attention.h"

#include <cmath>

#include "backend/cuda/passes.h"
#include "graph/builder.h"
#include "ops/attention.h"
#include "ops/softmax.h"

namespace burnish::cuda {
namespace {

using namespace ir;

bool is_transpose_of(const Value& a, const Value& b) {
  const Placement first = placement_of(a);
  const Placement second = placement_of(matrix_transpose(b));
  return first.base == second.base && first.layout == second.layout;
}

class AttentionFinder {
 public:
  explicit AttentionFinder(const Values& outputs) {
    for (const NodePtr& node : topological_order(outputs)) {
      for (const Value& input : node->inputs()) readers_[input].emplace_back(node, 0);
    }
    for (const Value& output : outputs) readers_[output].emplace_back();
  }

  std::optional<FoundAttention> around(const Value& weights) const {
    FoundAttention found{weights.node(), weights.made_by<Softmax>()->guarded};
    const Value& scores = weights.input(0);
    bool has_scores = find_scores(scores, found);
    for (size_t side = 0; side < 2 && !has_scores && is(scores, Fn::Add) && sole_reader(scores); ++side) {
      found.mask = scores.input(1 - side);
      has_scores = find_scores(scores.input(side), found);
    }
    if (!has_scores) return std::nullopt;
    Value slopes;
    for (const Value& reader : readers_.at(weights)) {
      if (!found.y && multiplies(reader, 0, weights)) {
        found.y = reader;
        found.v = reader.input(1);
      } else if (!slopes && reader && reader.made_by<SoftmaxBackward>() != nullptr && reader.input(0) == weights) {
        slopes = reader;
      } else if (!found.dv && multiplies(sole_reader(reader), 0, reader) && is_transpose_of(reader, weights)) {
        found.dv = sole_reader(reader);
      } else {
        return std::nullopt;
      }
    }
    return found.y && (slopes ? find_gradients(slopes, found) : !found.dv) ? std::optional(found) : std::nullopt;
  }

 private:
  static bool multiplies(const Value& product, size_t position, const Value& x) {
    return product && product.made_by<MatMul>() != nullptr && product.input(position) == x &&
           product.input(1 - position) != x;
  }

  Value sole_reader(const Value& x) const {
    const auto found = readers_.find(x);
    return found != readers_.end() && found->second.size() == 1 ? found->second[0] : Value();
  }

  bool find_scores(Value x, FoundAttention& found) const {
    found.scale = 1;
    for (; sole_reader(x) && as_scaling(x); x = as_scaling(x)->first) found.scale *= as_scaling(x)->second;
    if (!sole_reader(x) || x.made_by<MatMul>() == nullptr || !std::isnormal(found.scale) || found.scale < 0)
      return false;
    found.q = x.input(0);
    found.keys = x.input(1);
    return true;
  }

  bool find_gradients(Value slopes, FoundAttention& found) const {
    const Value of_weights = slopes.input(1);
    if (!sole_reader(of_weights) || of_weights.made_by<MatMul>() == nullptr) return false;
    found.dy = of_weights.input(0);
    if (!is_transpose_of(of_weights.input(1), found.v) || (found.dv && found.dv.input(1) != found.dy)) return false;
    double scale = 1;
    for (; sole_reader(slopes) && as_scaling(sole_reader(slopes)); slopes = sole_reader(slopes))
      scale *= as_scaling(sole_reader(slopes))->second;
    for (const Value& reader : readers_.at(slopes)) {
      if (!found.dq && multiplies(reader, 0, slopes) && is_transpose_of(reader.input(1), found.keys)) {
        found.dq = reader;
      } else if (!found.dkeys && multiplies(reader, 1, slopes) && is_transpose_of(reader.input(0), found.q)) {
        found.dkeys = reader;
      } else {
        return false;
      }
    }
    return std::abs(scale - found.scale) <= 1e-6 * found.scale;
  }

  std::unordered_map<Value, Values> readers_;  // with no value for an output
};

// cuDNN has one factor for all scores, and gives no gradient for a mask.
std::optional<FoundAttention> in_composite(const NodePtr& node) {
  const auto* forward = node->as<Attention>();
  const auto* backward = node->as<AttentionBackward>();
  if (forward == nullptr && (backward == nullptr || backward->gives_bias)) return std::nullopt;
  const Values& x = node->inputs();
  FoundAttention found{.softmax = node,
                       .is_guarded = forward != nullptr ? forward->guarded : backward->guarded,
                       .q = x[Attention::kQueries],
                       .keys = x[Attention::kKeys],
                       .v = x[Attention::kValues],
                       .scale = uniform_value(x[Attention::kFactor]).value_or(0)};
  if (!std::isnormal(found.scale) || found.scale < 0) return std::nullopt;
  if (uniform_value(x[Attention::kBias]) != 0) found.mask = x[Attention::kBias];
  if (forward != nullptr) {
    found.y = {node, 0};
  } else {
    found.dy = x[Attention::kOperands];
    found.dq = {node, 0};
    found.dk = {node, 1};
    found.dv = {node, 2};
  }
  return found;
}

}  // namespace

std::optional<std::pair<Value, double>> as_scaling(const Value& x) {
  if (x.dtype() != DType::Float32 || !(is(x, Fn::Mul) || is(x, Fn::Scale) || is(x, Fn::Div))) return std::nullopt;
  if (const auto number = uniform_value(x.input(1)))
    return std::pair(x.input(0), is(x, Fn::Div) ? 1 / *number : *number);
  const auto number = is(x, Fn::Div) ? std::nullopt : uniform_value(x.input(0));
  return number ? std::optional(std::pair(x.input(1), *number)) : std::nullopt;
}

std::vector<FoundAttention> find_attention(const Values& outputs) {
  const AttentionFinder finder(outputs);
  std::vector<FoundAttention> all;
  for (const NodePtr& node : topological_order(outputs)) {
    if (node->is_static()) continue;
    const Type& type = node->types()[0];
    if (type.dtype != DType::Float32 || type.rank() < 3 || type.size() == 0) continue;
    const auto* softmax = node->as<Softmax>();
    const auto found = softmax != nullptr && !softmax->logarithm ? finder.around({node, 0}) : in_composite(node);
    if (found && found->q.size() > 0 && found->v.size() > 0) all.push_back(*found);
  }
  return all;
}

}  // namespace burnish::cuda
