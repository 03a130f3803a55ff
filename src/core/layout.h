#pragma once

#include <optional>
#include <vector>

#include "core/shape.h"

namespace burnish {

/// Where a tensor's elements lie in a buffer. Strides and the offset count elements; a stride may be zero or negative.
struct Layout {
  Shape shape;
  Axes strides;
  int64_t offset = 0;

  static Layout dense(const Shape& shape);

  /// Row-major with no gaps, from any offset.
  bool is_dense() const;

  /// True if every element is the same one.
  bool is_uniform() const;

  Layout transposed(const Axes& order) const;
  Layout broadcast(const Shape& to) const;
  Layout sliced(const Axes& starts, const Axes& steps, const Shape& lengths) const;

  /// Empty where no strides describe the new shape.
  std::optional<Layout> reshaped(const Shape& to) const;

  /// The position of the `index`-th element in row-major order.
  int64_t locate(int64_t index) const;

  bool operator==(const Layout&) const = default;
};

/// Rewrites layouts of one shape with as few axes as describe them all, and at least one.
void coalesce(std::vector<Layout>& layouts);

/// A copy between two layouts of one shape, prepared once and cut into parts that threads may share out.
class StridedCopy {
 public:
  StridedCopy(const Layout& to, const Layout& from, size_t element_size);

  int64_t parts() const { return parts_; }
  void operator()(void* to, const void* from, int64_t first_part, int64_t end_part) const;
  void operator()(void* to, const void* from) const { (*this)(to, from, 0, parts_); }

 private:
  struct Axis {
    int64_t length = 1, to = 0, from = 0;
  };

  template <class Element>
  void copy_parts(Element* to, const Element* from, int64_t first_part, int64_t end_part) const;

  size_t element_size_;
  Layout to_outer_, from_outer_;
  Axis rows_, columns_;  // a part is a band of rows, and of columns too where rows are long
  int64_t band_columns_ = 1;
  int64_t parts_ = 0;
};

}  // namespace burnish
