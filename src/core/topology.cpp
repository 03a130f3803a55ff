#include "core/topology.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <fstream>
#include <thread>

namespace burnish {
namespace {

constexpr const char* kCoresFolder = "/sys/devices/system/cpu";

// Zero or empty if the file is absent.
template <class T>
T first_word_of(const std::string& path) {
  T word{};
  std::ifstream(path) >> word;
  return word;
}

// A mask is written as groups of hexadecimal digits, with commas between them.
int cores_in_mask(const std::string& mask) {
  int count = 0;
  for (const char& digit : mask) {
    unsigned bits = 0;
    std::from_chars(&digit, &digit + 1, bits, 16);
    count += std::popcount(bits);
  }
  return count;
}

const std::vector<int>& allowed_cores() {
  static const auto& cores = *new std::vector<int>([] {  // a worker may ask while the process exits
    cpu_set_t mask;
    const bool has_mask = sched_getaffinity(0, sizeof mask, &mask) == 0;
    const int count = has_mask ? CPU_SETSIZE : std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
    std::vector<int> allowed;
    for (int core = 0; core < count; ++core) {
      if (!has_mask || CPU_ISSET(core, &mask)) allowed.push_back(core);
    }
    return allowed;
  }());
  return cores;
}

}  // namespace

std::vector<int> fast_cores_among(const std::vector<int>& cores, const std::string& folder) {
  std::vector<int64_t> capacities;
  capacities.reserve(cores.size());
  for (const int core : cores) {
    capacities.push_back(first_word_of<int64_t>(fmt::format("{}/cpu{}/cpu_capacity", folder, core)));
    if (capacities.back() <= 0) return cores;
  }
  std::vector<int> fast;
  for (size_t i = 0; i < cores.size(); ++i) {
    if (3 * capacities[i] >= 2 * std::ranges::max(capacities)) fast.push_back(cores[i]);
  }
  return fast;
}

std::optional<int64_t> cache_share(int core, int level, const std::string& folder) {
  for (int index = 0;; ++index) {
    const std::string cache = fmt::format("{}/cpu{}/cache/index{}/", folder, core, index);
    const int its_level = first_word_of<int>(cache + "level");
    if (its_level == 0) return std::nullopt;
    if (its_level != level || first_word_of<std::string>(cache + "type") == "Instruction") continue;
    const auto kibibytes = first_word_of<int64_t>(cache + "size");
    if (kibibytes <= 0) return std::nullopt;
    return kibibytes * 1024 / std::max(cores_in_mask(first_word_of<std::string>(cache + "shared_cpu_map")), 1);
  }
}

const std::vector<int>& fast_cores() {
#ifdef __aarch64__
  static const auto& cores = *new std::vector<int>(fast_cores_among(allowed_cores(), kCoresFolder));
  return cores;
#else
  return allowed_cores();
#endif
}

bool has_slow_cores() { return fast_cores().size() < allowed_cores().size(); }

std::optional<int64_t> cache_share(int level) { return cache_share(fast_cores().front(), level, kCoresFolder); }

}  // namespace burnish
