#include "core/processors.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/shape.h"
#include "core/topology.h"

namespace burnish {
namespace {

// No quota is "max" in version 2 and -1 in version 1; neither reads as a positive number.
std::optional<int> quota_in(const std::filesystem::path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(ceil_div(quota, period));
}

int own_cgroup_limit(int cores) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    cores =
        std::min(cores, cgroup_core_limit("/sys/fs/cgroup/" + controllers, line.substr(second + 1)).value_or(cores));
  }
  return cores;
}

}  // namespace

std::optional<int> cgroup_core_limit(const std::string& mount, const std::string& group) {
  std::filesystem::path folder = mount;
  std::optional<int> limit = quota_in(folder);
  for (const auto& part : std::filesystem::path(group).relative_path()) {
    folder /= part;
    if (const auto quota = quota_in(folder)) limit = std::min(*quota, limit.value_or(*quota));
  }
  return limit;
}

int available_cores() {
  static const int cores = own_cgroup_limit(static_cast<int>(fast_cores().size()));
  return cores;
}

}  // namespace burnish
