#pragma once

#include <list>

#include "compile/plan.h"
#include "runtime/arena_pool.h"

namespace burnish::runtime {

/// A plan's recordings, by the addresses that it ran on. Use it only while the device is held exclusively.
class Recordings {
 public:
  /// Calls `work` the first time, since a library may do then what cannot be recorded. Replays it from the second.
  void run(const Device& device, const std::vector<void*>& addresses, const std::function<void()>& work);

 private:
  struct Entry {
    std::vector<void*> addresses;
    std::function<void()> replay;
  };
  std::list<Entry> entries_;  // the most recently used first
};

/// One run of a plan on a device.
struct DeviceCall {
  const Device& device;
  const compile::Plan& plan;
  const compile::LaunchHook& hook;
  const std::vector<int>& overwrites;
  Recordings& recordings;

  /// Arrays that are elsewhere, or not aligned, pass through the end of the arena.
  void operator()(const Arrays& inputs, const Arrays& outputs, ArenaPool& arenas) const;

 private:
  void launch(const std::vector<void*>& addresses, size_t inputs) const;
};

}  // namespace burnish::runtime
