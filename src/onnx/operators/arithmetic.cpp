#include "onnx/operators/common.h"
#include "onnx/operators/strings.h"

namespace burnish::importer {
namespace {

template <Fn Function>
Value unary(const Call& n) {
  return map(Function, {n[0]});
}

// Before opset 7, `axis` says where the second operand's axes start among the first's.
Value second_operand(const Call& n) {
  if (n.opset() >= 7 || !n.get_flag("broadcast") || !n.has("axis")) return n[1];
  Shape shape = n[1].shape();
  const int64_t trailing = n[0].rank() - normalize_axis(n.get_int("axis"), n[0].rank()) - n[1].rank();
  shape.insert(shape.end(), std::max<int64_t>(trailing, 0), 1);
  return reshape(n[1], shape);
}

template <Fn Function>
Value binary(const Call& n) {
  return map(Function, {n[0], second_operand(n)});
}

template <Fn Function>
Value swapped(const Call& n) {
  return map(Function, {second_operand(n), n[0]});
}

template <Fn Function>
Value folded(const Call& n) {
  Value result = n[0];
  for (const Value& operand : n.tensors(1)) result = map(Function, {result, operand});
  return result;
}

// Newer opsets round integers too, which changes nothing.
template <Fn Function>
Value rounding(const Call& n) {
  return is_integer(n[0].dtype()) ? n[0] : map(Function, {n[0]});
}

Value power(const Call& n) {
  const Value& base = n[0];
  const Value exponent = second_operand(n);
  if (exponent.size() == 1 && exponent.rank() <= base.rank()) {
    const std::optional<double> known = uniform_value(exponent);
    if (known == 1) return base;
    if (known == 2) return base * base;
    if (known == 3) return base * base * base;
  }
  const DType dtype = !is_float(base.dtype()) && is_float(exponent.dtype()) ? DType::Float64 : base.dtype();
  return convert(pow(convert(base, dtype), convert(exponent, dtype)), base.dtype());
}

// Unless `fmod` is set, the result has the divisor's sign.
Value modulo(const Call& n) {
  Value rest = map(Fn::Rem, {n[0], n[1]});
  if (n.get_flag("fmod")) return rest;
  const Value signs_differ = select(less(n[1], 0), greater(rest, 0), less(rest, 0));
  Value result = select(signs_differ, rest + n[1], rest);
  if (!is_float(result.dtype())) return result;
  return select(equal(rest, 0), abs(rest) * map(Fn::Sign, {n[1]}), result);  // a zero has that sign too
}

Value clip(const Call& n) {
  const Value& x = n[0];
  const auto bound = [&](std::string_view name, size_t position) {
    return n.has(name) ? scalar(n.get_float(name), x.dtype()) : n.optional(position);
  };
  const Value low = bound("min", 1);
  const Value high = bound("max", 2);
  if (is_float(x.dtype())) {
    return clamp(x, low ? Operand(as_scalar(low)) : -kInfinity, high ? Operand(as_scalar(high)) : kInfinity);
  }
  const Value raised = low ? maximum(x, as_scalar(low)) : x;
  return high ? minimum(raised, as_scalar(high)) : raised;
}

Value is_infinite(const Call& n) {
  const Value x = widened(n[0]);
  const auto detect = [&](std::string_view sign, double infinity) {
    return n.get_flag(sign, true) ? equal(x, infinity) : zeros({DType::Bool, x.shape()});
  };
  return logical_or(detect("detect_positive", kInfinity), detect("detect_negative", -kInfinity));
}

Value shift_bits(const Call& n) {
  if (!n.has("direction")) reject("the attribute 'direction' is missing");
  return map(n.get_choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Fn::ShiftLeft : Fn::ShiftRight, {n[0], n[1]});
}

Value compare_equal(const Call& n) {
  return n[0].dtype() == DType::String ? equal_strings(n[0], n[1]) : binary<Fn::Equal>(n);
}

Value choose(const Call& n) {
  return n[1].dtype() == DType::String ? select_strings(n[0], n[1], n[2]) : select(n[0], n[1], n[2]);
}

void add_functions(Registry& registry) {
  constexpr Role kAngles{Role::Setting, "angles"};
  registry.add("Abs", unary<Fn::Abs>);
  registry.add("Neg", unary<Fn::Neg>);
  registry.add("Sign", unary<Fn::Sign>, {kUnread});
  registry.add("Floor", rounding<Fn::Floor>, {kUnread});
  registry.add("Ceil", rounding<Fn::Ceil>, {kUnread});
  registry.add("Round", rounding<Fn::Round>, {kUnread});
  registry.add("Exp", unary<Fn::Exp>);
  registry.add("Log", unary<Fn::Log>);
  registry.add("Expm1", unary<Fn::Expm1>);
  registry.add("Log1p", unary<Fn::Log1p>);
  registry.add("Sqrt", unary<Fn::Sqrt>);
  registry.add("Erf", unary<Fn::Erf>);
  registry.add("Reciprocal", [](const Call& n) { return 1 / n[0]; });
  // A stored tensor that gets here with no data mixed in holds the frequencies of a position encoding.
  registry.add("Sin", unary<Fn::Sin>, {kAngles});
  registry.add("Cos", unary<Fn::Cos>, {kAngles});
  registry.add("Tan", unary<Fn::Tan>);
  registry.add("Asin", unary<Fn::Asin>);
  registry.add("Acos", unary<Fn::Acos>);
  registry.add("Atan", unary<Fn::Atan>);
  registry.add("Sinh", unary<Fn::Sinh>);
  registry.add("Cosh", unary<Fn::Cosh>);
  registry.add("Asinh", unary<Fn::Asinh>);
  registry.add("Acosh", unary<Fn::Acosh>);
  registry.add("Atanh", unary<Fn::Atanh>);
}

void add_logic(Registry& registry) {
  registry.add("Not", unary<Fn::Not>);
  registry.add("And", binary<Fn::And>).takes("axis broadcast");
  registry.add("Or", binary<Fn::Or>).takes("axis broadcast");
  registry.add("Xor", binary<Fn::Xor>).takes("axis broadcast");
  registry.add("BitwiseNot", unary<Fn::Not>);
  registry.add("BitwiseAnd", binary<Fn::And>);
  registry.add("BitwiseOr", binary<Fn::Or>);
  registry.add("BitwiseXor", binary<Fn::Xor>);
  registry.add("BitShift", shift_bits).takes("direction");
  registry.add("Equal", compare_equal, {kUnread}).takes("axis broadcast");
  registry.add("Less", binary<Fn::Less>, {kUnread}).takes("axis broadcast");
  registry.add("LessOrEqual", binary<Fn::LessEqual>, {kUnread});
  registry.add("Greater", swapped<Fn::Less>, {kUnread}).takes("axis broadcast");
  registry.add("GreaterOrEqual", swapped<Fn::LessEqual>, {kUnread});
  registry.add("IsNaN", [](const Call& n) { return is_nan(n[0]); }, {kUnread});
  registry.add("IsInf", is_infinite, {kUnread}).takes("detect_negative detect_positive");
  registry.add("Where", choose, {kMask, kOperand});
}

}  // namespace

void add_arithmetic(Registry& registry) {
  constexpr Role kBound{Role::Setting, "bound"};
  add_functions(registry);
  add_logic(registry);
  registry.add("Add", binary<Fn::Add>, {kOperand}).takes("axis broadcast");
  registry.add("Sub", binary<Fn::Sub>, {kOperand, {Role::Statistic, "offset"}}).takes("axis broadcast");
  registry.add("Mul", binary<Fn::Mul>, {kOperand}).takes("axis broadcast");
  registry.add("Div", binary<Fn::Div>, {kOperand, {Role::Statistic, "divisor"}}).takes("axis broadcast");
  registry.add("Pow", power, {kOperand, {Role::Setting, "exponent"}}).takes("axis broadcast");
  registry.add("Mod", modulo).takes("fmod");
  registry.add("Sum", folded<Fn::Add>, {kOperand});
  registry.add("Mean", [](const Call& n) { return folded<Fn::Add>(n) / double(n.input_count()); }, {kOperand});
  registry.add("Max", folded<Fn::Max>, {{Role::Statistic, kBound.noun}});
  registry.add("Min", folded<Fn::Min>, {{Role::Statistic, kBound.noun}});
  registry.add("Clip", clip, {kData, kBound}).takes("max min");
}

}  // namespace burnish::importer
