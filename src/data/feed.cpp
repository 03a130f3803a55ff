#include "data/feed.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/errors.h"

namespace burnish::data {
namespace {

void require_lossless(const Column& column, DType dtype) {
  const DType stored = column.type.dtype;
  if (is_complex(stored) && !is_complex(dtype)) {
    reject("{}: it is {}, where {} is needed; save the real part or the magnitude", column.place, stored, dtype);
  }
  const bool widens = is_integer(stored) && kind_of(dtype) == Kind::Signed && bits_of(dtype) > bits_of(stored);
  if (stored == dtype || stored == DType::Bool || is_inexact(dtype) || widens) return;
  const Array probe = Array::uninitialized({dtype, {}});
  for_each_value(column, [&](int64_t row, double value) {
    probe.set(0, value);
    if (probe.get<double>(0) != value) {
      reject("{}: row {} holds {}, which is not a value of {}; correct the data", column.place, row, value, dtype);
    }
  });
}

}  // namespace

const Array& Room::take(const Type& type) {
  if (array_ && array_.type() == type) return array_;
  if (!block_ || block_.bytes() < type.bytes()) block_ = Array::uninitialized(type);
  return array_ = Array(type, block_.storage());
}

const Array& Room::convert(const Array& array, DType dtype) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass arrays that they keep
  if (array.dtype() == dtype) return array;
  take({dtype, array.shape()}).assign(array);
  return array_;
}

Feed::Feed(Column column, Type type)
    : column_(std::move(column)),
      type_(std::move(type)),
      stored_batch_{column_.type.dtype, type_.shape},
      converted_batch_(type_) {
  column_.require_readable();
  column_.is_image = column_.is_image && is_float(type_.dtype);
  require_lossless(column_, type_.dtype);
}

void Feed::convert(const Array& stored, const Array& converted) const {
  constexpr float kWhite = 255;
  if (!column_.is_image) return converted.assign(stored);
  const uint8_t* pixels = stored.data<uint8_t>();
  if (converted.dtype() == DType::Float32) {
    std::transform(pixels, pixels + stored.size(), converted.data<float>(), [](uint8_t x) { return x / kWhite; });
  } else {
    for (int64_t i = 0; i < stored.size(); ++i) converted.set(i, pixels[i] / double{kWhite});
  }
}

Array Feed::whole() const {
  if (type_.dtype == column_.type.dtype) return column_.array().reshaped(type_.shape);
  const Array converted = Array::uninitialized(type_);
  convert(column_.array(), converted);
  return converted;
}

const Array& Feed::gather(std::span<const int64_t> rows) {
  const int64_t count = std::ssize(rows);
  stored_batch_.shape[0] = converted_batch_.shape[0] = count;
  const Array& stored = stored_.take(stored_batch_);
  const size_t row_bytes = column_.row_bytes();
  for (int64_t first = 0, end = 0; first < count; first = end) {
    for (end = first + 1; end < count && rows[end] == rows[end - 1] + 1;) ++end;
    column_.read(rows[first], end - first, stored.data() + first * row_bytes);
  }
  if (type_.dtype == column_.type.dtype) return stored;
  const Array& converted = converted_.take(converted_batch_);
  convert(stored, converted);
  return converted;
}

void for_each_value(const Column& column, const std::function<void(int64_t, double)>& visit) {
  constexpr int64_t kChunk = 4096;
  if (column.type.size() == 0) return;
  const int64_t width = column.type.size() / column.rows();
  const int64_t rows_at_once = ceil_div(kChunk, width);
  const Array chunk = Array::uninitialized({column.type.dtype, {rows_at_once * width}});
  for (int64_t first = 0; first < column.rows(); first += rows_at_once) {
    const int64_t count = std::min(rows_at_once, column.rows() - first);
    column.read(first, count, chunk.data());
    for (int64_t i = 0; i < count * width; ++i) visit(first + i / width, chunk.get<double>(i));
  }
}

void shuffle(std::span<int64_t> rows, uint64_t seed, uint64_t epoch) {
  std::ranges::sort(rows);
  std::seed_seq words{seed, seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 random(words);
  // Spelled out, because std::shuffle gives other orders in other standard libraries.
  for (size_t left = rows.size(); left > 1; --left) std::swap(rows[left - 1], rows[random() % left]);
}

}  // namespace burnish::data
