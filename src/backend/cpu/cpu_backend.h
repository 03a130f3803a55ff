#pragma once

#include "backend/backend.h"
#include "backend/cpu/instruction_set.h"

namespace burnish::cpu {

/// With a unit, products and convolutions may round their operands to bfloat16.
const backend::Backend& cpu_backend(Bf16Unit unit = Bf16Unit::None);

/// Products with a large constant matrix may round both operands to 8 bits.
const backend::Backend& int8_cpu_backend();

}  // namespace burnish::cpu
