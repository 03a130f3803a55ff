#include "compile/quantized_value.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/reference.h"
#include "ops/levels.h"

namespace burnish::compile {
namespace {

using namespace ir;

// What a signed level is taken plus.
constexpr int kSignedOffset = -INT8_MIN;

bool is_byte(DType dtype) { return dtype == DType::UInt8 || dtype == DType::Int8; }
Value float_scalar(double number) { return scalar(number, DType::Float32); }

Value behind_views(Value x) {
  while (x.made_by<View>() != nullptr) x = Value(x.input(0));
  return x;
}

// Walks from a value down to its levels, and takes the scale and the zero point off on the way.
class Peeler {
 public:
  Peeler(const Value& x, bool takes_vectors) : rest_(x), takes_vectors_(takes_vectors) {
    constexpr int kLongestChain = 24;
    for (int link = 0; link < kLongestChain && peel(); ++link) rest_ = Value(rest_.input(0));
  }

  const Value& rest() const { return rest_; }

  QuantizedValue with(const Value& levels) const {
    return {seen(levels), zero_point_ ? zero_point_ : float_scalar(0), scale_ ? scale_ : float_scalar(1)};
  }

 private:
  // A value of the rest's shape, through the views that were passed.
  Value seen(Value x) const {
    for (const NodePtr& view : views_ | std::views::reverse) {
      Values operands = view->inputs();
      operands[0] = x;
      x = ir::apply(view->shared_op(), operands)[0];
    }
    return x;
  }

  bool peel() {
    if (rest_.made_by<View>() != nullptr || (rest_.made_by<Gather>() != nullptr && !takes_vectors_)) {
      views_.push_back(rest_.node());
      return true;
    }
    const bool scales = (is(rest_, Fn::Mul) || is(rest_, Fn::Div)) && !zero_point_;
    if (rest_.dtype() != DType::Float32 || !(scales || is(rest_, Fn::Sub))) return false;
    Value operand = repeated_scalar(rest_.input(1));
    if (!operand && takes_vectors_) {
      const Value whole = seen(rest_.input(1));
      operand = per_channel(whole, whole.shape());
    }
    if (!operand) return false;
    if (!scales) {
      zero_point_ = zero_point_ ? zero_point_ + operand : operand;
    } else if (is(rest_, Fn::Mul)) {
      scale_ = scale_ ? scale_ * operand : operand;
    } else {
      scale_ = (scale_ ? scale_ : float_scalar(1)) / operand;
    }
    return true;
  }

  Value rest_, zero_point_, scale_;
  std::vector<NodePtr> views_;
  bool takes_vectors_;
};

// True if every element is known to be a whole number from `lowest` to 255 more.
bool holds_levels(const Value& x, int lowest) {
  if (!x.node()->is_static()) {
    const Value source = behind_views(x);
    return lowest == 0 && source.made_by<Convert>() != nullptr && source.input(0).dtype() == DType::UInt8;
  }
  return std::ranges::all_of(ReferenceEvaluator()(x).to_vector<double>(), [&](double number) {
    return number == std::round(number) && number >= lowest && number <= lowest + UINT8_MAX;
  });
}

Value shifted_by(const Value& x, int offset) { return offset == 0 ? x : x + offset; }

Value unsigned_levels(const Value& bytes) {
  if (bytes.dtype() == DType::UInt8) return bytes;
  return make<QuantizeToLevels>({convert(bytes, DType::Float32), float_scalar(1), float_scalar(kSignedOffset)});
}

// Of the element-wise node behind x, seen through the same views. Earlier passes move some work before a view.
Value first_operand_behind_views(const Value& x) {
  if (x.made_by<View>() == nullptr) return x.input(0);
  return ir::apply(x.node()->shared_op(), {first_operand_behind_views(x.input(0))})[0];
}

// In level + select(level == shifted, x - stop_gradient(x), 0), the second term is zero and only carries a derivative.
Value without_straight_through(const Value& sum) {
  if (!is(sum, Fn::Add) || !is(sum.input(1), Fn::Select)) return {};
  const Values& choice = sum.input(1).node()->inputs();
  if (!is(choice[0], Fn::Equal) || !is(choice[1], Fn::Sub) || uniform_value(choice[2]) != 0) return {};
  const Value level = behind_views(sum.input(0));
  const Value stopped = behind_views(choice[1].input(1));
  const bool matches = is(level, Fn::Clamp) && is(level.input(0), Fn::StopGradient) && is(stopped, Fn::StopGradient) &&
                       behind_views(choice[0].input(0)) == level &&
                       behind_views(stopped.input(0)) == behind_views(choice[1].input(0));
  return matches ? sum.input(0) : Value();
}

// clamp(stop_gradient(round(x / divisor) + zero_point), the bounds of a byte), of which parts may have been left out.
Value as_quantized(const Value& shifted, const Value& low, const Value& high) {
  const auto lowest = uniform_value(low);
  if (!lowest || (*lowest != 0 && *lowest != INT8_MIN) || uniform_value(high) != *lowest + UINT8_MAX) return {};
  const auto offset = static_cast<int>(-*lowest);
  const Value& sum = shifted.input(0);
  const bool has_zero_point = is(sum, Fn::Add);
  const Value& rounded = has_zero_point ? sum.input(0) : sum;
  if (!is(behind_views(rounded), Fn::Round)) return {};
  const Value quotient = first_operand_behind_views(rounded);
  Values operands{quotient, float_scalar(1), has_zero_point ? repeated_scalar(sum.input(1)) : float_scalar(0)};
  const Value division = behind_views(quotient);
  if (!operands[2] || !holds_levels(operands[2], -offset)) {
    operands = {sum, float_scalar(1), float_scalar(0)};
  } else if (const Value divisor = is(division, Fn::Div) ? repeated_scalar(division.input(1)) : Value()) {
    operands = {first_operand_behind_views(quotient), divisor, operands[2]};
  }
  operands[2] = shifted_by(operands[2], offset);
  const Value levels = convert(make<QuantizeToLevels>(operands), DType::Float32);
  return offset == 0 ? levels : levels - offset;
}

}  // namespace

ir::Value repeated_scalar(const ir::Value& x) {
  const Value source = behind_views(x);
  return source.size() == 1 ? reshape(source, {}) : Value();
}

std::optional<double> constant_scalar(const ir::Value& x) {
  if (!x.node()->is_static()) return std::nullopt;
  return ReferenceEvaluator()(x).get<double>(0);
}

ir::Value per_channel(const ir::Value& x, const Shape& shape) {
  if (const Value same = repeated_scalar(x)) return same;
  std::vector<const View*> views;
  Value source = x;
  for (; source.made_by<View>() != nullptr; source = Value(source.input(0))) views.push_back(source.made_by<View>());
  if (source.size() != shape.back()) return {};
  std::optional<Layout> layout = Layout::dense(source.shape());
  for (; layout && !views.empty(); views.pop_back()) layout = views.back()->layout(*layout);
  if (layout) layout = layout->reshaped(shape);
  if (!layout || std::exchange(layout->strides.back(), 0) != 1 || !layout->is_uniform()) return {};
  return reshape(source, {shape.back()});
}

std::optional<QuantizedValue> QuantizedValue::of_activations(const ir::Value& x) {
  if (x.node()->is_static() || x.dtype() != DType::Float32 || x.size() == 0) return std::nullopt;
  const Peeler peeler(x, false);
  const Value& rest = peeler.rest();
  if (rest.made_by<Convert>() == nullptr || !is_byte(rest.input(0).dtype())) return std::nullopt;
  QuantizedValue result = peeler.with(unsigned_levels(rest.input(0)));
  if (rest.input(0).dtype() == DType::Int8) result.zero_point = result.zero_point + kSignedOffset;
  if (result.levels.node()->is_static() || !holds_levels(result.zero_point, 0)) return std::nullopt;
  return result;
}

std::optional<QuantizedValue> QuantizedValue::of_weights(const ir::Value& x) {
  if (!x.node()->is_static() || x.dtype() != DType::Float32 || x.size() == 0) return std::nullopt;
  const Peeler peeler(x, true);
  const Value& rest = peeler.rest();
  if (rest.made_by<Convert>() == nullptr || !is_byte(rest.input(0).dtype())) return std::nullopt;
  QuantizedValue result = peeler.with(rest.input(0));
  if (!holds_levels(result.zero_point, result.levels.dtype() == DType::Int8 ? INT8_MIN : 0)) return std::nullopt;
  return result;
}

ir::Values recognize_quantizing(const ir::Values& outputs) {
  const Values plain = rewrite(outputs, [](const NodePtr& node, const Values& inputs) {
    return without_straight_through({node, 0}) ? Values{inputs[0]} : Values();
  });
  LazyUsers users(plain);
  return rewrite(plain, [&](const NodePtr& node, const Values& inputs) -> Values {
    const Value level(node, 0);
    if (!is(level, Fn::Clamp) || level.dtype() != DType::Float32 || level.size() == 0 ||
        !is(inputs[0], Fn::StopGradient) || users.of(level.input(0)).size() != 1)
      return {};
    const Value levels = as_quantized(inputs[0], inputs[1], inputs[2]);
    return levels ? Values{levels} : Values();
  });
}

}  // namespace burnish::compile
