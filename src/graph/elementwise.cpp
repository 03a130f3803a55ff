#include "graph/elementwise.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/errors.h"
#include "graph/functions.h"
#include "graph/leaves.h"
#include "graph/views.h"

namespace burnish::ir {
namespace {

DType result_dtype(const Function& function, DType operand) {
  switch (function.result) {
    case ResultType::Bool:
      return DType::Bool;
    case ResultType::Real:
      return real_of(operand);
    case ResultType::Complex:
      if (operand != DType::Float32 && operand != DType::Float64) reject("complex parts cannot be {}", operand);
      return operand == DType::Float32 ? DType::Complex64 : DType::Complex128;
    default:
      return operand;
  }
}

}  // namespace

std::string_view Elementwise::name() const { return function_of(fn).name; }

Types Convert::infer(const Types& inputs) const {
  if (inputs[0].dtype == DType::String || dtype == DType::String)
    reject("{} does not convert to {}", inputs[0].dtype, dtype);
  return {{dtype, inputs[0].shape}};
}

Types Elementwise::infer(const Types& inputs) const {
  const Function& function = function_of(fn);
  if (inputs.size() != function.arity) reject("{} takes {} operands, not {}", name(), function.arity, inputs.size());
  const Type& last = inputs.back();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type expected{fn == Fn::Select && i == 0 ? DType::Bool : last.dtype, last.shape};
    if (inputs[i] != expected) reject("{} got {} where it needs {}", name(), to_string(inputs[i]), to_string(expected));
  }
  if (last.dtype == DType::String) reject("{} does not take strings", name());
  const DType dtype = result_dtype(function, last.dtype);
  with_wide_type(is_complex(dtype) ? dtype : last.dtype, [&]<class Wide>(Wide) {
    if (function.formulas.template on<Wide>() == nullptr) reject("{} does not take {}", name(), last.dtype);
  });
  return {{dtype, last.shape}};
}

void Elementwise::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const Array& output = outputs[0];
  with_wide_type(is_complex(output.dtype()) ? output.dtype() : inputs.back().dtype(), [&]<class Wide>(Wide) {
    const auto formula = function_of(fn).formulas.template on<Wide>();
    std::array<Wide, 4> operands{};
    for (int64_t i = 0; i < output.size(); ++i) {
      for (size_t k = 0; k < inputs.size(); ++k) operands[k] = inputs[k].get<Wide>(i);
      output.set(i, formula(operands.data()));
    }
  });
}

Values Elementwise::jvp(const Values& inputs, const Values& outputs, const Values& tangents) const {
  const auto derivative = function_of(fn).derivative;
  Value total;
  for (size_t i = 0; derivative != nullptr && i < inputs.size(); ++i) {
    if (tangents[i]) total = accumulate(total, derivative({inputs, outputs[0], i, tangents[i]}));
  }
  return {total};
}

Values Elementwise::transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const {
  const Function& function = function_of(fn);
  const auto adjoint = function.adjoint != nullptr ? function.adjoint : function.derivative;
  Values result(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (linear[i]) result[i] = adjoint({inputs, Value(), i, cotangents[0]});
  }
  return result;
}

Values Convert::jvp(const Values&, const Values&, const Values& tangents) const {
  return {convert(tangents[0], dtype)};
}

Values Convert::transpose(const Values& inputs, const std::vector<bool>&, const Values& cotangents) const {
  return {convert(cotangents[0], inputs[0].dtype())};
}

Value map(Fn fn, const std::vector<Operand>& operands) {
  Shape shape;
  DType dtype = DType::Float32;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].value) continue;
    shape = broadcast_shapes(shape, operands[i].value.shape());
    if (fn != Fn::Select || i > 0) dtype = operands[i].value.dtype();
  }
  Values inputs;
  inputs.reserve(operands.size());
  for (const Operand& operand : operands) {
    inputs.push_back(broadcast_to(operand.value ? operand.value : scalar(operand.number, dtype), shape));
  }
  // Not works on bits, and a bool has only one.
  if (fn == Fn::Not && dtype == DType::Bool) return map(Fn::Xor, {inputs[0], 1});
  return make<Elementwise>(std::move(inputs), fn);
}

Value convert(const Value& x, DType dtype) { return x.dtype() == dtype ? x : make<Convert>({x}, dtype); }

bool is(const Value& value, Fn fn) {
  const auto* op = value.made_by<Elementwise>();
  return op != nullptr && op->fn == fn;
}

Value operator-(const Value& x) { return map(Fn::Neg, {x}); }
Value operator+(const Operand& a, const Operand& b) { return map(Fn::Add, {a, b}); }
Value operator-(const Operand& a, const Operand& b) { return map(Fn::Sub, {a, b}); }
Value operator*(const Operand& a, const Operand& b) { return map(Fn::Mul, {a, b}); }
Value operator/(const Operand& a, const Operand& b) { return map(Fn::Div, {a, b}); }

Value abs(const Value& x) { return map(Fn::Abs, {x}); }
Value exp(const Value& x) { return map(Fn::Exp, {x}); }
Value log(const Value& x) { return map(Fn::Log, {x}); }
Value sqrt(const Value& x) { return map(Fn::Sqrt, {x}); }
Value tanh(const Value& x) { return map(Fn::Tanh, {x}); }
Value sigmoid(const Value& x) { return map(Fn::Sigmoid, {x}); }
Value conj(const Value& x) { return is_complex(x.dtype()) ? map(Fn::Conj, {x}) : x; }
Value stop_gradient(const Value& x) { return map(Fn::StopGradient, {x}); }
Value logical_not(const Value& x) { return map(Fn::Not, {x}); }
Value is_nan(const Value& x) { return logical_not(equal(x, x)); }

Value relu(const Value& x) {
  return is_float(x.dtype()) ? clamp(x, 0, std::numeric_limits<double>::infinity()) : maximum(x, 0);
}

Value pow(const Operand& a, const Operand& b) { return map(Fn::Pow, {a, b}); }
Value maximum(const Operand& a, const Operand& b) { return map(Fn::Max, {a, b}); }
Value minimum(const Operand& a, const Operand& b) { return map(Fn::Min, {a, b}); }
Value logical_and(const Value& a, const Value& b) { return map(Fn::And, {a, b}); }
Value logical_or(const Value& a, const Value& b) { return map(Fn::Or, {a, b}); }
Value equal(const Operand& a, const Operand& b) { return map(Fn::Equal, {a, b}); }
Value less(const Operand& a, const Operand& b) { return map(Fn::Less, {a, b}); }
Value less_equal(const Operand& a, const Operand& b) { return map(Fn::LessEqual, {a, b}); }
Value greater(const Operand& a, const Operand& b) { return less(b, a); }
Value greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }
Value scale(const Value& tangent, const Operand& factor) { return map(Fn::Scale, {tangent, factor}); }
Value select(const Value& condition, const Operand& a, const Operand& b) { return map(Fn::Select, {condition, a, b}); }
Value clamp(const Value& x, const Operand& low, const Operand& high) { return map(Fn::Clamp, {x, low, high}); }

}  // namespace burnish::ir
