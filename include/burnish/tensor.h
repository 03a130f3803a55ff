#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "burnish/dtype.h"
#include "burnish/error.h"

namespace burnish {

namespace detail {
struct Access;
}

/// Axis numbers, or one integer per axis. A negative axis number counts from the end.
using Axes = std::vector<int64_t>;

/// An immutable array of numbers or of strings. Copying one is cheap, and threads may share it.
///
/// Operations check shapes and dtypes at once, but compute nothing: a tensor is computed when its elements are first
/// read, by compiling all that led to it. It then forgets that history, unless it is being differentiated or traced.
class BURNISH_API Tensor {
 public:
  /// A float32 zero of rank 0.
  Tensor();

  /// The values are in row-major order.
  template <class T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    const auto elements = std::make_shared<T[]>(values.size());
    std::copy(values.begin(), values.end(), elements.get());
    return wrap(elements.get(), {static_cast<int64_t>(values.size())}, dtype_of<T>(), elements).reshape(shape);
  }

  /// For a model that takes strings. Such a tensor can be reshaped, sliced, joined and indexed.
  static Tensor of_strings(const Shape& shape, const std::vector<std::string>& texts);

  static Tensor full(const Shape& shape, double value, DType dtype = DType::Float32);
  static Tensor scalar(double value, DType dtype = DType::Float32) { return full({}, value, dtype); }

  /// Copies host memory. Strides count elements and may be negative; with none, the order is row-major.
  static Tensor copy(const void* data, const Shape& shape, DType dtype, const Axes& strides = {});

  /// Shares aligned row-major host memory, which must not change from now on. `owner` is held for as long as anything
  /// refers to the memory; with none, that is the caller's job.
  static Tensor wrap(const void* data, const Shape& shape, DType dtype, std::shared_ptr<const void> owner = {});

  DType dtype() const;
  const Shape& shape() const;
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  int64_t size() const;

  /// True if reading costs nothing more.
  bool is_computed() const;

  /// "cpu", or a name such as "cuda:0". An operation's result is on the GPU if any of its operands is.
  std::string device() const;

  /// The same elements on a device: "cpu", "cuda" or "cuda:N". Inside `grad`, `compile` and the like it does nothing.
  Tensor to(const std::string& device) const;

  /// The elements in host memory, in row-major order, valid while this tensor or a copy of it lives.
  const void* data() const;

  /// One element, converted to T. Negative indices count from the end.
  template <class T = float>
  T at(const Axes& index) const {
    T element{};
    read(position_of(index), 1, dtype_of<T>(), &element);
    return element;
  }

  /// The only element.
  template <class T = float>
  T item() const {
    T element{};
    read(only_position(), 1, dtype_of<T>(), &element);
    return element;
  }

  template <class T = float>
  std::vector<T> to_vector() const {
    const auto elements = std::make_unique<T[]>(size());
    read(0, size(), dtype_of<T>(), elements.get());
    return std::vector<T>(elements.get(), elements.get() + size());
  }

  /// The elements of a tensor of strings, in row-major order.
  std::vector<std::string> to_strings() const;

  /// A tensor like this one but for one element.
  Tensor with(const Axes& index, double value) const;

  /// One length may be -1, for "the rest".
  Tensor reshape(const Shape& lengths) const;
  Tensor astype(DType to) const;

 private:
  friend struct detail::Access;
  struct State;
  explicit Tensor(std::shared_ptr<State> state) : state_(std::move(state)) {}

  int64_t position_of(const Axes& index) const;
  int64_t only_position() const;
  void read(int64_t first, int64_t count, DType as, void* elements) const;

  std::shared_ptr<State> state_;
};

using Tensors = std::vector<Tensor>;
using TensorMap = std::map<std::string, Tensor>;

/// Computes several tensors together, so that what they have in common is computed once.
BURNISH_API void compute(const Tensors& tensors);

/// The type and the first elements, such as "float32[2,2] [[1, 2], [3, 4]]".
BURNISH_API std::string to_string(const Tensor& tensor);

}  // namespace burnish
