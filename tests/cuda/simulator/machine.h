#pragma once

#include <cuda.h>

#include <cstdio>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// Two simulated GPUs, behind the interfaces of the driver, NVRTC, cuBLASLt, cuDNN and NCCL. It is as strict and as late
// as their documentation allows: device addresses mean nothing to the host, new memory is all NaN, and queued work does
// not run until something waits for it. docs/cuda.md lists its settings.
namespace simulator {

using Work = std::function<void()>;

/// Throws unless the caller kept a documented rule.
inline void require(bool holds, const std::string& rule) {
  if (!holds) throw std::logic_error(rule);
}

std::string setting(const char* name);

/// True if BURNISH_SIMULATOR_FAIL names this stage.
inline bool fails_at(const std::string& stage) { return setting("BURNISH_SIMULATOR_FAIL") == stage; }

/// True if kernels are to be generated and launched, but not built for the host or run.
inline bool is_dry() { return !setting("BURNISH_SIMULATOR_DRY").empty(); }

/// Adds a line to the file that BURNISH_SIMULATOR_LOG names.
void note(const char* event);

/// 32, or with BURNISH_SIMULATOR_LANES=64 as many as in AMD's wavefronts, and then kernels see HIP's names.
inline unsigned warp_lanes() { return setting("BURNISH_SIMULATOR_LANES") == "64" ? 64 : 32; }

std::recursive_mutex& machine_mutex();

/// Set once queued work has failed. As on a GPU, all later work of the process then fails too.
bool& is_poisoned();

/// Runs the body of a call. A broken rule is printed, and gives `failure`.
template <class Status, class Body>
Status serve(Status failure, const Body& body) {
  const std::scoped_lock lock(machine_mutex());
  try {
    body();
    return Status{};
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simulated GPU: %s\n", error.what());
    return failure;
  }
}

/// The same for a call of the driver.
inline CUresult serve_driver(const Work& body) {
  const std::scoped_lock lock(machine_mutex());
  const CUresult status = is_poisoned() ? CUDA_ERROR_ILLEGAL_ADDRESS : serve(CUDA_ERROR_INVALID_VALUE, body);
  return is_poisoned() ? CUDA_ERROR_ILLEGAL_ADDRESS : status;
}

/// The devices of this thread's contexts, with the current one last.
std::vector<int>& contexts();
int current_device();

enum class Memory : uint8_t { Device, Pinned, Mapped };
void* allocate(Memory kind, size_t bytes);
void release(const void* address);

/// Where the host can reach `bytes` at a device's address. They must lie within one block of that device.
void* reach(int device, const void* address, size_t bytes);
void* device_address_of(void* mapped);
bool is_pinned(const void* address, size_t bytes);

template <class T>
T* reach_elements(int device, const void* address, size_t count, size_t alignment) {
  require(reinterpret_cast<uintptr_t>(address) % alignment == 0, "an address is less aligned than was promised");
  return static_cast<T*>(reach(device, address, count * sizeof(T)));
}

/// Rounds as a tensor core does that keeps this many bits after the point.
float rounded(float value, int bits);

/// Elements of float32 or bfloat16 that the host can reach.
class Elements {
 public:
  Elements() = default;
  Elements(void* first, bool is_bfloat16) : first_(first), is_bfloat16_(is_bfloat16) {}
  static Elements on(int device, const void* address, bool is_bfloat16, size_t count, size_t alignment);

  float operator[](int64_t at) const;
  void set(int64_t at, float value) const;
  bool operator==(const Elements&) const = default;

 private:
  void* first_ = nullptr;
  bool is_bfloat16_ = false;
};

/// A function of the toolkit's own library, such as "libnvrtc.so".
void* real_function(const std::string& library, const char* name);

void finish_all_work();

}  // namespace simulator

struct CUstream_st {
  int device = 0;
  std::deque<simulator::Work> waiting;
  size_t finished = 0;
  float milliseconds = 0;  // that its work will have taken, by made-up costs
  std::optional<std::vector<simulator::Work>> capture;

  static CUstream_st& create();
  void enqueue(simulator::Work work);
  size_t enqueued() const { return finished + waiting.size(); }
  void finish_until(size_t count);
};
