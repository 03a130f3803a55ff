#include "core/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

#include "core/available_memory.h"
#include "core/memory_use.h"
#include "core/shape.h"

namespace burnish {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
std::atomic<size_t> allocations{0};
std::atomic<size_t> bytes_asked_for{0};
std::atomic<size_t> bytes_in_use{0};

constexpr std::string_view kBlock = "a tensor or its working space";

struct MappedBlock {
  void* base;
  size_t bytes;
};

// Blocks that were freed lately, since clearing fresh pages can take longer than the work that fills them.
// Nobody waits for the lock, so a child that was forked while it was held still runs.
class SpareBlocks {
 public:
  // With none that fits, as many bytes go back to the system as are about to be mapped, so the peak does not rise.
  std::optional<MappedBlock> take(size_t bytes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return std::nullopt;
    const auto found = std::ranges::find(spare_, bytes, &MappedBlock::bytes);
    if (found == spare_.end()) {
      shrink_to(total_ - std::min(total_, bytes));
      return std::nullopt;
    }
    const MappedBlock mapping = *found;
    spare_.erase(found);
    total_ -= bytes;
    return mapping;
  }

  // One large block is kept alone, for the loop that drops each result before it asks for the next.
  void give(const MappedBlock& mapping) {
    constexpr size_t kMostBytes = size_t{64} << 20;
    constexpr size_t kLargest = 3 * kMostBytes;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || mapping.bytes > kLargest) {
      munmap(mapping.base, mapping.bytes);
      return;
    }
    shrink_to(kMostBytes - std::min(kMostBytes, mapping.bytes));
    spare_.push_back(mapping);
    total_ += mapping.bytes;
  }

  void release() {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) shrink_to(0);
  }

 private:
  void shrink_to(size_t bytes) {
    for (; total_ > bytes; spare_.erase(spare_.begin())) {
      munmap(spare_.front().base, spare_.front().bytes);
      total_ -= spare_.front().bytes;
    }
  }

  std::mutex mutex_;
  std::vector<MappedBlock> spare_;  // the oldest first
  size_t total_ = 0;
};

// It is never destroyed, since blocks may be freed while the process exits.
SpareBlocks& spare_blocks() {
  static auto& spare = *new SpareBlocks;
  return spare;
}

// Large blocks are mapped, so that freeing them returns memory to the system and huge pages can back them.
std::shared_ptr<void> map_block(size_t bytes) {
  size_t room = round_up(static_cast<int64_t>(bytes + kHugePage), kHugePage / 8);
  const std::optional<MappedBlock> used = spare_blocks().take(room);
  // A system that overcommits would grant the block, and kill the process when it is filled.
  if (!used) require_memory(static_cast<double>(bytes), kBlock, kShrinkTheStep);
  const MappedBlock mapping =
      used ? *used : MappedBlock{mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), room};
  if (mapping.base == MAP_FAILED) reject_shortage(static_cast<double>(room), kBlock, kShrinkTheStep);
  void* start = mapping.base;
  std::align(kHugePage, bytes, start, room);
  if (!used) madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  bytes_in_use.fetch_add(bytes, std::memory_order_relaxed);
  return {start, [mapping, bytes](void*) {
            bytes_in_use.fetch_sub(bytes, std::memory_order_relaxed);
            spare_blocks().give(mapping);
          }};
}

}  // namespace

std::shared_ptr<void> allocate_bytes(size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  bytes_asked_for.fetch_add(bytes, std::memory_order_relaxed);
  if (bytes >= kHugePage / 2) return map_block(bytes);
  void* block = std::aligned_alloc(kAlignment, round_up(static_cast<int64_t>(bytes) + 1, kAlignment));
  if (block == nullptr) reject_shortage(static_cast<double>(bytes), kBlock, kShrinkTheStep);
  bytes_in_use.fetch_add(bytes, std::memory_order_relaxed);
  return {block, [bytes](void* freed) {
            bytes_in_use.fetch_sub(bytes, std::memory_order_relaxed);
            std::free(freed);
          }};
}

size_t allocation_count() { return allocations.load(); }
size_t allocated_bytes() { return bytes_asked_for.load(); }
double tensor_memory() { return static_cast<double>(bytes_in_use.load()); }

void release_spare_memory() {
  spare_blocks().release();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace burnish
