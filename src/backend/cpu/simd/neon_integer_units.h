#pragma once

#include <vector>

#include "backend/cpu/simd/integer_unit.h"

namespace burnish::cpu::simd {

/// Only on Arm: those that the processor has and BURNISH_MAX_CPU_ISA allows, the fastest first.
std::vector<const IntegerUnit*> neon_integer_units();

}  // namespace burnish::cpu::simd
