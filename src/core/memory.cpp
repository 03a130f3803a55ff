#include "core/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "core/errors.h"
#include "core/shape.h"

namespace burnish {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
std::atomic<size_t> allocations{0};

[[noreturn]] void out_of_memory(size_t bytes) {
  fail("out of memory: a block of {:.1f} MB was needed", static_cast<double>(bytes) / 1e6);
}

// Large blocks are mapped, so that freeing one returns it to the system and huge pages can back it.
std::shared_ptr<void> map_block(size_t bytes) {
  const size_t mapped = bytes + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) out_of_memory(bytes);
  void* start = base;
  size_t room = mapped;
  std::align(kHugePage, bytes, start, room);
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {start, [base, mapped](void*) { munmap(base, mapped); }};
}

}  // namespace

std::shared_ptr<void> allocate_bytes(size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (bytes >= kHugePage / 2) return map_block(bytes);
  void* block = std::aligned_alloc(kAlignment, round_up(static_cast<int64_t>(bytes) + 1, kAlignment));
  if (block == nullptr) out_of_memory(bytes);
  return {block, std::free};
}

size_t allocation_count() { return allocations.load(); }

}  // namespace burnish
