#include "backend/cpu/integer/integer_gemm.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/threads.h"
#include "core/errors.h"
#include "core/memory.h"

namespace burnish::cpu {
namespace {

constexpr int64_t kSaturatingStep = 4;

// 255 times this fits in 16 bits.
constexpr int kLargestWeightSum = 128;

// Of the weights of one 16-bit lane, which come in pairs a step apart, keeps what cannot saturate it. The rest is
// written to `excess`.
void split_lane(int8_t* weights, int8_t* excess, int64_t steps, int64_t step_bytes) {
  int above = kLargestWeightSum;
  int below = -kLargestWeightSum;
  for (int64_t i = 0; i < 2 * steps; ++i) {
    const int64_t at = i / 2 * step_bytes + i % 2;
    const int8_t weight = weights[at];
    const int kept = std::clamp<int>(weight, below, above);
    above -= std::max(kept, 0);
    below -= std::min(kept, 0);
    weights[at] = static_cast<int8_t>(kept);
    excess[at] = static_cast<int8_t>(weight - kept);
  }
}

// True if no lane of these two steps saturates.
bool fit_together(const int8_t* first, const int8_t* second, int64_t bytes) {
  int16_t worst = 0;
  for (int64_t at = 0; at < bytes; at += 2) {
    const auto sum = static_cast<int16_t>(first[at] + first[at + 1] + second[at] + second[at + 1]);
    const auto size = static_cast<int16_t>(std::abs(first[at]) + std::abs(first[at + 1]) + std::abs(second[at]) +
                                           std::abs(second[at + 1]));
    worst = std::max(worst, static_cast<int16_t>(size + std::abs(sum)));
  }
  return worst <= 2 * kLargestWeightSum;
}

// A panel's weights, split so that no lane saturates.
struct SplitPanel {
  std::vector<int8_t> weights;
  std::vector<int32_t> excess_steps;
  simd::IntegerPanel packed;

  SplitPanel(const std::vector<int8_t>& whole, int64_t steps, int vectors, int lanes, bool joins_steps)
      : weights(whole), packed{.vectors = vectors, .joins_steps = joins_steps} {
    const int64_t vector_bytes = lanes * kSaturatingStep;
    const int64_t step_bytes = vectors * vector_bytes;
    const int64_t together = joins_steps ? 2 : 1;
    std::vector<int8_t> excess(2 * step_bytes);
    const std::vector<int8_t> zeros(vector_bytes);
    for (int vector = 0; vector < vectors; ++vector) {
      for (int64_t step = 0; step < steps; step += together) {
        const int64_t count = std::min(together, steps - step);
        int8_t* first = &weights[step * step_bytes + vector * vector_bytes];
        if (fit_together(first, count > 1 ? first + step_bytes : zeros.data(), vector_bytes)) continue;
        for (int64_t at = 0; at < vector_bytes; at += 2) split_lane(first + at, &excess[at], count, step_bytes);
        for (int64_t i = 0; i < count; ++i) {
          add_excess({&excess[i * step_bytes], &excess[i * step_bytes] + vector_bytes}, vector, step + i);
        }
      }
    }
  }

  // An excess can saturate too.
  void add_excess(std::vector<int8_t> excess, int vector, int64_t step) {
    std::vector<int8_t> rest(excess.size());
    for (; std::ranges::any_of(excess, [](int8_t weight) { return weight != 0; }); excess.swap(rest)) {
      for (size_t at = 0; at < excess.size(); at += 2) split_lane(&excess[at], &rest[at], 1, 0);
      weights.insert(weights.end(), excess.begin(), excess.end());
      excess_steps.push_back(static_cast<int32_t>(step));
      ++packed.excess_counts[vector];
    }
  }
};

// In quarters of a step of one vector.
int64_t cost_of(const simd::IntegerPanel& panel, int64_t steps) {
  const int64_t excess = std::accumulate(panel.excess_counts.begin(), panel.excess_counts.end(), int64_t{0});
  return steps * panel.vectors * (panel.joins_steps ? 3 : 4) + 5 * excess;
}

int32_t wrapping_product(int32_t a, int32_t b) {
  return static_cast<int32_t>(static_cast<uint32_t>(a) * static_cast<uint32_t>(b));
}

bool gives_plain_sums(const simd::IntegerUnit& unit) {
  constexpr int64_t kRows = 23, kDepth = 24, kColumns = 85;
  std::vector<uint8_t> bytes(kDepth * (kRows + kColumns));
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(i * i * 37 / 11);
  Axes rows(kDepth);
  for (int64_t k = 0; k < kDepth; ++k) rows[k] = k * kColumns;
  const std::vector<float> zeros(kColumns, 0);
  const std::vector<float> ones(kColumns, 1);
  const ByteMatrix weights{&bytes[kRows * kDepth], true, rows, kColumns, 1, zeros.data(), kDepth};
  const IntegerGemm gemm(unit, weights, 1);
  const Axes steps = gemm.steps_of({0});
  std::vector<float> sums(kRows * kColumns);
  gemm.multiply({bytes.data(), {kDepth}, steps, 0}, {0, kRows}, {0, kColumns},
                {sums.data(), kColumns, ones.data(), zeros.data()});
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    int sum = 0;
    for (int64_t k = 0; k < kDepth; ++k) sum += bytes[i / kColumns * kDepth + k] * weights.weight(k, i % kColumns);
    if (sums[i] != static_cast<float>(sum)) return false;
  }
  return true;
}

}  // namespace

IntegerGemm::IntegerGemm(const simd::IntegerUnit& unit, const ByteMatrix& weights, int threads)
    : unit_(unit),
      segment_(weights.segment),
      steps_(std::ssize(weights.rows) / segment_ * ceil_div(segment_, unit.step)),
      panels_(ceil_div(weights.columns, unit.panel_width())) {
  backend::parallel_ranges(threads, std::ssize(panels_), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) pack(weights, i * unit.panel_width(), panels_[i]);
  });
  // Widened weights take twice the memory, which a large matrix would spend its time reading.
  constexpr int64_t kMostWidened = 1 << 19;
  const simd::ShortRoutines* routines = simd::short_routines();
  const int64_t depth = steps_ * unit.step;
  if (routines != nullptr && depth <= ShortGemm::kMostDepth && depth * weights.columns <= kMostWidened &&
      saturates_often()) {
    widened_.emplace(*routines, weights, unit.step);
    panels_.clear();
  }
  const auto has_zero_points = [](const Panel& panel) {
    return std::ranges::any_of(panel.zero_points, [](int32_t zero_point) { return zero_point != 0; });
  };
  if (std::ranges::none_of(panels_, has_zero_points)) return;
  constexpr uint8_t kOne = 1;
  constexpr float kZero = 0;
  const Axes same(weights.rows.size(), 0);
  pack({&kOne, true, same, 1, 0, &kZero, segment_}, 0, ones_.emplace());
}

void IntegerGemm::pack(const ByteMatrix& weights, int64_t first_column, Panel& panel) const {
  const int64_t columns = std::min(unit_.panel_width(), weights.columns - first_column);
  const auto vectors = static_cast<int>(ceil_div(columns, unit_.lanes));
  const int64_t step_bytes = int64_t{vectors} * unit_.lanes * unit_.step;
  std::vector<int8_t> packed(steps_ * step_bytes);
  panel.column_sums.resize(unit_.panel_width());
  panel.zero_points.resize(unit_.panel_width());
  Axes places;
  places.reserve(weights.rows.size());
  for (int64_t step = 0; step < steps_; ++step) {
    const int64_t left = segment_ - std::ssize(places) % segment_;
    for (int64_t k = 0; k < std::min<int64_t>(unit_.step, left); ++k) places.push_back(step * step_bytes + k);
  }
  for (int64_t j = 0; j < columns; ++j) {
    const ByteMatrix source = weights;  // which no store can alias
    int8_t* const column = &packed[j * unit_.step];
    int32_t sum = 0;
    for (int64_t k = 0; const int64_t place : places) {
      const int weight = source.weight(k++, first_column + j);
      column[place] = static_cast<int8_t>(weight);
      sum += weight;
    }
    panel.column_sums[j] = sum;
    panel.zero_points[j] = source.zero_point(first_column + j);
  }
  panel.packed.vectors = vectors;
  if (unit_.saturates) {
    SplitPanel best(packed, steps_, vectors, unit_.lanes, true);
    if (cost_of(best.packed, steps_) > 4 * steps_ * vectors) {
      SplitPanel apart(packed, steps_, vectors, unit_.lanes, false);
      if (cost_of(apart.packed, steps_) < cost_of(best.packed, steps_)) best = std::move(apart);
    }
    packed = std::move(best.weights);
    panel.excess_steps = std::move(best.excess_steps);
    panel.packed = best.packed;
  }
  panel.storage.resize(packed.size() + kAlignment);
  int8_t* aligned = panel.storage.data() + -reinterpret_cast<uintptr_t>(panel.storage.data()) % kAlignment;
  std::ranges::copy(packed, aligned);
  panel.packed.weights = aligned;
  panel.packed.excess_steps = panel.excess_steps.data();
}

bool IntegerGemm::saturates_often() const {
  int64_t cost = 0, vectors = 0;
  for (const Panel& panel : panels_) {
    cost += cost_of(panel.packed, steps_);
    vectors += panel.packed.vectors;
  }
  return cost > 5 * steps_ * vectors;
}

Axes IntegerGemm::steps_of(const Axes& segments) const {
  Axes steps;
  steps.reserve(steps_);
  for (const int64_t segment : segments) {
    for (int64_t k = 0; k < segment_; k += unit_.step) steps.push_back(segment + k);
  }
  return steps;
}

void IntegerGemm::sum_strip(const Panel& panel, const LevelMatrix& a, std::span<const uint8_t* const> rows,
                            int32_t* sums) const {
  std::array<int32_t, simd::kWidestIntegerPanel> start;
  const int32_t shift = unit_.level_offset - a.zero_point;
  std::ranges::transform(panel.column_sums, start.begin(), [&](int32_t sum) { return wrapping_product(sum, shift); });
  unit_.multiply({rows.data(), std::ssize(rows), a.steps.data(), steps_, &panel.packed, start.data(), sums,
                  ceil_div(segment_, unit_.step)});
}

void IntegerGemm::multiply(const LevelMatrix& a, simd::Range rows, simd::Range columns, const IntegerResult& result,
                           int64_t first_column) const {
  if (widened_) return widened_->multiply(a, rows, columns, result, first_column);
  // These weights stay in the second-level cache while every row passes.
  constexpr int64_t kBlockBytes = 192 << 10;
  const simd::LevelRoutines& routines = simd::level_routines();
  const int64_t width = unit_.panel_width();
  const int64_t block = width * std::max<int64_t>(kBlockBytes / (steps_ * unit_.step * width), 1);
  std::array<const uint8_t*, simd::kStripRows> starts;
  alignas(kAlignment) std::array<int32_t, simd::kStripRows * simd::kWidestIntegerPanel> sums;
  alignas(kAlignment) std::array<int32_t, simd::kStripRows * simd::kWidestIntegerPanel> row_sums;
  for (int64_t first = columns.begin; first < columns.end; first += block) {
    for (int64_t row = rows.begin; row < rows.end; row += simd::kStripRows) {
      const int64_t count = std::min(simd::kStripRows, rows.end - row);
      for (int64_t r = 0; r < count; ++r) starts[r] = a.levels + a.rows[row + r];
      const auto strip = std::span(starts).first(count);
      if (ones_) sum_strip(*ones_, a, strip, row_sums.data());
      for (int64_t column = first; column < std::min(first + block, columns.end); column += width) {
        const Panel& panel = panels_[column / width];
        sum_strip(panel, a, strip, sums.data());
        if (ones_) routines.subtract_products(sums.data(), width, count, row_sums.data(), panel.zero_points.data());
        result.write(routines, sums.data(), width, {row, row + count},
                     {first_column + column, first_column + std::min(column + width, columns.end)});
      }
    }
  }
}

const simd::IntegerUnit& integer_unit(bool needs_scaled) {
  // Each thread keeps its own list, so that a forked child meets no lock.
  thread_local std::vector<const simd::IntegerUnit*> proven;
  for (const simd::IntegerUnit* unit : simd::integer_units()) {
    if (needs_scaled && unit->multiply_scaled == nullptr) continue;
    if (std::ranges::count(proven, unit) > 0) return *unit;
    if (gives_plain_sums(*unit)) return *proven.emplace_back(unit);
  }
  fail("no integer product gives the right sums on this processor");
}

}  // namespace burnish::cpu
