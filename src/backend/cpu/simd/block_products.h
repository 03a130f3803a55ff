#pragma once

#include <cstdint>

// Products with weights of 4 or 8 bits, which stay packed.
namespace burnish::cpu::simd {

/// A panel is so many outputs. For each block it has their scales, perhaps their zero points, and then rows of 32-bit
/// words, each with one output's next few levels.
constexpr int64_t kBlockPanel = 32;

constexpr int64_t kLongestRoundedBlock = 256;

struct BlockPanels {
  int64_t bits = 4, block = 0, blocks = 0;

  /// If not set, all blocks have the one below.
  bool has_zero_points = false;
  float zero_point = 0;

  /// `multiply_row` may round each block of inputs to whole numbers of 16 bits, which is twice as fast as float32.
  bool may_round = false;

  bool rounds_inputs() const { return may_round && bits == 4 && block <= kLongestRoundedBlock; }
  int64_t levels_in_word() const { return 32 / bits; }
  int64_t header_rows() const { return has_zero_points ? 2 : 1; }
  int64_t block_floats() const { return (header_rows() + block / levels_in_word()) * kBlockPanel; }
  int64_t panel_floats() const { return blocks * block_floats(); }

  /// What `prepare` writes.
  int64_t prepared_floats() const { return blocks * (block + 1); }
};

struct BlockRoutines {
  /// Puts a row of inputs in the form that `multiply_row` reads.
  void (*prepare)(const BlockPanels& panels, const float* x, int64_t depth, float* prepared);

  /// Writes one panel's outputs.
  void (*multiply_row)(const BlockPanels& panels, const float* panel, const float* prepared, float* y);

  /// Writes one panel as [blocks * block][kBlockPanel] floats.
  void (*dequantize)(const BlockPanels& panels, const float* panel, float* weights);
};

const BlockRoutines& block_routines();

}  // namespace burnish::cpu::simd
