#include "train/input_queue.h"

#include <algorithm>
#include <utility>

namespace burnish::train {
namespace {

// Below this, a thread would cost the step more than it saves.
constexpr std::chrono::microseconds kWorthAThread{500};

// The next batch may be announced before the one ahead of it is taken.
constexpr size_t kMostJobs = 2;

}  // namespace

void InputQueue::Slot::fill(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  const auto start = std::chrono::steady_clock::now();
  batch.fill(rows, augmentation);
  time_to_fill = std::chrono::steady_clock::now() - start;
}

std::deque<InputQueue::Job>::iterator InputQueue::find(std::span<const int64_t> rows,
                                                       const std::optional<Augmentation>& augmentation) {
  return std::ranges::find_if(
      jobs_, [&](const Job& job) { return job.augmentation == augmentation && std::ranges::equal(job.rows, rows); });
}

const InputBatch& InputQueue::get(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  const auto job = find(rows, augmentation);
  if (job == jobs_.end()) {
    current_.fill(rows, augmentation);
    return current_.batch;
  }
  std::future<Slot> filled = std::move(job->filled);
  jobs_.erase(jobs_.begin(), job + 1);
  spare_ = std::exchange(current_, filled.get());
  return current_.batch;
}

void InputQueue::expect(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  if (!streams_ || current_.time_to_fill < kWorthAThread || rows.empty()) return;
  if (find(rows, augmentation) != jobs_.end()) return;
  if (jobs_.size() == kMostJobs) jobs_.pop_front();
  const std::vector<int64_t> wanted(rows.begin(), rows.end());
  auto fill = [wanted, augmentation, slot = spare_ ? std::move(*spare_) : Slot(current_)]() mutable {
    slot.fill(wanted, augmentation);
    return std::move(slot);
  };
  spare_.reset();
  jobs_.push_back({wanted, augmentation, std::async(std::launch::async, std::move(fill))});
}

}  // namespace burnish::train
