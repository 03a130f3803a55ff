#include "core/available_memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "core/errors.h"
#include "core/memory_use.h"

namespace burnish {
namespace {

constexpr double kKibibyte = 1024;

// The number that follows `key` at the start of a line.
std::optional<double> number_in(const std::filesystem::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    double number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number) return number;
  }
  return std::nullopt;
}

double limit_of(const std::filesystem::path& group) {
  const auto limit = number_in(group / "memory.max");
  return limit ? *limit : number_in(group / "memory.limit_in_bytes").value_or(INFINITY);
}

// The group's cached files are not counted as used, since the kernel drops them to make room.
double room_in(const std::filesystem::path& group) {
  const double limit = limit_of(group);
  if (std::isinf(limit)) return limit;
  const auto used = number_in(group / "memory.stat", "anon ");
  return limit - (used ? *used : number_in(group / "memory.stat", "total_rss ").value_or(0));
}

double least_in_cgroups(double (*bytes_of)(const std::filesystem::path&)) {
  double least = INFINITY;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::") && line.find(":memory:") == std::string::npos) continue;
    std::filesystem::path folder = line.starts_with("0::") ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    least = std::min(least, bytes_of(folder));
    for (const auto& part : std::filesystem::path(line.substr(line.rfind(':') + 1)).relative_path()) {
      least = std::min(least, bytes_of(folder /= part));
    }
  }
  return least;
}

double address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return INFINITY;
  return static_cast<double>(limit.rlim_cur);
}

double own_bytes(std::string_view key) { return kKibibyte * number_in("/proc/self/status", key).value_or(0); }

double room_in_address_space() {
  const double limit = address_space();
  return std::isinf(limit) ? limit : limit - own_bytes("VmSize:");
}

}  // namespace

double available_memory() {
  constexpr double kAddressable = 0x1p47;
  const double free = number_in("/proc/meminfo", "MemAvailable:").value_or(INFINITY) +
                      number_in("/proc/meminfo", "SwapFree:").value_or(0);
  return std::max(0.0, std::min({kKibibyte * free, least_in_cgroups(room_in), room_in_address_space(), kAddressable}));
}

// The system and other programs need a part of the machine. Much of an address space goes to stacks and alignment.
double plannable_memory() {
  const double machine = kKibibyte * number_in("/proc/meminfo", "MemTotal:").value_or(INFINITY);
  return std::min({0.75 * machine, 0.9 * least_in_cgroups(limit_of), 0.5 * address_space()});
}

double resident_memory() { return own_bytes("VmRSS:"); }
double peak_resident_memory() { return own_bytes("VmHWM:"); }

bool fits_in_memory(double bytes) {
  constexpr double kSmall = 64 << 20;
  return bytes <= kSmall || bytes <= available_memory();
}

void reject_shortage(double bytes, std::string_view what, std::string_view advice) {
  reject("{} needs at least {:.3g} GB of memory, and {:.3g} GB is available; {}", what, bytes / 1e9,
         available_memory() / 1e9, advice);
}

void require_memory(double bytes, std::string_view what, std::string_view advice) {
  if (!fits_in_memory(bytes)) reject_shortage(bytes, what, advice);
}

}  // namespace burnish
