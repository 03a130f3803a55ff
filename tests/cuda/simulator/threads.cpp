#include "threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "machine.h"

namespace simulator {
namespace {

constexpr size_t kStackBytes = size_t{64} << 10;

enum class State : uint8_t { Ready, AtShuffle, AtBarrier, Done };
using Jump = std::array<void*, 5>;

struct Thread {
  Jump jump;
  State state;
  float offered, received;
  unsigned difference, width;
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

// Until all of it is done or at a barrier. On NVIDIA's GPUs every lane must take part in a shuffle. On AMD's the others
// may have left, unless one reads from them.
void run_warp(unsigned first, unsigned lanes, bool needs_all, bool backwards) {
  const std::span<Thread> warp(&all_threads[first], lanes);
  const auto is_shuffling = [](const Thread& thread) { return thread.state == State::AtShuffle; };
  for (bool starts = true; starts || std::ranges::any_of(warp, is_shuffling); starts = false) {
    for (unsigned k = 0; k < lanes; ++k) {
      const unsigned lane = backwards ? lanes - 1 - k : k;
      running_block().thread.x = first + lane;
      if (starts || is_shuffling(warp[lane])) switch_between(scheduler, warp[lane].jump);
    }
    for (unsigned lane = 0; lane < lanes; ++lane) {
      Thread& thread = warp[lane];
      if (!is_shuffling(thread)) continue;
      const unsigned source = lane ^ thread.difference;
      require(source / thread.width == lane / thread.width && source < lanes && is_shuffling(warp[source]),
              "a shuffle reads a lane that is outside its width, or takes no part");
      thread.received = warp[source].offered;
    }
    const auto shuffling = std::ranges::count_if(warp, is_shuffling);
    require(!needs_all || shuffling == 0 || shuffling == lanes, "only some lanes of a warp reached a shuffle");
  }
}

// A thread runs as far ahead of the others as it can, and the order changes, so a missing barrier shows.
void run_block(unsigned threads, unsigned lanes) {
  static bool backwards = false;
  const unsigned warps = (threads + lanes - 1) / lanes;
  for (;;) {
    backwards = !backwards;
    for (unsigned k = 0; k < warps; ++k) {
      const unsigned first = (backwards ? warps - 1 - k : k) * lanes;
      run_warp(first, std::min(lanes, threads - first), lanes == 32, backwards);
    }
    const auto waiting = std::ranges::count(std::span(all_threads).first(threads), State::AtBarrier, &Thread::state);
    if (waiting == 0) return;
    require(waiting == threads, "only some threads of a block reached a barrier");
  }
}

}  // namespace

SimulatedBlock& running_block() {
  static SimulatedBlock block{.wait_for_block = [] { pause(State::AtBarrier); },
                              .exchange =
                                  [](float value, int difference, int width) {
                                    Thread& self = all_threads[running_block().thread.x];
                                    self.offered = value;
                                    self.difference = difference;
                                    self.width = width;
                                    return pause(State::AtShuffle).received;
                                  }};
  return block;
}

void run_grid(void (*kernel)(void**), void** parameters, unsigned blocks, unsigned threads) {
  require(threads % 32 == 0 && threads <= all_threads.size(), "a block must be up to 32 whole warps");
  while (started < threads) start_thread(started++);
  running_kernel = kernel;
  running_parameters = parameters;
  running_block().threads.x = threads;
  const unsigned lanes = warp_lanes();
  try {
    for (unsigned block = blocks; block-- > 0;) {
      running_block().block.x = block;
      run_block(threads, lanes);
    }
  } catch (...) {
    started = 0;  // some are in the middle of the kernel
    throw;
  }
}

}  // namespace simulator
