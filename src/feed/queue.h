#pragma once

#include <chrono>
#include <deque>
#include <future>

#include "feed/loader.h"

namespace burnish::feed {

/// Prefetching: collates batches on other threads before they are asked for, where that is slow enough to be worth it.
class BatchQueue {
 public:
  /// The loader must outlive it.
  explicit BatchQueue(const Loader& loader) : loader_(loader) {}

  /// The batch stays as it is until the next call.
  const Batch& get(Samples samples, const std::optional<Augmentation>& augmentation = {});

  /// Says what will probably be asked for. What goes wrong in collating it is thrown only if it is.
  void expect(Samples samples, const std::optional<Augmentation>& augmentation = {});

 private:
  struct Slot {
    Batch batch;
    std::chrono::steady_clock::duration time_to_fill{};

    void fill(const Loader& loader, Samples samples, const std::optional<Augmentation>& augmentation);
  };

  struct Job {
    std::vector<int64_t> samples;
    std::optional<Augmentation> augmentation;
    std::future<Slot> filled;
  };

  std::deque<Job>::iterator find(Samples samples, const std::optional<Augmentation>& augmentation);

  const Loader& loader_;
  Slot current_, spare_;
  std::deque<Job> jobs_;
};

}  // namespace burnish::feed
