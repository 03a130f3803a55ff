#pragma once

#include <optional>

#include "burnish/tensor.h"

// Element-wise operations broadcast as NumPy's do. Their tensors must have one dtype: nothing is promoted silently.
namespace burnish {

/// A tensor, or a number that takes the dtype of the tensors beside it.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(double number) : number_(number) {}

 private:
  friend struct detail::Access;
  std::optional<Tensor> tensor_;
  double number_ = 0;
};

BURNISH_API Tensor operator-(const Tensor& x);
BURNISH_API Tensor operator+(const Operand& a, const Operand& b);
BURNISH_API Tensor operator-(const Operand& a, const Operand& b);
BURNISH_API Tensor operator*(const Operand& a, const Operand& b);

/// Integers truncate, and give zero for a zero divisor.
BURNISH_API Tensor operator/(const Operand& a, const Operand& b);
BURNISH_API Tensor pow(const Operand& base, const Operand& exponent);
BURNISH_API Tensor maximum(const Operand& a, const Operand& b);
BURNISH_API Tensor minimum(const Operand& a, const Operand& b);
BURNISH_API Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);

BURNISH_API Tensor equal(const Operand& a, const Operand& b);
BURNISH_API Tensor less(const Operand& a, const Operand& b);
BURNISH_API Tensor less_equal(const Operand& a, const Operand& b);
BURNISH_API Tensor greater(const Operand& a, const Operand& b);
BURNISH_API Tensor greater_equal(const Operand& a, const Operand& b);

/// The branch that is not chosen adds nothing to a derivative, even where its own is NaN.
BURNISH_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

BURNISH_API Tensor abs(const Tensor& x);
BURNISH_API Tensor floor(const Tensor& x);
BURNISH_API Tensor square(const Tensor& x);
BURNISH_API Tensor sqrt(const Tensor& x);
BURNISH_API Tensor exp(const Tensor& x);
BURNISH_API Tensor expm1(const Tensor& x);
BURNISH_API Tensor log(const Tensor& x);
BURNISH_API Tensor log1p(const Tensor& x);
BURNISH_API Tensor sin(const Tensor& x);
BURNISH_API Tensor cos(const Tensor& x);
BURNISH_API Tensor tanh(const Tensor& x);
BURNISH_API Tensor erf(const Tensor& x);
BURNISH_API Tensor conj(const Tensor& x);
BURNISH_API Tensor real(const Tensor& x);
BURNISH_API Tensor imag(const Tensor& x);

/// The same values, with a derivative of zero.
BURNISH_API Tensor stop_gradient(const Tensor& x);

// Reductions keep the dtype. They drop the axes named, or keep them with length one; with no list they reduce all.
BURNISH_API Tensor sum(const Tensor& x);
BURNISH_API Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes = false);
BURNISH_API Tensor mean(const Tensor& x);
BURNISH_API Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes = false);
BURNISH_API Tensor max(const Tensor& x);
BURNISH_API Tensor max(const Tensor& x, const Axes& axes, bool keep_axes = false);
BURNISH_API Tensor min(const Tensor& x);
BURNISH_API Tensor min(const Tensor& x, const Axes& axes, bool keep_axes = false);

/// The int64 position of the first largest element.
BURNISH_API Tensor argmax(const Tensor& x, int64_t axis, bool keep_axis = false);

/// Axis i of the result is axis order[i] of x.
BURNISH_API Tensor transpose(const Tensor& x, const Axes& order);
BURNISH_API Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// `length` elements along an axis, from `start`, `step` apart.
BURNISH_API Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t length, int64_t step = 1);
BURNISH_API Tensor concatenate(const Tensors& parts, int64_t axis);

/// The slices of x at integer indices, whose axes replace `axis`: with axis 0, a lookup in a table of embeddings.
/// Negative indices count from the end. One out of range is an InputError when the result is read.
BURNISH_API Tensor take(const Tensor& x, const Tensor& indices, int64_t axis = 0);

/// Adds a last axis of length `depth`. An index outside [0, depth) gives a row of `off`.
BURNISH_API Tensor one_hot(const Tensor& indices, int64_t depth, double on = 1, double off = 0,
                           DType dtype = DType::Float32);

/// By NumPy's rules: vectors, and batches that broadcast.
BURNISH_API Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace burnish
