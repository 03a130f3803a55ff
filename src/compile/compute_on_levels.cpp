#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "compile/passes.h"
#include "compile/quantized_value.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/reference.h"
#include "ops/levels.h"

namespace burnish::compile {
namespace {

using namespace ir;

constexpr int64_t kLevelCount = UINT8_MAX + 1;

// Activations whose scale and zero point are constants.
struct FixedLevels {
  Value levels;
  double scale, zero_point;

  static std::optional<FixedLevels> of(const Value& x) {
    const auto value = QuantizedValue::of_activations(x);
    const auto scale = value ? constant_scalar(value->scale) : std::nullopt;
    const auto zero_point = value ? constant_scalar(value->zero_point) : std::nullopt;
    if (!scale || !zero_point || !(*scale > 0) || !std::isfinite(*scale)) return std::nullopt;
    return FixedLevels{value->levels, *scale, *zero_point};
  }

  Value numbers(const Value& others) const { return (convert(others, DType::Float32) - zero_point) * scale; }
};

// What a QuantizeToLevels with constant operands does.
struct Requantizer {
  double divisor;
  LevelRange range;

  Value operator()(const Value& x) const {
    const Values operands{x, scalar(divisor, DType::Float32), scalar(range.zero_point, DType::Float32)};
    return make<QuantizeToLevels>(operands, range.low, range.high);
  }

  // Rounding keeps order, so a clamp before it is a narrower range.
  Requantizer after_clamp(double low, double high) const {
    const auto level_of = [&](double bound) {
      const double level = std::nearbyint(static_cast<float>(bound) / static_cast<float>(divisor)) + range.zero_point;
      return static_cast<int>(std::clamp<double>(level, range.low, range.high));
    };
    return {divisor, {range.zero_point, level_of(low), level_of(high)}};
  }
};

// An element-wise function of one tensor of levels, as its values at each level.
class LevelFunction {
 public:
  const Value& levels() const { return levels_; }

  // Absent for any other kind of value.
  Value at_each_level(const Value& x) {
    constexpr size_t kMostNodes = 48;
    if (const auto known = values_.find(x); known != values_.end()) return known->second;
    if (values_.size() == kMostNodes) return {};
    values_[x] = {};
    const Value result = derive(x);
    return values_[x] = result;
  }

 private:
  Value derive(const Value& x) {
    if (x.node()->is_static()) {
      const Value same = repeated_scalar(x);
      return same ? broadcast_to(same, {kLevelCount}) : Value();
    }
    if (x.made_by<LookUpLevels>() != nullptr) {
      const Value indices = at_each_level(x.input(0));
      return indices ? gather(x.input(1), indices, 0) : Value();
    }
    if (x.dtype() == DType::UInt8) {
      if (!levels_) levels_ = x;
      return levels_ == x ? convert(iota(kLevelCount), DType::UInt8) : Value();
    }
    if (x.made_by<Elementwise>() == nullptr && x.made_by<Convert>() == nullptr) return {};
    Values operands = x.node()->inputs();
    for (Value& operand : operands) {
      operand = at_each_level(operand);
      if (!operand) return {};
    }
    return ir::apply(x.node()->shared_op(), operands)[0];
  }

  Value levels_;
  std::unordered_map<Value, Value> values_;
};

Value as_look_up(const Value& x, const Requantizer& requantize) {
  const auto source = FixedLevels::of(x);
  LevelFunction function;
  const Value numbers = function.at_each_level(source ? source->numbers(source->levels) : x);
  if (!numbers || !function.levels()) return {};
  const Array table = ReferenceEvaluator()(requantize(numbers));
  const bool is_identity = table.identical(ReferenceEvaluator()(convert(iota(kLevelCount), DType::UInt8)));
  return is_identity ? function.levels() : make<LookUpLevels>({function.levels(), constant(table)});
}

Value as_combination(const Value& x, const Requantizer& requantize) {
  if (!is(x, Fn::Add) && !is(x, Fn::Mul)) return {};
  const auto first = FixedLevels::of(x.input(0)), second = FixedLevels::of(x.input(1));
  if (!first || !second) return {};
  const auto grid = [](const FixedLevels& operand, double divisor) {
    return CombineLevels::Grid{static_cast<float>(operand.scale / divisor), static_cast<float>(operand.zero_point)};
  };
  return make<CombineLevels>({first->levels, second->levels}, is(x, Fn::Mul), grid(*first, requantize.divisor),
                             grid(*second, is(x, Fn::Mul) ? 1 : requantize.divisor), requantize.range);
}

Value as_integer_convolution(const Node& node, const Values& inputs) {
  const auto* convolution = node.as<Convolution>();
  if (convolution != nullptr ? convolution->direction != Convolution::Direction::Forward : inputs[0].rank() != 2)
    return {};
  const auto x = QuantizedValue::of_activations(inputs[0]);
  const auto w = x ? QuantizedValue::of_weights(inputs[1]) : std::nullopt;
  const int64_t channels = inputs[1].dim(-1);
  if (!w || node.types()[0].size() == 0 || inputs[1].size() / channels > IntegerConvolution::kMostTerms) return {};
  const Value levels = convolution != nullptr ? x->levels : expand_dims(x->levels, 1);
  const Value weights = convolution != nullptr ? w->levels : expand_dims(w->levels, 0);
  const Values operands{levels,
                        weights,
                        x->zero_point,
                        broadcast_to(w->zero_point, {channels}),
                        x->scale * broadcast_to(w->scale, {channels}),
                        zeros({DType::Float32, {channels}})};
  const ConvGeometry geometry = convolution != nullptr
                                    ? convolution->geometry
                                    : ConvGeometry(levels.shape(), weights.shape(), Window::of({1}), 1);
  return reshape(make<IntegerConvolution>(operands, geometry), node.types()[0].shape);
}

Value as_level_pool(const Window& window, const Value& x) {
  // The kernel reads the padding too.
  constexpr int64_t kMostTaps = 1024;
  const auto source = always_meets_input(window) && window.taps() <= kMostTaps ? FixedLevels::of(x) : std::nullopt;
  return source ? source->numbers(make<MaxPoolLevels>({source->levels}, window)) : Value();
}

Value as_level_sum(const Reduce& op, const Value& x, const Shape& shape) {
  constexpr int64_t kMostRows = INT32_MAX / UINT8_MAX, kFewestColumns = 8;
  if (op.fn != Fn::Add || x.dtype() != DType::Float32 || op.axes.empty() ||
      op.axes.back() - op.axes.front() + 1 != std::ssize(op.axes))
    return {};
  const int64_t rows = element_count(x.shape(), op.axes.front(), op.axes.back() + 1);
  const int64_t columns = element_count(x.shape(), op.axes.back() + 1, x.rank());
  const auto source = rows <= kMostRows && columns >= kFewestColumns ? FixedLevels::of(x) : std::nullopt;
  if (!source) return {};
  const Value levels = reshape(source->levels, {-1, rows, columns});
  return reshape(make<SumLevels>({levels}, static_cast<int>(source->zero_point)), shape) * source->scale;
}

class LevelRewriter {
 public:
  explicit LevelRewriter(const Values& outputs) : users_(outputs) {}

  Values operator()(const NodePtr& node, const Values& inputs) {
    Values results = reapply(node, inputs);
    if (node->is_static()) return results;
    if (const Value replaced = replacement_for(node, inputs)) results[0] = replaced;
    if (users_.of({node, 0}).size() > 1) shared_.insert(behind_reshapes(results[0]));
    return results;
  }

 private:
  using enum IntegerConvolution::Position;

  static Value behind_reshapes(Value x) {
    while (x.made_by<Reshape>() != nullptr) x = Value(x.input(0));
    return x;
  }

  Value replacement_for(const NodePtr& node, const Values& inputs) {
    if (node->as<MatMul>() != nullptr || node->as<Convolution>() != nullptr)
      return as_integer_convolution(*node, inputs);
    if (const auto* op = node->as<Elementwise>()) return with_epilogue(op->fn, inputs);
    if (const auto* op = node->as<Reduce>()) return as_level_sum(*op, inputs[0], node->types()[0].shape);
    if (const auto* op = node->as<MaxPool>())
      return users_.of({node, 1}).empty() ? as_level_pool(op->window, inputs[0]) : Value();
    const auto* op = node->as<QuantizeToLevels>();
    const auto divisor = op != nullptr ? constant_scalar(inputs[1]) : std::nullopt;
    const auto zero_point = op != nullptr ? constant_scalar(inputs[2]) : std::nullopt;
    if (!divisor || !zero_point || !(*divisor > 0) || !std::isfinite(*divisor)) return {};
    return quantized(inputs[0], {*divisor, {static_cast<int>(*zero_point), op->low, op->high}});
  }

  // The integer product that gives x in floats, if nothing else reads it.
  Value sole_product(const Value& x) const {
    const Value product = behind_reshapes(x);
    const auto* op = product.made_by<IntegerConvolution>();
    return op != nullptr && !op->range && !shared_.contains(product) ? product : Value();
  }

  // Multiplies or divides the product's result.
  static void rescale(Values& operands, Fn fn, const Value& factor) {
    operands[kScales] = map(fn, {operands[kScales], factor});
    if (uniform_value(operands[kBias]) != 0) operands[kBias] = map(fn, {operands[kBias], factor});
  }

  Value with_epilogue(Fn fn, const Values& inputs) const {
    const size_t sides = fn == Fn::Add || fn == Fn::Mul ? 2 : fn == Fn::Div ? 1 : 0;
    for (size_t side = 0; side < sides; ++side) {
      const Value product = sole_product(inputs[side]);
      const Value other = product ? per_channel(inputs[1 - side], product.shape()) : Value();
      if (!other) continue;
      Values operands = product.node()->inputs();
      if (fn == Fn::Add) {
        operands[kBias] = operands[kBias] + other;
      } else {
        rescale(operands, fn, other);
      }
      const OriginScope scope(*product.node());
      return reshape(reapply(product.node(), operands)[0], inputs[side].shape());
    }
    return {};
  }

  Value quantized(const Value& x, const Requantizer& requantize, int depth = 0) const {
    constexpr int kDeepest = 4;
    if (is(x, Fn::Clamp) && depth < kDeepest && !shared_.contains(x)) {
      const auto low = uniform_value(x.input(1)), high = uniform_value(x.input(2));
      if (low && high && *low <= *high) return quantized(x.input(0), requantize.after_clamp(*low, *high), depth + 1);
    }
    if (const Value product = sole_product(x)) {
      Values operands = product.node()->inputs();
      rescale(operands, Fn::Div, scalar(requantize.divisor, DType::Float32));
      const OriginScope scope(*product.node());
      const ConvGeometry& geometry = product.made_by<IntegerConvolution>()->geometry;
      return reshape(make<IntegerConvolution>(operands, geometry, requantize.range), x.shape());
    }
    if (const Value levels = as_look_up(x, requantize)) return levels;
    if (const Value levels = as_combination(x, requantize)) return levels;
    if (const auto* joined = x.made_by<Concat>(); joined != nullptr && depth < kDeepest && !shared_.contains(x)) {
      Values parts = x.node()->inputs();
      for (Value& part : parts) part = quantized(part, requantize, depth + 1);
      return concat(parts, joined->axis);
    }
    return requantize(x);
  }

  LazyUsers users_;
  std::unordered_set<Value> shared_;  // in the new graph
};

bool has_computed_bytes(const Values& outputs) {
  return std::ranges::any_of(topological_order(outputs), [](const NodePtr& node) {
    const DType dtype = node->types().empty() ? DType::Bool : node->types()[0].dtype;
    return !node->is_static() && (dtype == DType::UInt8 || dtype == DType::Int8);
  });
}

}  // namespace

ir::Values compute_on_levels(const ir::Values& outputs) {
  const Values values = recognize_quantizing(outputs);
  if (!has_computed_bytes(values)) return outputs;
  return merge_common(simplify(rewrite(values, LevelRewriter(values))));
}

}  // namespace burnish::compile
