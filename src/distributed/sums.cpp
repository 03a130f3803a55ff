#include "distributed/sums.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace burnish::distributed {
namespace {

// A cache line at a time, so that each is fetched from another core once, and is still at hand to be written.
template <class Number>
void add_lines(size_t bytes, std::span<std::byte* const> parts, std::span<std::byte* const> results) {
  using Line [[gnu::vector_size(16)]] = Number;
  constexpr size_t kVectors = kAlignment / sizeof(Line);
  for (size_t offset = 0; offset < bytes; offset += kAlignment) {
    Line total[kVectors];
    std::memcpy(total, parts[0] + offset, kAlignment);
    for (const std::byte* part : parts.subspan(1)) {
#pragma GCC unroll 4
      for (size_t i = 0; i < kVectors; ++i) total[i] += reinterpret_cast<const Line*>(part + offset)[i];
    }
    for (std::byte* result : results) std::memcpy(result + offset, total, kAlignment);
  }
}

}  // namespace

Bucket Bucket::share(int rank, int replicas) const {
  const auto boundary = [&](size_t number) { return bytes / kAlignment * number / replicas * kAlignment; };
  return {offset + boundary(rank), boundary(rank + 1) - boundary(rank), dtype};
}

void add_ranges(DType dtype, size_t bytes, std::span<std::byte* const> parts, std::span<std::byte* const> results) {
  dtype == DType::Float64 ? add_lines<double>(bytes, parts, results) : add_lines<float>(bytes, parts, results);
}

}  // namespace burnish::distributed
