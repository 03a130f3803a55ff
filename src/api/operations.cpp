#include "burnish/operations.h"

#include "api/access.h"
#include "core/errors.h"
#include "graph/builder.h"

namespace burnish {
namespace {

using api::tensor_of;
using api::value_of;
using detail::Access;
using ir::Fn;

Tensor mapped(Fn fn, const std::vector<Operand>& operands) {
  std::optional<DType> dtype;
  for (size_t i = fn == Fn::Select ? 1 : 0; i < operands.size(); ++i) {
    const auto& tensor = Access::tensor_in(operands[i]);
    if (!tensor) continue;
    const DType own = tensor->dtype();
    if (dtype && own != *dtype) reject("the operands are {} and {}; convert one with astype()", *dtype, own);
    dtype = own;
  }
  std::vector<ir::Operand> values;
  for (const Operand& operand : operands) {
    const auto& tensor = Access::tensor_in(operand);
    const double number = Access::number_in(operand);
    if (!tensor && dtype && !is_inexact(*dtype) && Array::scalar(number, *dtype).get<double>(0) != number) {
      reject("{} is not a value of {}; convert the tensor with astype()", number, *dtype);
    }
    values.push_back(tensor ? ir::Operand(value_of(*tensor)) : ir::Operand(number));
  }
  return tensor_of(ir::map(fn, values));
}

Tensor reduced(Fn fn, const Tensor& x, const Axes& axes, bool keep_axes) {
  return tensor_of(ir::reduce(fn, value_of(x), axes, keep_axes));
}

}  // namespace

Tensor operator-(const Tensor& x) { return mapped(Fn::Neg, {x}); }
Tensor operator+(const Operand& a, const Operand& b) { return mapped(Fn::Add, {a, b}); }
Tensor operator-(const Operand& a, const Operand& b) { return mapped(Fn::Sub, {a, b}); }
Tensor operator*(const Operand& a, const Operand& b) { return mapped(Fn::Mul, {a, b}); }
Tensor operator/(const Operand& a, const Operand& b) { return mapped(Fn::Div, {a, b}); }
Tensor pow(const Operand& base, const Operand& exponent) { return mapped(Fn::Pow, {base, exponent}); }
Tensor maximum(const Operand& a, const Operand& b) { return mapped(Fn::Max, {a, b}); }
Tensor minimum(const Operand& a, const Operand& b) { return mapped(Fn::Min, {a, b}); }
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) { return mapped(Fn::Clamp, {x, low, high}); }

Tensor equal(const Operand& a, const Operand& b) { return mapped(Fn::Equal, {a, b}); }
Tensor less(const Operand& a, const Operand& b) { return mapped(Fn::Less, {a, b}); }
Tensor less_equal(const Operand& a, const Operand& b) { return mapped(Fn::LessEqual, {a, b}); }
Tensor greater(const Operand& a, const Operand& b) { return less(b, a); }
Tensor greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }
Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  return mapped(Fn::Select, {condition, a, b});
}

Tensor abs(const Tensor& x) { return mapped(Fn::Abs, {x}); }
Tensor floor(const Tensor& x) { return mapped(Fn::Floor, {x}); }
Tensor square(const Tensor& x) { return x * x; }
Tensor sqrt(const Tensor& x) { return mapped(Fn::Sqrt, {x}); }
Tensor exp(const Tensor& x) { return mapped(Fn::Exp, {x}); }
Tensor expm1(const Tensor& x) { return mapped(Fn::Expm1, {x}); }
Tensor log(const Tensor& x) { return mapped(Fn::Log, {x}); }
Tensor log1p(const Tensor& x) { return mapped(Fn::Log1p, {x}); }
Tensor sin(const Tensor& x) { return mapped(Fn::Sin, {x}); }
Tensor cos(const Tensor& x) { return mapped(Fn::Cos, {x}); }
Tensor tanh(const Tensor& x) { return mapped(Fn::Tanh, {x}); }
Tensor erf(const Tensor& x) { return mapped(Fn::Erf, {x}); }
Tensor conj(const Tensor& x) { return tensor_of(ir::conj(value_of(x))); }
Tensor real(const Tensor& x) { return is_complex(x.dtype()) ? mapped(Fn::Real, {x}) : x; }
Tensor imag(const Tensor& x) { return mapped(Fn::Imag, {x}); }
Tensor stop_gradient(const Tensor& x) { return mapped(Fn::StopGradient, {x}); }

Tensor sum(const Tensor& x) { return sum(x, all_axes(x.rank())); }
Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes) {
  if (x.dtype() == DType::Bool) reject("the sum of bool would be a bool, and not a count; convert it with astype()");
  return reduced(Fn::Add, x, axes, keep_axes);
}
Tensor mean(const Tensor& x) { return mean(x, all_axes(x.rank())); }
Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes) {
  if (!is_inexact(x.dtype())) reject("the mean of {} would be truncated; convert it with astype()", x.dtype());
  return tensor_of(ir::mean(value_of(x), axes, keep_axes));
}
Tensor max(const Tensor& x) { return max(x, all_axes(x.rank())); }
Tensor max(const Tensor& x, const Axes& axes, bool keep_axes) { return reduced(Fn::Max, x, axes, keep_axes); }
Tensor min(const Tensor& x) { return min(x, all_axes(x.rank())); }
Tensor min(const Tensor& x, const Axes& axes, bool keep_axes) { return reduced(Fn::Min, x, axes, keep_axes); }
Tensor argmax(const Tensor& x, int64_t axis, bool keep_axis) {
  return tensor_of(ir::argmax(value_of(x), axis, keep_axis));
}

Tensor transpose(const Tensor& x, const Axes& order) {
  Axes normalized = order;
  for (int64_t& axis : normalized) axis = normalize_axis(axis, x.rank());
  return tensor_of(ir::transpose(value_of(x), normalized));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) { return tensor_of(ir::broadcast_to(value_of(x), shape)); }

Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t length, int64_t step) {
  return tensor_of(ir::slice(value_of(x), axis, start, length, step));
}

Tensor concatenate(const Tensors& parts, int64_t axis) {
  if (parts.empty()) reject("concatenate needs at least one tensor");
  return tensor_of(ir::concat(api::values_of(parts), axis));
}

Tensor take(const Tensor& x, const Tensor& indices, int64_t axis) {
  return tensor_of(ir::gather(value_of(x), value_of(indices), axis));
}

Tensor one_hot(const Tensor& indices, int64_t depth, double on, double off, DType dtype) {
  return tensor_of(ir::select(ir::one_hot(value_of(indices), depth), ir::scalar(on, dtype), off));
}

Tensor matmul(const Tensor& a, const Tensor& b) { return tensor_of(ir::matmul(value_of(a), value_of(b))); }

}  // namespace burnish
