#include "cuda/transfers.h"

#include <algorithm>
#include <cstring>

namespace burnish::cuda {
namespace {

constexpr size_t kPiece = size_t{1} << 20;

// Less than this crosses the bus sooner than a second stream can be waited for.
constexpr size_t kWorthOverlapping = size_t{128} << 10;

}  // namespace

Transfers::Transfers(CUstream work) : work_(work) {
  driver().cuStreamCreate(&side_, CU_STREAM_NON_BLOCKING);
  void* pinned = nullptr;
  CUdeviceptr landing = 0;
  driver().cuMemHostAlloc(&pinned, slots_.size() * kPiece, 0);
  driver().cuMemAlloc(&landing, slots_.size() * kPiece);
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i] = {static_cast<std::byte*>(pinned) + i * kPiece, landing + i * kPiece};
    driver().cuEventCreate(&slots_[i].landed, CU_EVENT_DISABLE_TIMING);
    driver().cuEventCreate(&slots_[i].done, CU_EVENT_DISABLE_TIMING);
  }
}

Transfers::Slot& Transfers::next_slot() {
  Slot& slot = slots_[next_++ % slots_.size()];
  driver().cuEventSynchronize(slot.done);  // returns at once for an event that was never recorded
  return slot;
}

// Queued kernels may still read `to`. So a piece crosses the bus beside them into a buffer of its own, and only the
// far quicker copy from there waits its turn.
void Transfers::upload(void* to, const void* from, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kPiece) {
    const size_t size = std::min(kPiece, bytes - offset);
    const Slot& slot = next_slot();
    std::memcpy(slot.pinned, static_cast<const std::byte*>(from) + offset, size);
    if (size < kWorthOverlapping) {
      driver().cuMemcpyHtoDAsync(number_of(to) + offset, slot.pinned, size, work_);
    } else {
      driver().cuMemcpyHtoDAsync(slot.landing, slot.pinned, size, side_);
      driver().cuEventRecord(slot.landed, side_);
      driver().cuStreamWaitEvent(work_, slot.landed, CU_EVENT_WAIT_DEFAULT);
      driver().cuMemcpyDtoDAsync(number_of(to) + offset, slot.landing, size, work_);
    }
    driver().cuEventRecord(slot.done, work_);
  }
}

void Transfers::download(void* to, const void* from, size_t bytes) {
  const auto request = [&](size_t offset) {
    Slot& slot = next_slot();
    driver().cuMemcpyDtoHAsync(slot.pinned, number_of(from) + offset, std::min(kPiece, bytes - offset), work_);
    driver().cuEventRecord(slot.done, work_);
    return &slot;
  };
  const Slot* coming = request(0);
  for (size_t offset = 0; offset < bytes; offset += kPiece) {
    const Slot* slot = coming;
    if (offset + kPiece < bytes) coming = request(offset + kPiece);
    driver().cuEventSynchronize(slot->done);
    std::memcpy(static_cast<std::byte*>(to) + offset, slot->pinned, std::min(kPiece, bytes - offset));
  }
}

}  // namespace burnish::cuda
