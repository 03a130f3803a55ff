#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "results/results.h"

namespace assay {

/// From 1. It depends on the name alone, so machines agree, and a new case moves no other.
int shard_of(std::string_view name, int shard_count);

/// Places each case in one shard. A pytest module stays whole. The choice depends only on the names and on `recorded`,
/// never on a machine's own history or on which cases it found: otherwise a case could fall between two shards.
class Sharding {
 public:
  /// What `recorded` has a time for is dealt out to even the shards' times. The rest goes by its name.
  Sharding(int count, const std::vector<Target>& recorded);

  int shard_for(const std::string& target, const std::string& name) const;

 private:
  int count_;
  std::map<std::pair<std::string, std::string>, int> balanced_;
};

}  // namespace assay
