#pragma once

#include <optional>
#include <string>

namespace burnish {

/// The cores that this process should use: the fast ones of its affinity mask, capped by its cgroup's CPU quota.
int available_cores();

/// The tightest quota, in whole cores, on the way from `group` up to the root of the cgroup tree at `mount`.
std::optional<int> cgroup_core_limit(const std::string& mount, const std::string& group);

}  // namespace burnish
