#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "core/array.h"

namespace burnish {

/// A processor with memory that the host cannot address, and one queue of work, which it does in order.
/// Threads may share it. It lives as long as the process.
class Device {
 public:
  virtual ~Device() = default;

  /// Such as "cuda:0".
  virtual std::string_view name() const = 0;

  /// The block may be dropped while queued work still uses it.
  virtual std::shared_ptr<void> allocate(size_t bytes) const = 0;

  /// A copy of a host array that will not change. Those who ask for the same array share it.
  virtual std::shared_ptr<void> constant(const std::shared_ptr<void>& host, size_t bytes) const = 0;

  /// Queues a copy from the host, whose memory is free again on return. The bytes travel while earlier work runs.
  virtual void upload(void* to, const void* from, size_t bytes) const = 0;
  virtual void copy(void* to, const void* from, size_t bytes) const = 0;

  /// These wait for the queue, and throw what its kernels found wrong.
  virtual void download(void* to, const void* from, size_t bytes) const = 0;
  virtual void synchronize() const = 0;

  /// Runs `work` with no other thread's work queued in between.
  virtual void exclusively(const std::function<void()>& work) const = 0;

  /// Records the launches that `work` makes, without running them. The result queues them all at once.
  virtual std::function<void()> record(const std::function<void()>& work) const = 0;

  /// Queues sums in place over devices of this kind, each of which holds one of the lists.
  virtual void all_reduce(const std::vector<Arrays>& replicas) const = 0;
};

}  // namespace burnish
