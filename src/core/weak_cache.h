#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "core/locks.h"

namespace burnish {

/// Finds objects by key for as long as something else keeps them alive. Threads may share it.
template <class T>
class WeakCache {
 public:
  /// Null if there is none.
  std::shared_ptr<T> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second.lock();
  }

  /// Gives `value`, or the one that another thread added first.
  std::shared_ptr<T> add(const std::string& key, const std::shared_ptr<T>& value) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * entries_.size() + 16;
    }
    std::weak_ptr<T>& entry = entries_[key];
    if (std::shared_ptr<T> earlier = entry.lock()) return earlier;
    entry = value;
    return value;
  }

 private:
  Mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<T>> entries_;
  size_t next_sweep_ = 0;
};

}  // namespace burnish
