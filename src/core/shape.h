#pragma once

#include <string>

#include "core/dtype.h"

namespace burnish {

/// Axis numbers, or one integer per axis.
using Axes = std::vector<int64_t>;

/// The product of the lengths. Rejects negative lengths and sizes that no memory could hold.
int64_t element_count(const Shape& shape);

/// The product of the lengths of axes [begin, end).
int64_t element_count(const Shape& shape, int64_t begin, int64_t end);

/// NumPy's broadcasting rule.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Maps [-rank, rank) to [0, rank) and rejects the rest.
int64_t normalize_axis(int64_t axis, int64_t rank);

/// 0, 1, ..., rank - 1.
Axes all_axes(int64_t rank);

/// result[i] = values[order[i]].
Shape permuted(const Shape& values, const Axes& order);
Axes inverse_permutation(const Axes& order);

/// "[2,3]".
std::string to_string(const Shape& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// What is known of a tensor before it is computed.
struct Type {
  DType dtype = DType::Float32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  size_t bytes() const { return size() * size_of(dtype); }
  bool operator==(const Type&) const = default;
};
using Types = std::vector<Type>;

/// "float32[2,3]".
std::string to_string(const Type& type);

}  // namespace burnish
