#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What Linux says of the cores and their caches. `folder` stands for /sys/devices/system/cpu.
namespace burnish {

/// Those of `cores` that have at least two thirds of the best one's capacity. All, if the capacities are not given.
std::vector<int> fast_cores_among(const std::vector<int>& cores, const std::string& folder);

/// The bytes of a core's data cache of that level, divided among the cores that share it.
std::optional<int64_t> cache_share(int core, int level, const std::string& folder);

/// The cores that this process may use, without the slow ones of a mixed Arm processor.
const std::vector<int>& fast_cores();

/// True if `fast_cores` leaves any out.
bool has_slow_cores();

/// For the first of `fast_cores`. Some boards do not say.
std::optional<int64_t> cache_share(int level);

}  // namespace burnish
