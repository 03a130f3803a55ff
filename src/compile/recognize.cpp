#include <cmath>
#include <numbers>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::compile {
namespace {

using namespace ir;

// Exporters round their constants to float32.
bool is_about(double number, double expected) { return std::abs(number - expected) <= 2e-7 * std::abs(expected); }

// A product, with its uniform factors and divisors multiplied out.
struct Factors {
  double number = 1;
  Values values;

  explicit Factors(const Value& x) { add(x, 0); }

 private:
  void add(const Value& x, int depth) {
    constexpr int kDeepest = 3;
    if (const auto uniform = uniform_value(x)) {
      number *= *uniform;
    } else if (depth < kDeepest && is(x, Fn::Mul)) {
      add(x.input(0), depth + 1);
      add(x.input(1), depth + 1);
    } else if (const auto divisor = depth < kDeepest && is(x, Fn::Div) ? uniform_value(x.input(1)) : std::nullopt) {
      number /= *divisor;
      add(x.input(0), depth + 1);
    } else {
      values.push_back(x);
    }
  }
};

// For x + number, in either order: x, and the number.
std::optional<std::pair<Value, double>> as_offset(const Value& sum) {
  for (size_t side = 0; side < 2 && is(sum, Fn::Add); ++side) {
    if (const auto number = uniform_value(sum.input(side))) return std::pair(sum.input(1 - side), *number);
  }
  return std::nullopt;
}

// x * (1 + erf(x / sqrt(2))) / 2, however it is grouped.
Value as_gelu(const Value& y) {
  const Factors outer(y);
  for (size_t side = 0; side < 2 && outer.values.size() == 2 && outer.number == 0.5; ++side) {
    const auto offset = as_offset(outer.values[side]);
    if (!offset || offset->second != 1 || !is(offset->first, Fn::Erf)) continue;
    const Value& x = outer.values[1 - side];
    const Factors inner(offset->first.input(0));
    if (inner.values == Values{x} && is_about(inner.number, 1 / std::numbers::sqrt2)) return map(Fn::Gelu, {x});
  }
  return {};
}

Value unbroadcast(const Value& x) { return x.made_by<Broadcast>() != nullptr ? x.input(0) : x; }

// What `mean` averages along its last axis.
Value averaged_by(const Value& mean) {
  const auto* total = is(mean, Fn::Div) ? mean.input(0).made_by<Reduce>() : nullptr;
  if (total == nullptr || total->fn != Fn::Add || total->axes != Axes{mean.rank() - 1}) return {};
  const Value& x = mean.input(0).input(0);
  return uniform_value(mean.input(1)) == static_cast<double>(x.dim(-1)) ? x : Value();
}

Value as_vector(const Value& x) {
  const Value source = unbroadcast(x);
  return source.size() == x.dim(-1) && source.dim(-1) == x.dim(-1) ? reshape(source, {x.dim(-1)}) : Value();
}

// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon) * scale + bias, as exports before opset 17 spell it.
Value as_layer_norm(const Value& y) {
  if (!is(y, Fn::Add) || !is(y.input(0), Fn::Mul) || !is(y.input(0).input(0), Fn::Div) || y.rank() == 0) return {};
  const Value& centred = y.input(0).input(0).input(0);
  const Value deviation = unbroadcast(y.input(0).input(0).input(1));
  if (!is(centred, Fn::Sub) || !is(deviation, Fn::Sqrt) ||
      averaged_by(unbroadcast(centred.input(1))) != centred.input(0))
    return {};
  const auto variance = as_offset(deviation.input(0));
  const Value squares = variance ? averaged_by(variance->first) : Value();
  if (!squares || !is(squares, Fn::Mul) || squares.input(0) != centred || squares.input(1) != centred) return {};
  const Value scale = as_vector(y.input(0).input(1));
  const Value bias = as_vector(y.input(1));
  return scale && bias ? layer_norm(centred.input(0), scale, bias, variance->second).y : Value();
}

// where(isnan(p), 0, p) for a softmax p, which PyTorch's attention exports for rows that are wholly masked.
Value as_guarded_softmax(const Value& y) {
  if (!is(y, Fn::Select) || uniform_value(y.input(1)) != 0) return {};
  const Value& p = y.input(2);
  const auto* op = p.made_by<Softmax>();
  const Value& negated = y.input(0);
  if (op == nullptr || op->logarithm || !is(negated, Fn::Xor) || uniform_value(negated.input(1)) != 1) return {};
  const Value& same = negated.input(0);
  if (!is(same, Fn::Equal) || same.input(0) != p || same.input(1) != p) return {};
  return make<Softmax>({p.input(0)}, false, true);
}

}  // namespace

ir::Values recognize_composites(const ir::Values& outputs) {
  return rewrite(outputs, [](const NodePtr& node, const Values& inputs) -> Values {
    if (node->as<Elementwise>() == nullptr || !is_float(node->types()[0].dtype)) return {};
    Values spelled = reapply(node, inputs);
    for (const auto match : {as_gelu, as_layer_norm, as_guarded_softmax}) {
      if (const Value found = match(spelled[0])) return {found};
    }
    return spelled;
  });
}

}  // namespace burnish::compile
