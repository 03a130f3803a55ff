#include "backend/cpu/integer/integer_gemm.h"

#include <fmt/format.h>

#include "backend/instruction_sets.h"

namespace burnish::testing {
namespace {

class IntegerProducts : public OnEachInstructionSet {
 protected:
  int between(int low, int high) { return static_cast<int>(random_.between(low, high)); }

  // Bell-shaped weights of this spread, or with none only the extremes.
  uint8_t weight(double spread) {
    if (spread == 0) return between(0, 1) == 0 ? INT8_MAX : INT8_MIN;
    const double bell = random_.real(-1, 1) + random_.real(-1, 1) + random_.real(-1, 1);
    return static_cast<int8_t>(std::clamp(bell * spread, -128.0, 127.0));
  }

  // Segments overlap, as a convolution's windows do. A deep product is never widened to 16 bits.
  void expect_exact(const cpu::simd::IntegerUnit& unit, double spread, bool has_zero_points, bool is_deep) {
    const int64_t m = between(1, is_deep ? 9 : 55), n = between(1, 90), segments = is_deep ? 3 : between(1, 3),
                  depth = is_deep ? between(350, 400) : between(1, 70);
    SCOPED_TRACE(fmt::format("{}: {} x {} x {} x {}, spread {}", unit.name, m, n, segments, depth, spread));
    std::vector<uint8_t> levels(3 * m + 5 * segments + depth + 8);
    for (uint8_t& level : levels) level = between(0, 2) == 0 ? between(0, 255) : 255;
    std::vector<uint8_t> bytes(segments * depth * n);
    for (uint8_t& byte : bytes) byte = weight(spread) ^ (has_zero_points ? 128 : 0);
    std::vector<float> zero_points(n), scales(n, 1), bias(n);
    for (float& zero_point : zero_points) zero_point = has_zero_points ? static_cast<float>(between(0, 255)) : 0;
    Axes rows, starts;
    for (int64_t k = 0; k < segments * depth; ++k) rows.push_back(k);
    for (int64_t s = 0; s < segments; ++s) starts.push_back(5 * s);

    const cpu::IntegerGemm gemm(
        unit, {bytes.data(), !has_zero_points, rows, n, segments * depth, zero_points.data(), depth}, 2);
    const Axes steps = gemm.steps_of(starts);
    const cpu::LevelMatrix a{levels.data(), {3}, steps, between(0, 255)};
    std::vector<float> sums(m * n);
    gemm.multiply(a, {0, m}, {0, n}, {sums.data(), n, scales.data(), bias.data()});
    std::ranges::fill(scales, 0x1p-10F);
    std::ranges::fill(bias, 0.25F);
    std::vector<uint8_t> rounded(m * n);
    gemm.multiply(a, {0, m}, {0, n}, {rounded.data(), n, scales.data(), bias.data(), {{101, 7, 250}}});

    for (int64_t i = 0; i < m * n; ++i) {
      int sum = 0;
      for (int64_t k = 0; k < segments * depth; ++k) {
        const uint8_t byte = bytes[i % n * segments * depth + k];
        const int centred = has_zero_points ? byte - static_cast<int>(zero_points[i % n]) : static_cast<int8_t>(byte);
        sum += (levels[3 * (i / n) + starts[k / depth] + k % depth] - a.zero_point) * centred;
      }
      ASSERT_EQ(sums[i], sum) << "at " << i;
      ASSERT_EQ(rounded[i], std::clamp(std::nearbyint(sum / 1024.0 + 0.25) + 101, 7.0, 250.0)) << "at " << i;
    }
  }
};
ON_EACH_INSTRUCTION_SET(IntegerProducts);

TEST_P(IntegerProducts, AreExactOnEveryUnit) {
  for (const cpu::simd::IntegerUnit* unit : cpu::simd::integer_units()) {
    for (const double spread : {0, 5, 20, 30, 45, 200}) {
      for (int trial = 0; trial < 6; ++trial) expect_exact(*unit, spread, trial % 2 == 1, trial < 2);
    }
  }
}

TEST_P(IntegerProducts, UseTheFastestUnit) { EXPECT_EQ(&cpu::integer_unit(), cpu::simd::integer_units().front()); }

}  // namespace
}  // namespace burnish::testing
