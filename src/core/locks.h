#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

// A forked child has only the thread that forked, so it would wait for ever for a std::mutex that another thread held.
// These two locks are never found held by a thread that is gone.
namespace burnish {

/// For a short update of shared data. A fork waits until no other thread holds one, so the child's data is whole.
/// While holding it, wait for nothing slow, and destroy nothing that a user owns: a Python array takes the GIL to die.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// Makes threads take turns at long work that leaves nothing shared half-done. A forked child finds it free.
class TurnLock {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<uint32_t> generation_{0};  // that of the process whose thread holds it, or zero
};

}  // namespace burnish
