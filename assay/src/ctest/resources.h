#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "process/command.h"

namespace assay {

/// Slots of one instance of a resource.
struct Requirement {
  std::string type;
  int slots = 0;
  std::string instance;  // once it is allocated

  bool operator==(const Requirement&) const = default;
};

/// A test's RESOURCE_GROUPS.
using ResourceGroups = std::vector<std::vector<Requirement>>;

/// The resources of a CTest resource spec file, and how much of each is free.
class ResourcePool {
 public:
  /// Throws InputError.
  explicit ResourcePool(const std::string& path);

  /// What the file lacks for these groups even when nothing else runs. Empty if it has enough.
  std::string shortage(const ResourceGroups& groups) const;

  /// The groups with an instance for each requirement, if enough is free now. It takes nothing yet.
  std::optional<ResourceGroups> find_allocation(ResourceGroups groups) const;
  void take(const ResourceGroups& allocation);
  void release(const ResourceGroups& allocation);

 private:
  using Slots = std::map<std::string, std::map<std::string, int>>;  // by type and instance

  std::string path_;
  Slots total_;
  Slots free_;
};

/// Sets CTEST_RESOURCE_GROUP_COUNT and the variables of each group.
void announce_allocation(const ResourceGroups& allocation, Command& command);

}  // namespace assay
