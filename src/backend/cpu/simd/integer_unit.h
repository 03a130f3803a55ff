#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

// The register tiles of products of uint8 levels with int8 weights. A step of the sum is a few consecutive levels of
// a row, and as many weights of each column.
namespace burnish::cpu::simd {

constexpr int kMostPanelVectors = 4;
constexpr int64_t kWidestIntegerPanel = 64;

/// The most rows that a unit is given at once.
constexpr int64_t kStripRows = 24;

/// A few vectors of columns, as [step][column][the step's weights].
struct IntegerPanel {
  const int8_t* weights = nullptr;
  int vectors = 0;

  // The rest is for a unit that saturates.

  /// Steps 2i and 2i + 1 fit in 16 bits together, and not only each alone.
  bool joins_steps = false;

  /// What was taken off the weights to make them fit follows them, as further steps of one vector each: so many for
  /// each vector, in order. `excess_steps` says whose levels they meet.
  std::array<int32_t, kMostPanelVectors> excess_counts{};
  const int32_t* excess_steps = nullptr;
};

/// sums[r * panel_width + j] = start[j] + the sum over steps s and their places k of
///     (rows[r][offsets[s] + k] - level_offset) * weights[s][j][k], modulo 2^32.
struct IntegerStrip {
  const uint8_t* const* rows;
  int64_t row_count;
  const int64_t* offsets;
  int64_t steps;
  const IntegerPanel* panel;
  const int32_t* start;
  int32_t* sums;

  /// The steps come in runs of so many, whose levels are consecutive.
  int64_t run;
};

/// So many consecutive terms of a ScaledStrip's sum share their scales.
constexpr int64_t kScaledBlock = 64;

/// The same for each block of the sum, and then totals[r * panel_width + j] = the sum over blocks of that times the
/// row's scale and the column's. For each block, the panel has its columns' int32 starts, their float scales, and
/// then the weights, which fit as `joins_steps` says. It has the full width.
struct ScaledStrip {
  const uint8_t* levels;  // [row][block][kScaledBlock]
  const float* scales;    // [row][block]
  int64_t row_count, blocks;
  const int8_t* panel;
  float* totals;
};

struct IntegerUnit {
  std::string_view name;

  /// The columns of a vector, and the vectors of every panel but the last.
  int lanes, vectors;

  /// The levels of a step.
  int step;

  /// 128 for a unit that multiplies signed bytes, and so flips the levels' top bit.
  int level_offset;

  /// It adds neighbouring products in 16 bits. Their positive weights must add up to 128 at most, and so must the
  /// negative ones.
  bool saturates;

  void (*multiply)(const IntegerStrip& strip);

  /// May be null.
  void (*multiply_scaled)(const ScaledStrip& strip);

  int64_t panel_width() const { return int64_t{lanes} * vectors; }
};

/// Those that this processor has, the fastest first. The last is the portable one.
std::vector<const IntegerUnit*> integer_units();

}  // namespace burnish::cpu::simd
