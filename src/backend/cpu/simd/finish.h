#pragma once

#include <cstdint>

namespace burnish::cpu::simd {

/// An epilogue with its operands. The addend and the gate are laid out as the output is; null pointers are left out.
struct Finish {
  const float* bias = nullptr;
  const float* addend = nullptr;
  const float* gate = nullptr;
  bool clamps = false;
  float low = 0, high = 0;

  /// For a part of the output that begins `offset` elements in, at channel `channel`.
  Finish from(int64_t offset, int64_t channel) const {
    Finish moved = *this;
    if (bias != nullptr) moved.bias += channel;
    if (addend != nullptr) moved.addend += offset;
    if (gate != nullptr) moved.gate += offset;
    return moved;
  }

  /// For one block of a sum that grows in `output`: the first brings the bias and the addend, and the last the bounds.
  Finish for_part(const float* output, bool is_first, bool is_last) const {
    return {
        is_first ? bias : nullptr, is_first ? addend : output, is_last ? gate : nullptr, is_last && clamps, low, high};
  }
};

}  // namespace burnish::cpu::simd
