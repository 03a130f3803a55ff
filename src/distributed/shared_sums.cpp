#include "distributed/shared_sums.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <random>

#include "core/errors.h"
#include "core/memory.h"

namespace burnish::distributed {
namespace {

// The start of each block. Both count buckets, through all rounds.
struct Counters {
  alignas(kAlignment) uint64_t offered;
  alignas(kAlignment) uint64_t added;
};

class SharedSums final : public Sums {
 public:
  SharedSums(Buckets buckets, int rank, std::vector<std::shared_ptr<void>> blocks,
             std::function<void(int)> require_alive)
      : buckets_(std::move(buckets)),
        rank_(rank),
        blocks_(std::move(blocks)),
        require_alive_(std::move(require_alive)),
        places_(blocks_.size()) {}

  std::shared_ptr<void> memory() const override { return {blocks_[rank_], buffer_of(rank_)}; }

  void offer(size_t count) override {
    publish(&Counters::offered, round_start_ + count);
    while (added_ < round_start_ + count && !first_behind(&Counters::offered, added_ + 1)) add_next();
  }

  void finish() override {
    const uint64_t end = round_start_ + buckets_.size();
    publish(&Counters::offered, end);
    while (added_ < end) {
      wait_for_all(&Counters::offered, added_ + 1);
      add_next();
    }
    wait_for_all(&Counters::added, end);
    round_start_ = end;
  }

 private:
  using Counter = uint64_t Counters::*;

  int replicas() const { return static_cast<int>(blocks_.size()); }
  std::byte* buffer_of(int rank) const { return static_cast<std::byte*>(blocks_[rank].get()) + sizeof(Counters); }

  std::atomic_ref<uint64_t> counter_of(int rank, Counter counter) const {
    return std::atomic_ref(static_cast<Counters*>(blocks_[rank].get())->*counter);
  }

  void publish(Counter counter, uint64_t value) const {
    counter_of(rank_, counter).store(value, std::memory_order_release);
  }

  std::optional<int> first_behind(Counter counter, uint64_t value) const {
    for (int rank = 0; rank < replicas(); ++rank) {
      if (counter_of(rank, counter).load(std::memory_order_acquire) < value) return rank;
    }
    return std::nullopt;
  }

  void wait_for_all(Counter counter, uint64_t value) const {
    wait_until([&] {
      const auto behind = first_behind(counter, value);
      try {
        if (behind) require_alive_(*behind);
      } catch (const Error&) {
        if (first_behind(counter, value) == behind) throw;  // or else it did its part just before it left
      }
      return !behind;
    });
  }

  void add_next() {
    const Bucket share = buckets_[added_ - round_start_].share(rank_, replicas());
    for (int rank = 0; rank < replicas(); ++rank) places_[rank] = buffer_of(rank) + share.offset;
    add_ranges(share.dtype, share.bytes, places_, places_);
    publish(&Counters::added, ++added_);
  }

  Buckets buckets_;
  int rank_;
  std::vector<std::shared_ptr<void>> blocks_;
  std::function<void(int)> require_alive_;
  std::vector<std::byte*> places_;
  uint64_t round_start_ = 0, added_ = 0;
};

std::string segment_name(uint64_t number) { return fmt::format("/burnish-{:016x}", number); }

// Null if it cannot be done. The room is claimed at once, since running out of it later would be a SIGBUS.
std::shared_ptr<void> map_segment(uint64_t number, size_t bytes, bool creates) {
  const int descriptor = shm_open(segment_name(number).c_str(), O_RDWR | (creates ? O_CREAT | O_EXCL : 0), 0600);
  if (descriptor < 0) return nullptr;
  const bool has_room = !creates || posix_fallocate(descriptor, 0, static_cast<off_t>(bytes)) == 0;
  void* start = has_room ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0) : MAP_FAILED;
  close(descriptor);
  if (start == MAP_FAILED) return nullptr;
  return {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

size_t shared_block_bytes(const Buckets& buckets) {
  return sizeof(Counters) + (buckets.empty() ? 0 : buckets.back().end());
}

std::unique_ptr<Sums> make_shared_sums(Buckets buckets, int rank, std::vector<std::shared_ptr<void>> blocks,
                                       std::function<void(int)> require_alive) {
  return std::make_unique<SharedSums>(std::move(buckets), rank, std::move(blocks), std::move(require_alive));
}

std::vector<std::shared_ptr<void>> map_shared_blocks(Group& group, size_t bytes) {
  std::random_device random;
  const uint64_t mine = uint64_t{random()} << 32 | random();
  barrier(group);  // so that the name exists only for a moment, in which a killed process would leave it behind
  const std::shared_ptr<const uint64_t> name(&mine,
                                             [](const uint64_t* own) { shm_unlink(segment_name(*own).c_str()); });
  const std::shared_ptr<void> own = map_segment(mine, bytes, true);
  if (any(group, !own)) return {};
  std::vector<std::shared_ptr<void>> blocks;
  for (const uint64_t number : gather(group, mine))
    blocks.push_back(number == mine ? own : map_segment(number, bytes, false));
  if (any(group, std::ranges::count(blocks, std::shared_ptr<void>()) > 0)) return {};
  return blocks;
}

}  // namespace burnish::distributed
