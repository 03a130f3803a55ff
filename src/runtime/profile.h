#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/locks.h"

namespace burnish::runtime {

struct KernelTime {
  std::string kernel, implementation, node, shapes;
  int64_t calls = 0;
  double seconds = 0;  // summed over threads, where several run slices of a batch
};

/// Time by kernel. Threads may add to it at once.
class Profile {
 public:
  void add(const KernelTime& time);
  void clear();

  /// The slowest first.
  std::vector<KernelTime> kernels() const;

 private:
  mutable Mutex mutex_;
  std::map<std::tuple<std::string, std::string, std::string, std::string>, KernelTime> times_;
};

}  // namespace burnish::runtime
