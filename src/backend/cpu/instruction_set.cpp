#include "backend/cpu/instruction_set.h"

#include <cpuid.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/environment.h"
#include "core/errors.h"

namespace burnish::cpu {
namespace {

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

InstructionSet allowed() {
  const std::string setting = environment("BURNISH_MAX_CPU_ISA");
  if (setting.empty()) return InstructionSet::Amx;
  const auto* found = std::ranges::find_if(kNames, [&](std::string_view name) {
    return std::ranges::equal(name, setting, [](char known, unsigned char c) { return known == std::tolower(c); });
  });
  if (found == kNames.end()) {
    reject("BURNISH_MAX_CPU_ISA is '{}'; unset it, or use one of {}", setting, fmt::join(kNames, ", "));
  }
  return static_cast<InstructionSet>(found - kNames.begin());
}

InstructionSet limit_vector_kernels() {
  const InstructionSet best = detect();
  const InstructionSet set = std::min(best, allowed());
  // Highway's better targets have the lower bits.
  if (set < std::min(best, InstructionSet::Avx512)) {
    hwy::DisableTargets((set == InstructionSet::Avx2 ? HWY_AVX2 : HWY_SSE2) - 1);
  }
  return set;
}

}  // namespace

InstructionSet instruction_set() {
  static const InstructionSet set = limit_vector_kernels();
  return set;
}

std::string_view name_of(InstructionSet set) { return kNames.at(static_cast<size_t>(set)); }

Bf16Unit bf16_unit() {
  if (instruction_set() < InstructionSet::Avx512Bf16) {
    return is_switched_on("BURNISH_EMULATE_BF16") ? Bf16Unit::Emulated : Bf16Unit::None;
  }
  static const bool has_tiles =
      instruction_set() == InstructionSet::Amx && syscall(SYS_arch_prctl, kRequestState, kTileData) == 0;
  return has_tiles ? Bf16Unit::Amx : Bf16Unit::Avx512;
}

}  // namespace burnish::cpu
