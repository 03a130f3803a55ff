#pragma once

#include <array>

#include "cuda/driver.h"

namespace burnish::cuda {

/// Copies between a GPU and pageable host memory, in pieces, through a ring of pinned buffers. The host fills one piece
/// while the last travels. Make and use it in the GPU's context.
class Transfers {
 public:
  explicit Transfers(CUstream work);

  void upload(void* to, const void* from, size_t bytes);
  void download(void* to, const void* from, size_t bytes);

 private:
  struct Slot {
    void* pinned = nullptr;
    CUdeviceptr landing = 0;
    CUevent landed = nullptr, done = nullptr;
  };

  /// Waits until nothing queued uses it.
  Slot& next_slot();

  CUstream work_, side_ = nullptr;
  std::array<Slot, 32> slots_;
  size_t next_ = 0;
};

}  // namespace burnish::cuda
