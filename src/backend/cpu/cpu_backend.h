#pragma once

#include "backend/backend.h"

namespace burnish::cpu {

const backend::Backend& cpu_backend();

}  // namespace burnish::cpu
