#include "feed/queue.h"

#include <algorithm>
#include <utility>

namespace burnish::feed {
namespace {

// Below this, a thread would cost the step more than it saves.
constexpr std::chrono::microseconds kWorthAThread{500};

// The next batch may be announced before the one ahead of it is taken.
constexpr size_t kMostJobs = 2;

}  // namespace

void BatchQueue::Slot::fill(const Loader& loader, Samples samples, const std::optional<Augmentation>& augmentation) {
  const auto start = std::chrono::steady_clock::now();
  loader.collate(samples, augmentation, batch);
  time_to_fill = std::chrono::steady_clock::now() - start;
}

std::deque<BatchQueue::Job>::iterator BatchQueue::find(Samples samples,
                                                       const std::optional<Augmentation>& augmentation) {
  return std::ranges::find_if(jobs_, [&](const Job& job) {
    return (!loader_.is_augmented || job.augmentation == augmentation) && std::ranges::equal(job.samples, samples);
  });
}

const Batch& BatchQueue::get(Samples samples, const std::optional<Augmentation>& augmentation) {
  const auto job = find(samples, augmentation);
  if (job == jobs_.end()) {
    current_.fill(loader_, samples, augmentation);
    return current_.batch;
  }
  std::future<Slot> filled = std::move(job->filled);
  jobs_.erase(jobs_.begin(), job + 1);
  spare_ = std::exchange(current_, filled.get());
  return current_.batch;
}

void BatchQueue::expect(Samples samples, const std::optional<Augmentation>& augmentation) {
  if (!loader_.streams || current_.time_to_fill < kWorthAThread || samples.empty()) return;
  if (find(samples, augmentation) != jobs_.end()) return;
  if (jobs_.size() == kMostJobs) jobs_.pop_front();
  const std::vector<int64_t> wanted(samples.begin(), samples.end());
  auto fill = [&loader = loader_, wanted, augmentation, slot = std::exchange(spare_, {})]() mutable {
    slot.fill(loader, wanted, augmentation);
    return std::move(slot);
  };
  jobs_.push_back({wanted, augmentation, std::async(std::launch::async, std::move(fill))});
}

}  // namespace burnish::feed
