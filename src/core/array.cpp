#include "core/array.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/device.h"
#include "core/errors.h"
#include "core/layout.h"
#include "core/memory.h"
#include "core/small_float.h"
#include "core/strings.h"

namespace burnish {
namespace {

template <class T>
constexpr bool kIsComplex = std::is_same_v<T, Complex> || std::is_same_v<T, std::complex<float>>;

// A cast with no undefined cases. Floats reach narrow integers through 64 bits, and then wrap.
template <class To, class From>
To cast(From value) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(value.real());
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (std::isnan(value)) return 0;
    if (value <= -0x1p63) return static_cast<To>(std::numeric_limits<int64_t>::min());
    if (value < 0x1p63) return static_cast<To>(static_cast<int64_t>(value));
    if (std::is_same_v<To, uint64_t> && value < 0x1p64) return static_cast<To>(static_cast<uint64_t>(value));
    return std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

// Calls `body` with a typed pointer if C++ has a type for the dtype.
template <class Body>
bool with_native_data(const Array& array, Body&& body) {
  const auto call = [&]<class T>(T) {
    body(array.data<T>());
    return true;
  };
  switch (array.dtype()) {
    case DType::Float32:
      return call(float{});
    case DType::Float64:
      return call(double{});
    case DType::Int8:
      return call(int8_t{});
    case DType::Int16:
      return call(int16_t{});
    case DType::Int32:
      return call(int32_t{});
    case DType::Int64:
      return call(int64_t{});
    case DType::UInt8:
      return call(uint8_t{});
    case DType::UInt16:
      return call(uint16_t{});
    case DType::UInt32:
      return call(uint32_t{});
    case DType::UInt64:
      return call(uint64_t{});
    case DType::Complex64:
      return call(std::complex<float>{});
    case DType::Complex128:
      return call(Complex{});
    default:
      return false;
  }
}

}  // namespace

Array::Array(Type type, std::shared_ptr<void> data, const Device* device)
    : type_(std::move(type)), size_(type_.size()), data_(std::move(data)), device_(device) {
  if (!data_ && size_ == 0) data_ = allocate_bytes(0);
}

Array Array::uninitialized(Type type) {
  const size_t bytes = type.bytes();
  std::shared_ptr<void> data = type.dtype == DType::String ? allocate_strings(type.size()) : allocate_bytes(bytes);
  return {std::move(type), std::move(data)};
}

Array Array::zeros(Type type) {
  Array result = uninitialized(std::move(type));
  std::memset(result.data(), 0, result.bytes());
  return result;
}

Array Array::scalar(double value, DType dtype) {
  Array result = uninitialized({dtype, {}});
  result.set(0, value);
  return result;
}

Array Array::of_strings(const std::vector<std::string>& texts) {
  Array result = uninitialized({DType::String, {std::ssize(texts)}});
  for (int64_t i = 0; i < result.size(); ++i) result.set_string(i, texts[i]);
  return result;
}

Array Array::borrow(Type type, const void* data) {
  return {std::move(type), std::shared_ptr<void>(std::shared_ptr<void>(), const_cast<void*>(data))};
}

template <class Wide>
Wide Array::get(int64_t index) const {
  Wide result{};
  if (with_native_data(*this, [&](auto* elements) { result = cast<Wide>(elements[index]); })) return result;
  require_strings(false);
  switch (kind_of(dtype())) {
    case Kind::Bool:
      return cast<Wide>(data<uint8_t>()[index] != 0);
    case Kind::Signed:
      return cast<Wide>(data<int8_t>()[index]);
    case Kind::Unsigned:
      return cast<Wide>(data<uint8_t>()[index]);
    default:
      return cast<Wide>(
          decode_small_float(dtype(), size_of(dtype()) == 2 ? data<uint16_t>()[index] : data<uint8_t>()[index]));
  }
}

template <class Wide>
void Array::set(int64_t index, Wide value) const {
  if (with_native_data(*this, [&]<class T>(T* elements) { elements[index] = cast<T>(value); })) return;
  require_strings(false);
  const int spare_bits = 8 - bits_of(dtype());
  switch (kind_of(dtype())) {
    case Kind::Bool:
      data<uint8_t>()[index] = value != Wide{} ? 1 : 0;
      break;
    case Kind::Signed:
      data<int8_t>()[index] =
          static_cast<int8_t>(static_cast<int8_t>(cast<uint8_t>(value) << spare_bits) >> spare_bits);
      break;
    case Kind::Unsigned:
      data<uint8_t>()[index] = cast<uint8_t>(value) & (0xFF >> spare_bits);
      break;
    default: {
      const uint32_t bits = encode_small_float(dtype(), cast<double>(value));
      if (size_of(dtype()) == 2) {
        data<uint16_t>()[index] = bits;
      } else {
        data<uint8_t>()[index] = bits;
      }
    }
  }
}

template int64_t Array::get(int64_t) const;
template uint64_t Array::get(int64_t) const;
template double Array::get(int64_t) const;
template Complex Array::get(int64_t) const;
template void Array::set(int64_t, int64_t) const;
template void Array::set(int64_t, uint64_t) const;
template void Array::set(int64_t, double) const;
template void Array::set(int64_t, Complex) const;

std::string_view Array::string_at(int64_t index) const {
  require_strings(true);
  const std::string* text = data<const std::string*>()[index];
  return text != nullptr ? *text : std::string_view();
}

void Array::set_string(int64_t index, std::string_view text) const {
  require_strings(true);
  data<const std::string*>()[index] = kept_string(data_, text);
}

Array Array::reshaped(Shape shape) const {
  Array result({dtype(), std::move(shape)}, data_, device_);
  result.require_size(size_);
  return result;
}

Array Array::rows(int64_t first, int64_t count) const {
  if (rank() == 0 || first < 0 || count < 0 || first + count > shape()[0]) {
    reject("{} has no rows {} to {}", to_string(type_), first, first + count - 1);
  }
  Type type = type_;
  type.shape[0] = count;
  const size_t offset = first * element_count(shape(), 1, rank()) * size_of(dtype());
  return {std::move(type), std::shared_ptr<void>(data_, static_cast<std::byte*>(data_.get()) + offset), device_};
}

Array Array::converted(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  Array result = uninitialized({dtype, shape()});
  result.assign(*this);
  return result;
}

Array Array::transposed(const Axes& order) const {
  const Layout source = Layout::dense(shape()).transposed(order);
  Array result = uninitialized({dtype(), source.shape});
  StridedCopy(Layout::dense(source.shape), source, size_of(dtype()))(result.data(), data());
  return dtype() == DType::String ? result.copy() : result;
}

Array Array::copy() const {
  Array result = uninitialized(type_);
  result.assign(*this);
  return result;
}

void Array::assign(const Array& source) const {
  require_size(source.size());
  if (dtype() == DType::String) {
    for (int64_t i = 0; i < size_; ++i) set_string(i, source.string_at(i));
    return;
  }
  if (dtype() == source.dtype()) {
    std::memmove(data(), source.data(), bytes());
    return;
  }
  // Data sets are converted a batch at a time, so the way to float32 has a loop of its own.
  const auto to_float = [&](auto* from) {
    std::transform(from, from + size_, data<float>(), [](auto value) { return cast<float>(value); });
  };
  if (dtype() == DType::Float32 && with_native_data(source, to_float)) return;
  with_wide_type(source.dtype(), [&]<class Wide>(Wide) {
    for (int64_t i = 0; i < size_; ++i) set(i, source.get<Wide>(i));
  });
}

bool Array::identical(const Array& other) const {
  if (type_ == other.type_ && dtype() == DType::String) {
    return std::ranges::all_of(all_axes(size_), [&](int64_t i) { return string_at(i) == other.string_at(i); });
  }
  return type_ == other.type_ && (data() == other.data() || std::memcmp(data(), other.data(), bytes()) == 0);
}

void Array::require_size(int64_t size) const {
  if (size != size_) reject("the shape {} holds {} elements, not {}", to_string(shape()), size_, size);
}

void Array::require_strings(bool wanted) const {
  if ((dtype() == DType::String) != wanted) reject("{} holds no {}", to_string(type_), wanted ? "strings" : "numbers");
}

void Array::fail_on_device() const {
  fail("the host cannot read {}, which is on {}", to_string(type_), device_->name());
}

Types types_of(const Arrays& arrays) {
  Types types;
  types.reserve(arrays.size());
  for (const Array& array : arrays) types.push_back(array.type());
  return types;
}

}  // namespace burnish
