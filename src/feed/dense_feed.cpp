#include "feed/dense_feed.h"

#include <algorithm>

#include "core/errors.h"
#include "core/mapped_file.h"

namespace burnish::feed {

DenseFeed::DenseFeed(data::Dense numbers, Type type) : numbers_(std::move(numbers)), type_(std::move(type)) {
  // A small array in a large file would cost a system call for each row.
  if (!numbers_.decode && numbers_.streams() && numbers_.type.bytes() <= kLargestResidentBytes) {
    const Array copy = Array::uninitialized(numbers_.type);
    numbers_.read(0, numbers_.rows(), copy.data());
    numbers_.bytes = copy.storage();
  }
}

DenseFeed DenseFeed::checked(const data::Column& column, const data::Dense& numbers, const Type& type) {
  const DType stored = numbers.type.dtype;
  const DType dtype = type.dtype;
  if ((stored == DType::String) != (dtype == DType::String))
    reject("{}: it is {}, where {} is needed", column.place, stored, dtype);
  if (is_complex(stored) && !is_complex(dtype))
    reject("{}: it is {}, where {} is needed; save the real part or the magnitude", column.place, stored, dtype);
  const bool widens = is_integer(stored) && kind_of(dtype) == Kind::Signed && bits_of(dtype) > bits_of(stored);
  if (stored == dtype || stored == DType::Bool || is_inexact(dtype) || widens) return {numbers, type};
  const Array probe = Array::uninitialized({dtype, {}});
  numbers.for_each_value([&](int64_t row, double value) {
    probe.set(0, value);
    if (probe.get<double>(0) != value) {
      reject("{}: {} holds {}, which is not a value of {}; correct the data", column.place, column.place_of(row), value,
             dtype);
    }
  });
  return {numbers, type};
}

void DenseFeed::convert(const Array& stored, const Array& converted) const {
  constexpr float kWhite = 255;
  if (!numbers_.holds_pixels || !is_float(converted.dtype())) return converted.assign(stored);
  const uint8_t* pixels = stored.data<uint8_t>();
  if (converted.dtype() == DType::Float32) {
    std::transform(pixels, pixels + stored.size(), converted.data<float>(), [](uint8_t x) { return x / kWhite; });
  } else {
    for (int64_t i = 0; i < stored.size(); ++i) converted.set(i, pixels[i] / double{kWhite});
  }
}

Array DenseFeed::whole() const {
  if (type_.dtype == numbers_.type.dtype) return numbers_.array().reshaped(type_.shape);
  const Array converted = Array::uninitialized(type_);
  convert(numbers_.array(), converted);
  return converted;
}

Array DenseFeed::gather(Samples rows, Scratch& scratch) const {
  const int64_t count = std::ssize(rows);
  Type type{numbers_.type.dtype, type_.shape};
  type.shape[0] = count;
  Array stored = scratch.take(type);
  const size_t row_bytes = numbers_.row_bytes();
  for (int64_t first = 0, end = 0; first < count; first = end) {
    for (end = first + 1; end < count && rows[end] == rows[end - 1] + 1;) ++end;
    numbers_.read(rows[first], end - first, stored.data() + first * row_bytes);
  }
  if (type_.dtype == type.dtype) return stored;
  type.dtype = type_.dtype;
  Array converted = scratch.take(type);
  convert(stored, converted);
  return converted;
}

}  // namespace burnish::feed
