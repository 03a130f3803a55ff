#include "backend/cpu/instruction_set.h"

#include <fmt/ranges.h>

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#include <hwy/targets.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <cctype>

#include "core/environment.h"
#include "core/errors.h"

namespace burnish::cpu {
namespace {

#ifdef __aarch64__

constexpr std::array<std::string_view, 4> kNames{"neon", "neon_dotprod", "neon_dotprod_i8mm", "neon_dotprod_i8mm_bf16"};

// The vector kernels are built for the baseline alone, and those that have a loop for an extension ask for it.
InstructionSet limit_vector_kernels(InstructionSet limit) {
  // The oldest headers that we build with do not name the last two.
  constexpr uint64_t kDotProduct = 1U << 20, kI8mm = 1U << 13, kBf16 = 1U << 14;
  const uint64_t newer = getauxval(AT_HWCAP2);
  if ((getauxval(AT_HWCAP) & kDotProduct) == 0) return InstructionSet::Baseline;
  if ((newer & kI8mm) == 0) return std::min(limit, InstructionSet::DotProduct);
  return std::min(limit, (newer & kBf16) == 0 ? InstructionSet::I8mm : InstructionSet::Bf16);
}

Bf16Unit native_bf16_unit() { return instruction_set() == InstructionSet::Bf16 ? Bf16Unit::Neon : Bf16Unit::None; }

#else

constexpr std::array<std::string_view, 5> kNames{"sse2", "avx2", "avx512", "avx512_bf16", "amx"};

// Linux's arch_prctl, from 5.16 on. The oldest headers that we build with do not name these.
constexpr int kGetSupportedState = 0x1021;
constexpr int kRequestState = 0x1023;
constexpr int kTileData = 18;

struct Features {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  explicit Features(unsigned subleaf) { __get_cpuid_count(7, subleaf, &eax, &ebx, &ecx, &edx); }
};

bool has_amx() {
  constexpr unsigned kTilesAndBf16 = (1U << 24) | (1U << 22);
  uint64_t state = 0;
  return (Features(0).edx & kTilesAndBf16) == kTilesAndBf16 &&
         syscall(SYS_arch_prctl, kGetSupportedState, &state) == 0 && ((state >> kTileData) & 1) != 0;
}

InstructionSet detect() {
  constexpr unsigned kAvx512Bf16 = 1U << 5;
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) == 0) return (targets & HWY_AVX2) != 0 ? InstructionSet::Avx2 : InstructionSet::Baseline;
  if ((Features(1).eax & kAvx512Bf16) == 0) return InstructionSet::Avx512;
  return has_amx() ? InstructionSet::Amx : InstructionSet::Avx512Bf16;
}

InstructionSet limit_vector_kernels(InstructionSet limit) {
  const InstructionSet best = detect();
  const InstructionSet set = std::min(best, limit);
  // Highway's better targets have the lower bits.
  if (set < std::min(best, InstructionSet::Avx512)) {
    hwy::DisableTargets((set == InstructionSet::Avx2 ? HWY_AVX2 : HWY_SSE2) - 1);
  }
  return set;
}

Bf16Unit native_bf16_unit() {
  if (instruction_set() < InstructionSet::Avx512Bf16) return Bf16Unit::None;
  static const bool has_tiles =
      instruction_set() == InstructionSet::Amx && syscall(SYS_arch_prctl, kRequestState, kTileData) == 0;
  return has_tiles ? Bf16Unit::Amx : Bf16Unit::Avx512;
}

#endif

InstructionSet allowed() {
  const std::string setting = environment("BURNISH_MAX_CPU_ISA");
  if (setting.empty()) return static_cast<InstructionSet>(kNames.size() - 1);
  const auto* found = std::ranges::find_if(kNames, [&](std::string_view name) {
    return std::ranges::equal(name, setting, [](char known, unsigned char c) { return known == std::tolower(c); });
  });
  if (found == kNames.end()) {
    reject("BURNISH_MAX_CPU_ISA is '{}'; unset it, or use one of {}", setting, fmt::join(kNames, ", "));
  }
  return static_cast<InstructionSet>(found - kNames.begin());
}

}  // namespace

InstructionSet instruction_set() {
  static const InstructionSet set = limit_vector_kernels(allowed());
  return set;
}

std::string_view name_of(InstructionSet set) { return kNames.at(static_cast<size_t>(set)); }

Bf16Unit bf16_unit() {
  const Bf16Unit unit = native_bf16_unit();
  return unit == Bf16Unit::None && is_switched_on("BURNISH_EMULATE_BF16") ? Bf16Unit::Emulated : unit;
}

}  // namespace burnish::cpu
