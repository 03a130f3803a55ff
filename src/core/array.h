#pragma once

#include <complex>
#include <cstring>
#include <memory>
#include <vector>

#include "core/shape.h"

namespace burnish {

using Complex = std::complex<double>;

class Device;

/// A dense row-major tensor. Copies share the bytes; only the maker of an array writes to it.
/// It is in host memory unless it names a device. Then it may be described, reshaped and cut into rows, but whatever
/// touches its elements fails: see runtime/transfer.h.
class Array {
 public:
  /// No array at all: converts to false.
  Array() = default;

  /// Shares `data`, which must be aligned for the dtype. Use shared_ptr's aliasing constructor to keep an owner alive.
  Array(Type type, std::shared_ptr<void> data, const Device* device = nullptr);

  static Array uninitialized(Type type);
  static Array zeros(Type type);
  static Array scalar(double value, DType dtype);

  /// Points at memory that the caller keeps alive.
  static Array borrow(Type type, const void* data);

  template <class T>
  static Array of(Shape shape, const std::vector<T>& values) {
    Array result = uninitialized({dtype_of<T>(), std::move(shape)});
    result.require_size(std::ssize(values));
    std::copy(values.begin(), values.end(), result.data<T>());
    return result;
  }

  /// A vector of strings.
  static Array of_strings(const std::vector<std::string>& texts);

  explicit operator bool() const { return data_ != nullptr; }
  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return type_.rank(); }
  int64_t size() const { return size_; }
  size_t bytes() const { return size_ * size_of(dtype()); }
  const std::shared_ptr<void>& storage() const { return data_; }

  /// Null for host memory.
  const Device* device() const { return device_; }

  template <class T = std::byte>
  T* data() const {
    if (device_ != nullptr) fail_on_device();
    return static_cast<T*>(data_.get());
  }

  /// Reads or writes one element of any dtype as int64_t, uint64_t, double or Complex, converting as a C cast does,
  /// except that a float too large for 64 bits saturates and NaN becomes zero.
  template <class Wide>
  Wide get(int64_t index) const;
  template <class Wide>
  void set(int64_t index, Wide value) const;

  /// The same for an array of strings, which owns what is set. Its bytes point to the text (see strings.h), so copy
  /// them with `assign`.
  std::string_view string_at(int64_t index) const;
  void set_string(int64_t index, std::string_view text) const;

  template <class Wide>
  std::vector<Wide> to_vector() const {
    std::vector<Wide> values(size_);
    for (int64_t i = 0; i < size_; ++i) values[i] = get<Wide>(i);
    return values;
  }

  /// These share the bytes.
  Array reshaped(Shape shape) const;
  Array rows(int64_t first, int64_t count) const;

  /// Shares the bytes if the dtype is already right.
  Array converted(DType dtype) const;
  Array transposed(const Axes& order) const;
  Array copy() const;

  /// Fills this array from one of the same size and any dtype.
  void assign(const Array& source) const;

  /// Same type and same bytes.
  bool identical(const Array& other) const;

 private:
  void require_size(int64_t size) const;
  void require_strings(bool wanted) const;
  [[noreturn]] void fail_on_device() const;

  Type type_;
  int64_t size_ = 0;
  std::shared_ptr<void> data_;
  const Device* device_ = nullptr;
};
using Arrays = std::vector<Array>;

Types types_of(const Arrays& arrays);

/// Calls `body` with a zero of the type that holds every value of `dtype`: int64_t, uint64_t, double or Complex.
template <class Body>
void with_wide_type(DType dtype, Body&& body) {
  switch (kind_of(dtype)) {
    case Kind::Signed:
      return body(int64_t{});
    case Kind::Float:
      return body(double{});
    case Kind::Complex:
      return body(Complex{});
    default:
      return body(uint64_t{});
  }
}

}  // namespace burnish
