#include "run/shards.h"

#include <algorithm>
#include <queue>

namespace assay {
namespace {

using ShardUnit = std::pair<std::string, std::string>;

ShardUnit unit_of(const std::string& target, const std::string& name) {
  return {target, name.starts_with(target + "::") ? target : name};
}

}  // namespace

int shard_of(std::string_view name, int shard_count) {
  // 64-bit FNV-1a. Its low bits follow the last character too closely, so the halves are folded.
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return static_cast<int>((hash ^ hash >> 32U) % shard_count) + 1;
}

Sharding::Sharding(int count, const std::vector<Target>& recorded) : count_(count) {
  std::map<ShardUnit, int64_t> microseconds;  // whole numbers, so that the order of the sum does not matter
  for (const Target& target : recorded) {
    for (const Case& test : target.cases) {
      if (test.seconds) microseconds[unit_of(target.name, test.name)] += static_cast<int64_t>(*test.seconds * 1e6) + 1;
    }
  }
  std::multimap<int64_t, ShardUnit, std::greater<>> longest_first;
  for (const auto& [unit, time] : microseconds) longest_first.emplace(time, unit);
  using Load = std::pair<double, int>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> lightest;
  for (int shard = 1; shard <= count && lightest.size() < longest_first.size(); ++shard) lightest.emplace(0, shard);
  for (const auto& [time, unit] : longest_first) {
    const auto [load, shard] = lightest.top();
    lightest.pop();
    lightest.emplace(load + static_cast<double>(time), shard);
    balanced_[unit] = shard;
  }
}

int Sharding::shard_for(const std::string& target, const std::string& name) const {
  const ShardUnit unit = unit_of(target, name);
  const auto found = balanced_.find(unit);
  return found != balanced_.end() ? found->second : shard_of(unit.second, count_);
}

}  // namespace assay
