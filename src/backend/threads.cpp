#include "backend/threads.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "core/memory.h"
#include "core/topology.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace burnish::backend {
namespace {

#ifdef __SSE__
constexpr uint32_t kFlushBits = 0x8040;  // flush to zero, and denormals are zero
uint32_t float_mode() { return _mm_getcsr() & kFlushBits; }
void set_float_mode(uint32_t mode) {
  if (mode != float_mode()) _mm_setcsr((_mm_getcsr() & ~kFlushBits) | mode);
}
void relax() { _mm_pause(); }
#else
constexpr uint32_t kFlushBits = 1U << 24;  // FPCR's flush to zero, which also holds for operands
uint64_t float_controls() {
  uint64_t controls = 0;
  asm volatile("mrs %0, fpcr" : "=r"(controls));
  return controls;
}
uint32_t float_mode() { return float_controls() & kFlushBits; }
void set_float_mode(uint32_t mode) {
  if (mode != float_mode()) asm volatile("msr fpcr, %0" : : "r"(float_controls() ^ kFlushBits) : "memory");
}
// Most Arm cores take `yield` for no instruction at all, and this waits about as long as x86's pause.
void relax() { asm volatile("isb"); }
#endif

// Parts are equal, so one on a slow core would hold up the rest.
void keep_off_slow_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  cpu_set_t fast;
  CPU_ZERO(&fast);
  for (const int core : fast_cores()) CPU_SET(core, &fast);
  CPU_AND(&cores, &cores, &fast);
  sched_setaffinity(0, sizeof cores, &cores);  // it fails, and changes nothing, if the caller was kept to slow cores
}

// Spins for a few microseconds, and gives false if the condition has not come true.
template <class Condition>
bool spin_until(const Condition& condition) {
  for (int i = 0; i < 256; ++i) {
    if (condition()) return true;
    relax();
  }
  return false;
}

// One worker's place to be offered a part. The caller takes back a part that the worker has not begun, so a worker
// that is asleep, or has lost its core to another process, delays nothing. OpenMP's barriers wait for every thread, and
// on a busy machine cost a time slice for each kernel.
//
// `state` guards the other members: the offer releases them and the exchange acquires them, and kIdle hands them back
// with the part's results. The relaxed loads only decide when to try.
struct alignas(kAlignment) Seat {
  enum State : uint8_t { kIdle, kOffered, kTaken, kClosed };

  std::atomic<int> state{kIdle};
  void (*body)(const void*, int) = nullptr;
  const void* context = nullptr;
  uint32_t mode = 0;
  std::exception_ptr failure;

  void run_if_offered(int part) {
    int expected = kOffered;
    if (state.load(std::memory_order_relaxed) != kOffered || !state.compare_exchange_strong(expected, kTaken)) return;
    set_float_mode(mode);
    try {
      body(context, part);
    } catch (...) {
      failure = std::current_exception();
    }
    state.store(kIdle, std::memory_order_release);
  }

  void serve(int part) {
    // Long enough to span the serial work between two steps.
    constexpr auto kWakefulness = std::chrono::milliseconds(2);
    int seen = kIdle;
    const auto has_news = [&] {
      seen = state.load(std::memory_order_relaxed);
      return seen == kOffered || seen == kClosed;
    };
    for (; state != kClosed; run_if_offered(part)) {
      if (spin_until(has_news)) continue;
      const auto bedtime = std::chrono::steady_clock::now() + kWakefulness;
      while (!spin_until(has_news) && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
      if (!has_news()) state.wait(seen);
    }
  }
};

// The workers of one calling thread. They are never joined, so a forked child, which has none, still exits.
class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    for (const auto& seat : seats_) {
      seat->state = Seat::kClosed;
      seat->state.notify_one();
    }
  }

  void run(int parts, void (*body)(const void*, int), const void* context) {
    if (is_busy_) {
      for (int part = 0; part < parts; ++part) body(context, part);
      return;
    }
    while (std::ssize(seats_) < parts) {
      const int part = static_cast<int>(seats_.size());
      seats_.push_back(std::make_shared<Seat>());
      if (part == 0) continue;
      const bool has_a_fast_core = has_slow_cores() && part < std::ssize(fast_cores());
      std::thread([seat = seats_.back(), part, has_a_fast_core] {
        if (has_a_fast_core) keep_off_slow_cores();
        seat->serve(part);
      }).detach();
    }
    is_busy_ = true;
    for (int part = parts - 1; part >= 0; --part) {
      Seat& seat = *seats_[part];
      seat.body = body;
      seat.context = context;
      seat.mode = float_mode();
      seat.state = Seat::kOffered;
      if (part > 0) seat.state.notify_one();
    }
    for (int part = 0; part < parts; ++part) seats_[part]->run_if_offered(part);
    std::exception_ptr first_failure;
    for (int part = parts - 1; part >= 0; --part) {
      Seat& seat = *seats_[part];
      while (!spin_until([&] { return seat.state == Seat::kIdle; })) std::this_thread::yield();
      if (seat.failure) first_failure = std::exchange(seat.failure, nullptr);
    }
    is_busy_ = false;
    if (first_failure) std::rethrow_exception(first_failure);
  }

 private:
  std::vector<std::shared_ptr<Seat>> seats_;  // the first is the caller's own
  bool is_busy_ = false;
};

}  // namespace

void run_parts(int parts, void (*body)(const void*, int), const void* context) {
  thread_local Team team;
  team.run(parts, body, context);
}

FlushDenormals::FlushDenormals() : outer_mode_(float_mode()) { set_float_mode(kFlushBits); }
FlushDenormals::~FlushDenormals() { set_float_mode(outer_mode_); }

}  // namespace burnish::backend
