#include "threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "machine.h"

namespace simulator {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = size_t{64} << 10;

enum class State : uint8_t { Ready, AtShuffle, AtBarrier, Done };
using Jump = std::array<void*, 5>;

struct Thread {
  Jump jump;
  State state;
  float offered, received;
  int difference;
};

std::array<Thread, 1024> all_threads;
unsigned started = 0;
Jump scheduler;
void (*running_kernel)(void**) = nullptr;
void** running_parameters = nullptr;

// The compiler's own jumps, since swapcontext makes a system call each time.
[[gnu::noinline]] void jump_to(Jump& to) { __builtin_longjmp(to.data(), 1); }
[[gnu::noinline]] void switch_between(Jump& from, Jump& to) {
  if (__builtin_setjmp(from.data()) == 0) jump_to(to);
}

Thread& pause(State state) {
  Thread& self = all_threads[running_block().thread.x];
  self.state = state;
  switch_between(self.jump, scheduler);
  return self;
}

void thread_main() {
  for (;;) {
    pause(State::Done);
    running_kernel(running_parameters);
  }
}

[[gnu::noinline]] void start_thread(unsigned number) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {new std::byte[kStackBytes], 0, kStackBytes};
  makecontext(&context, thread_main, 0);
  running_block().thread.x = number;
  if (__builtin_setjmp(scheduler.data()) == 0) setcontext(&context);
}

// Until all of it is done or at a barrier.
void run_warp(unsigned first, bool backwards) {
  const std::span<Thread> warp(&all_threads[first], kWarp);
  for (;;) {
    for (unsigned k = 0; k < kWarp; ++k) {
      const unsigned lane = backwards ? kWarp - 1 - k : k;
      running_block().thread.x = first + lane;
      switch_between(scheduler, warp[lane].jump);
    }
    const auto shuffling = std::ranges::count(warp, State::AtShuffle, &Thread::state);
    if (shuffling == 0) return;
    require(shuffling == kWarp, "only some lanes of a warp reached a shuffle");
    for (unsigned lane = 0; lane < kWarp; ++lane) warp[lane].received = warp[lane ^ warp[lane].difference].offered;
  }
}

// A thread runs as far ahead of the others as it can, and the order changes, so a missing barrier shows.
void run_block(unsigned threads) {
  static bool backwards = false;
  for (;;) {
    backwards = !backwards;
    for (unsigned first = 0; first < threads; first += kWarp)
      run_warp(backwards ? threads - kWarp - first : first, backwards);
    const auto waiting = std::ranges::count(std::span(all_threads).first(threads), State::AtBarrier, &Thread::state);
    if (waiting == 0) return;
    require(waiting == threads, "only some threads of a block reached a barrier");
  }
}

}  // namespace

SimulatedBlock& running_block() {
  static SimulatedBlock block{.wait_for_block = [] { pause(State::AtBarrier); },
                              .exchange =
                                  [](float value, int difference) {
                                    Thread& self = all_threads[running_block().thread.x];
                                    self.offered = value;
                                    self.difference = difference;
                                    return pause(State::AtShuffle).received;
                                  }};
  return block;
}

void run_grid(void (*kernel)(void**), void** parameters, unsigned blocks, unsigned threads) {
  require(threads % kWarp == 0 && threads <= all_threads.size(), "a block must be up to 32 whole warps");
  while (started < threads) start_thread(started++);
  running_kernel = kernel;
  running_parameters = parameters;
  running_block().threads.x = threads;
  try {
    for (unsigned block = blocks; block-- > 0;) {
      running_block().block.x = block;
      run_block(threads);
    }
  } catch (...) {
    started = 0;  // some are in the middle of the kernel
    throw;
  }
}

}  // namespace simulator
