#include "core/locks.h"

#include <pthread.h>

#include <thread>

namespace burnish {
namespace {

std::atomic<int> forks_waiting{0};
std::atomic<int> threads_with_mutexes{0};
thread_local int own_mutexes = 0;

// One more in a forked child than in its parent.
std::atomic<uint32_t> process_generation{1};

void before_fork() {
  ++forks_waiting;
  while (threads_with_mutexes > (own_mutexes > 0 ? 1 : 0)) std::this_thread::yield();
}

void after_fork_in_parent() { --forks_waiting; }

void after_fork_in_child() {
  forks_waiting = 0;
  threads_with_mutexes = own_mutexes > 0 ? 1 : 0;
  ++process_generation;
}

[[maybe_unused]] const int fork_handlers = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

void Mutex::lock() {
  if (own_mutexes++ == 0) {
    for (++threads_with_mutexes; forks_waiting > 0; ++threads_with_mutexes) {
      --threads_with_mutexes;
      while (forks_waiting > 0) std::this_thread::yield();
    }
  }
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  if (--own_mutexes == 0) --threads_with_mutexes;
}

void TurnLock::lock() {
  const uint32_t own = process_generation;
  while (generation_.exchange(own) == own) generation_.wait(own);
}

void TurnLock::unlock() {
  generation_ = 0;
  generation_.notify_one();
}

}  // namespace burnish
