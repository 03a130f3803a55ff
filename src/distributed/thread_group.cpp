#include "distributed/thread_group.h"

#include <atomic>
#include <cstring>
#include <thread>

#include "core/errors.h"
#include "core/memory.h"
#include "distributed/shared_sums.h"

namespace burnish::distributed {
namespace {

// What a replica throws because another has gone.
struct Abandoned : InputError {
  using InputError::InputError;
};

struct alignas(kAlignment) Seat {
  std::atomic<uint64_t> meetings{0};
  std::atomic<bool> has_left{false};
  const void* shown = nullptr;
  size_t shown_bytes = 0;
  std::exception_ptr failure, abandonment;
};

class ThreadGroup final : public Group {
 public:
  ThreadGroup(std::vector<Seat>& seats, int rank) : seats_(seats), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(seats_.size()); }
  bool is_one_process() const override { return true; }

  void all_gather(const void* mine, void* all, size_t bytes) override {
    exchange(mine, bytes, [&] {
      for (int rank = 0; rank < size(); ++rank)
        std::memcpy(static_cast<char*>(all) + rank * bytes, seats_[rank].shown, bytes);
    });
  }

  void broadcast(void* data, size_t bytes) override {
    exchange(data, bytes, [&] {
      if (!is_first()) std::memcpy(data, seats_[0].shown, bytes);
    });
  }

  std::unique_ptr<Sums> make_sums(const Buckets& buckets) override {
    const size_t bytes = shared_block_bytes(buckets);
    const std::shared_ptr<void> own = allocate_bytes(bytes);
    std::memset(own.get(), 0, bytes);
    std::vector<std::shared_ptr<void>> blocks(size());
    exchange(&own, bytes, [&] {
      for (int rank = 0; rank < size(); ++rank)
        blocks[rank] = *static_cast<const std::shared_ptr<void>*>(seats_[rank].shown);
    });
    return make_shared_sums(buckets, rank_, std::move(blocks), [this](int rank) { require_present(rank); });
  }

 private:
  void require_present(int rank) const {
    if (!seats_[rank].has_left) return;
    throw Abandoned(
        fmt::format("replica {} ended while replica {} waited for it; all must make the same calls", rank, rank_));
  }

  void meet() {
    const uint64_t number = ++seats_[rank_].meetings;
    for (int rank = 0; rank < size(); ++rank) {
      wait_until([&] {
        const bool had_left = seats_[rank].has_left;  // read first: it may come and leave between the two reads
        if (seats_[rank].meetings >= number) return true;
        if (had_left) require_present(rank);
        return false;
      });
    }
  }

  // Every replica shows something, and then `look` reads what the others show.
  template <class Look>
  void exchange(const void* shown, size_t bytes, const Look& look) {
    seats_[rank_].shown = shown;
    seats_[rank_].shown_bytes = bytes;
    meet();
    bool agree = true;
    for (const Seat& seat : seats_) agree = agree && seat.shown_bytes == bytes;
    if (agree && bytes > 0) look();
    meet();
    if (!agree) reject("the replicas made different calls; all must make the same ones, in the same order");
  }

  std::vector<Seat>& seats_;
  int rank_;
};

}  // namespace

Group& alone() {
  thread_local std::vector<Seat> seat(1);
  thread_local ThreadGroup group(seat, 0);
  return group;
}

void run_on_threads(int replicas, const std::function<void(Group&)>& body) {
  std::vector<Seat> seats(replicas);
  const auto serve = [&](int rank) {
    ThreadGroup group(seats, rank);
    try {
      body(group);
    } catch (const Abandoned&) {
      seats[rank].abandonment = std::current_exception();
    } catch (...) {
      seats[rank].failure = std::current_exception();
    }
    seats[rank].has_left = true;
  };
  {
    std::vector<std::jthread> threads;
    try {
      for (int rank = 1; rank < replicas; ++rank) threads.emplace_back(serve, rank);
    } catch (...) {
      for (Seat& seat : seats) seat.has_left = true;
      throw;
    }
    serve(0);
  }
  for (const auto thrown : {&Seat::failure, &Seat::abandonment}) {
    for (const Seat& seat : seats) {
      if (seat.*thrown) std::rethrow_exception(seat.*thrown);
    }
  }
}

}  // namespace burnish::distributed
