#include "backend/cpu/simd/integer_unit.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include "backend/cpu/simd/neon_integer_units.h"
#endif

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/integer_units.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

struct PortableDot {
  static constexpr int kRows = 4, kVectors = 2, kLevelOffset = 0;
  static constexpr bool kSaturates = false;

  static HWY_INLINE Sums add(Sums sums, Levels levels, Weights weights) {
    return hn::SumOfMulQuadAccumulate(kSumTag, levels, weights, sums);
  }
};

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2

// vpmaddubsw. Two steps that share their widening take three multiplications instead of four.
struct PairsDot {
  static constexpr int kRows = 4, kVectors = HWY_REGISTERS >= 32 ? 4 : 2, kLevelOffset = 0;
  static constexpr bool kSaturates = true;
  static constexpr hn::Repartition<int16_t, Tag> kPairTag{};

  static HWY_INLINE Sums add(Sums sums, Levels levels, Weights weights) {
    return add_pairs(sums, hn::SatWidenMulPairwiseAdd(kPairTag, levels, weights));
  }
  static HWY_INLINE Sums add(Sums sums, Levels levels, Weights weights, Levels next_levels, Weights next_weights) {
    return add_pairs(sums, hn::SatWidenMulPairwiseAdd(kPairTag, levels, weights) +
                               hn::SatWidenMulPairwiseAdd(kPairTag, next_levels, next_weights));
  }

  // As an intrinsic, the addition makes GCC copy every sum to another register and back.
  static HWY_INLINE Sums add_pairs(Sums sums, hn::Vec<decltype(kPairTag)> pairs) {
    const Sums quads = hn::WidenMulPairwiseAdd(kSumTag, pairs, hn::Set(kPairTag, 1));
    asm("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(quads.raw));
    return sums;
  }
};

// In assembly, since no target of its own is built.
struct VnniDot {
  static constexpr int kRows = 6, kVectors = HWY_REGISTERS >= 32 ? 4 : 2, kLevelOffset = 0;
  static constexpr bool kSaturates = false;

  static HWY_INLINE Sums add(Sums sums, Levels levels, Weights weights) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(levels.raw), "x"(weights.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(levels.raw), "v"(weights.raw));
#endif
    return sums;
  }
};

bool has_vnni() {
  constexpr unsigned kAvxVnni = 1U << 4, kAvx512Vnni = 1U << 11;
  constexpr bool kIsWide = HWY_TARGET != HWY_AVX2;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, kIsWide ? 0 : 1, &eax, &ebx, &ecx, &edx);
  return (kIsWide ? ecx & kAvx512Vnni : eax & kAvxVnni) != 0;
}

#endif

std::vector<const IntegerUnit*> integer_units() {
  std::vector<const IntegerUnit*> units;
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  static constexpr IntegerUnit kVnni = unit_of<VnniDot>("vnni");
  static constexpr IntegerUnit kPairs = unit_of<PairsDot>("pairs");
  static const bool is_vnni_there = has_vnni();
  if (is_vnni_there) units.push_back(&kVnni);
  units.push_back(&kPairs);
#elif defined(__aarch64__)
  units = neon_integer_units();
#endif
  static constexpr IntegerUnit kPortable = unit_of<PortableDot>("portable");
  units.push_back(&kPortable);
  return units;
}

}  // namespace
}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(integer_units);
std::vector<const IntegerUnit*> integer_units() { return HWY_DYNAMIC_DISPATCH(integer_units)(); }

}  // namespace burnish::cpu::simd
#endif
