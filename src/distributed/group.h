#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "distributed/sums.h"

namespace burnish::distributed {

/// The replicas that work together, as one of them sees them. All must make the same calls in the same order.
/// A call that waits for a replica that has gone is an Error.
class Group {
 public:
  virtual ~Group() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// True if the replicas are threads, so that a pointer from one means something to another.
  virtual bool is_one_process() const = 0;

  /// Gives every replica the bytes of each, in the order of their ranks.
  virtual void all_gather(const void* mine, void* all, size_t bytes) = 0;

  /// From rank 0.
  virtual void broadcast(void* data, size_t bytes) = 0;

  virtual std::unique_ptr<Sums> make_sums(const Buckets& buckets) = 0;

  bool is_first() const { return rank() == 0; }
};

/// A group of one, for this thread.
Group& alone();

template <class Plain>
std::vector<Plain> gather(Group& group, const Plain& mine) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  std::vector<Plain> all(group.size());
  group.all_gather(static_cast<const void*>(&mine), static_cast<void*>(all.data()), sizeof(Plain));
  return all;
}

/// One replica's run of the samples, in whole units but for the last. It may be empty, though never for the first.
std::span<const int64_t> shard_of(std::span<const int64_t> samples, int64_t unit, const Group& replicas);

/// True if it is for any replica.
bool any(Group& group, bool mine);

inline void barrier(Group& group) { any(group, false); }

/// Adds in the order of the ranks, so every replica gets the same bits.
void sum(Group& group, std::vector<double>& values);

void broadcast(Group& group, std::string& text);
void broadcast(Group& group, std::vector<std::string>& texts);

/// Rank 0 does the work while the others wait. If it throws an Error, they throw one like it.
void on_first(Group& group, const std::function<void()>& work);

/// Rejects, on every replica, text that is not the same on all. `what` is its name in the message.
void require_same(Group& group, const std::string& mine, std::string_view what);

/// Spins, then yields, then sleeps, until `is_done`, which may throw.
void wait_until(const std::function<bool()>& is_done);

}  // namespace burnish::distributed
