#pragma once

#include "backend/backend.h"
#include "backend/cpu/instruction_set.h"

namespace burnish::cpu {

/// With a unit, products and convolutions may round their operands to bfloat16.
const backend::Backend& cpu_backend(Bf16Unit unit = Bf16Unit::None);

}  // namespace burnish::cpu
