#pragma once

#include <cstdint>
#include <string_view>

namespace burnish::cpu {

/// Each has all that those before it have.
#ifdef __aarch64__
enum class InstructionSet : uint8_t { Baseline, DotProduct, I8mm, Bf16 };
#else
enum class InstructionSet : uint8_t { Baseline, Avx2, Avx512, Avx512Bf16, Amx };
#endif

/// The best that the processor has and BURNISH_MAX_CPU_ISA allows. The first call holds the vector kernels to it.
InstructionSet instruction_set();

/// As BURNISH_MAX_CPU_ISA spells it.
std::string_view name_of(InstructionSet set);

/// What multiplies bfloat16 numbers.
enum class Bf16Unit : uint8_t { None, Emulated, Avx512, Amx, Neon };

/// None where bfloat16 would be slower than float32, unless BURNISH_EMULATE_BF16 is on. It asks Linux for AMX's
/// registers, which makes every signal frame of the process larger, so call it only when bfloat16 is wanted.
Bf16Unit bf16_unit();

}  // namespace burnish::cpu
