#pragma once

#include "data/table.h"

namespace burnish::fuzz {

/// Reads each column in the ways that a run would.
void use_columns(const data::Table& table);

}  // namespace burnish::fuzz
