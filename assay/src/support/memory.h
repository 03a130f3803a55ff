#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace assay {

/// Reserves capacity in a vector or string, in huge pages where it is large. Page faults are otherwise half of the time
/// that a large import takes.
template <typename Container>
void reserve_large(Container& container, size_t count) {
  constexpr size_t huge_page = size_t{2} << 20U;
  container.reserve(count);
  char* start = reinterpret_cast<char*>(container.data());
  const size_t bytes = count * sizeof *container.data();
  const size_t to_boundary = huge_page - reinterpret_cast<uintptr_t>(start) % huge_page;
  if (bytes > 2 * huge_page) madvise(start + to_boundary, bytes - to_boundary, MADV_HUGEPAGE);
}

}  // namespace assay
