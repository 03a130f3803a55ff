#pragma once

#include <string_view>

namespace burnish {

/// The bytes that this process could still fill: free memory and swap, capped by its cgroups and its address space.
double available_memory();

/// Sizes are floating-point, as those that do not fit can pass what 64 bits count. Small ones cost no look-up.
bool fits_in_memory(double bytes);

/// Rejects a size that does not fit. A system that overcommits would grant it, and kill the process later.
void require_memory(double bytes, std::string_view what);

}  // namespace burnish
