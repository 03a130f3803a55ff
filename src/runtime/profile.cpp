#include "runtime/profile.h"

#include <algorithm>

namespace burnish::runtime {

void Profile::add(const KernelTime& time) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = times_.try_emplace({time.kernel, time.implementation, time.node, time.shapes}, time);
  if (is_new) return;
  entry->second.calls += time.calls;
  entry->second.seconds += time.seconds;
}

void Profile::clear() {
  const std::scoped_lock lock(mutex_);
  times_.clear();
}

std::vector<KernelTime> Profile::kernels() const {
  const std::scoped_lock lock(mutex_);
  std::vector<KernelTime> result;
  result.reserve(times_.size());
  for (const auto& [key, time] : times_) result.push_back(time);
  std::ranges::stable_sort(result, std::greater(), &KernelTime::seconds);
  return result;
}

}  // namespace burnish::runtime
