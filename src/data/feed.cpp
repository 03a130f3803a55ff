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

Feed::Feed(Column column, Type type) : column_(std::move(column)), type_(std::move(type)) {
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
  const bool converts = type_.dtype != column_.type.dtype;
  if (!stored_room_ || stored_room_.shape()[0] < count) {
    Shape shape = type_.shape;
    shape[0] = count;
    stored_room_ = Array::uninitialized({column_.type.dtype, shape});
    converted_room_ = converts ? Array::uninitialized({type_.dtype, shape}) : stored_room_;
  }
  if (!stored_ || stored_.shape()[0] != count) {
    stored_ = stored_room_.rows(0, count);
    converted_ = converted_room_.rows(0, count);
  }
  const size_t row_bytes = count == 0 ? 0 : stored_.bytes() / count;
  const auto* source = static_cast<const std::byte*>(column_.bytes.get());
  for (int64_t i = 0; i < count; ++i) {
    std::copy_n(source + rows[i] * row_bytes, row_bytes, stored_.data() + i * row_bytes);
  }
  if (converts) convert(stored_, converted_);
  return converted_;
}

void for_each_value(const Column& column, const std::function<void(int64_t, double)>& visit) {
  constexpr int64_t kChunk = 4096;
  const int64_t size = column.type.size();
  const size_t width = size_of(column.type.dtype);
  const Array aligned = Array::uninitialized({column.type.dtype, {kChunk}});
  for (int64_t first = 0; first < size; first += kChunk) {
    const int64_t count = std::min(kChunk, size - first);
    std::memcpy(aligned.data(), static_cast<const std::byte*>(column.bytes.get()) + first * width, count * width);
    for (int64_t i = 0; i < count; ++i) visit((first + i) / (size / column.rows()), aligned.get<double>(i));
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
