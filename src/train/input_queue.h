#pragma once

#include <chrono>
#include <deque>
#include <future>

#include "train/input_batch.h"

namespace burnish::train {

/// Fills batches on other threads before they are asked for, where filling is slow enough to be worth a thread.
class InputQueue {
 public:
  explicit InputQueue(InputBatch batch) : streams_(batch.streams()), current_{std::move(batch)} {}

  /// A copy has memory of its own, and expects nothing.
  InputQueue(const InputQueue& other) : InputQueue(other.current()) {}
  InputQueue(InputQueue&&) = default;
  InputQueue& operator=(InputQueue&&) = default;
  ~InputQueue() = default;

  /// The batch that `get` gave last. It stays as it is until the next call.
  const InputBatch& current() const { return current_.batch; }

  const InputBatch& get(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation);

  /// What goes wrong in filling these rows is thrown only if they are asked for.
  void expect(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation);

 private:
  struct Slot {
    InputBatch batch;
    std::chrono::steady_clock::duration time_to_fill{};

    void fill(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation);
  };

  struct Job {
    std::vector<int64_t> rows;
    std::optional<Augmentation> augmentation;
    std::future<Slot> filled;
  };

  std::deque<Job>::iterator find(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation);

  bool streams_;
  Slot current_;
  std::optional<Slot> spare_;
  std::deque<Job> jobs_;
};

}  // namespace burnish::train
