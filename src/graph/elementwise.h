#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// The element-wise functions. Their table, with values and derivatives, is in functions.cpp.
enum class Fn : uint8_t {
  // One operand.
  Neg,
  Abs,
  Sign,
  Floor,
  Ceil,
  Round,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sqrt,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Sigmoid,
  Softplus,
  Gelu,
  GeluSlope,
  Not,
  Conj,
  Real,
  Imag,
  StopGradient,
  // Two. Integer Div and Rem truncate, and give zero for a zero divisor. Max and Min pass NaN on.
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Pow,
  Max,
  Min,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,
  Less,
  LessEqual,
  Complex,
  /// (tangent, factor): their product, but zero wherever the tangent is, even times infinity or NaN.
  Scale,
  /// (condition, a, b)
  Select,
  /// (x, low, high): min(max(x, low), high)
  Clamp,
  /// (tangent, y, low, high): the tangent where low < y < high, else zero. An infinite bound is no bound.
  Gate,
};

/// A function applied to operands of one shape and, but for Select's condition, one dtype.
class Elementwise final : public Op {
 public:
  explicit Elementwise(Fn fn) : fn(fn) {}
  std::string_view name() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Values transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const override;

  const Fn fn;
};

class Convert final : public Op {
 public:
  explicit Convert(DType dtype) : dtype(dtype) {}
  std::string_view name() const override { return "Convert"; }
  std::string attributes() const override { return std::string(name_of(dtype)); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override { outputs[0].assign(inputs[0]); }
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Values transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const override;

  const DType dtype;
};

/// A value, or a number that takes the dtype of the values beside it.
struct Operand {
  Operand(Value value) : value(std::move(value)) {}
  Operand(double number) : number(number) {}

  Value value;
  double number = 0;
};

/// Broadcasts the operands together and applies the function.
Value map(Fn fn, const std::vector<Operand>& operands);
Value convert(const Value& x, DType dtype);

/// True if `value` is the result of `fn`.
bool is(const Value& value, Fn fn);

Value operator-(const Value& x);
Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);

Value abs(const Value& x);
Value exp(const Value& x);
Value log(const Value& x);
Value sqrt(const Value& x);
Value tanh(const Value& x);
Value sigmoid(const Value& x);
Value relu(const Value& x);
Value conj(const Value& x);
Value stop_gradient(const Value& x);
Value logical_not(const Value& x);
Value is_nan(const Value& x);

Value pow(const Operand& a, const Operand& b);
Value maximum(const Operand& a, const Operand& b);
Value minimum(const Operand& a, const Operand& b);
Value logical_and(const Value& a, const Value& b);
Value logical_or(const Value& a, const Value& b);
Value equal(const Operand& a, const Operand& b);
Value less(const Operand& a, const Operand& b);
Value less_equal(const Operand& a, const Operand& b);
Value greater(const Operand& a, const Operand& b);
Value greater_equal(const Operand& a, const Operand& b);
Value scale(const Value& tangent, const Operand& factor);
Value select(const Value& condition, const Operand& a, const Operand& b);
Value clamp(const Value& x, const Operand& low, const Operand& high);

}  // namespace burnish::ir
