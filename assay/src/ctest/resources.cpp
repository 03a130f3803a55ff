#include "ctest/resources.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <span>

#include "import/json.h"
#include "support/error.h"

namespace assay {
namespace {

using Instances = std::map<std::string, int>;

/// Bin packing with backtracking. The emptiest instance is tried first, which spreads the load as CTest does.
bool pack(std::span<Requirement*> wanted, Instances& free) {
  if (wanted.empty()) return true;
  int64_t surplus = 0;
  std::map<int, std::string, std::greater<>> candidates;  // instances with equally many free slots are interchangeable
  for (const auto& [instance, slots] : free) {
    surplus += slots;
    if (slots >= wanted.front()->slots) candidates.try_emplace(slots, instance);
  }
  for (const Requirement* requirement : wanted) surplus -= requirement->slots;
  if (surplus < 0) return false;
  for (const auto& [slots, instance] : candidates) {
    wanted.front()->instance = instance;
    free[instance] -= wanted.front()->slots;
    if (pack(wanted.subspan(1), free)) return true;
    free[instance] = slots;
  }
  return false;
}

/// Returns the first type that does not fit, or nothing when every requirement has its instance.
std::optional<std::string> assign_instances(ResourceGroups& groups, const std::map<std::string, Instances>& free) {
  std::map<std::string, std::vector<Requirement*>> by_type;
  for (std::vector<Requirement>& group : groups) {
    for (Requirement& requirement : group) by_type[requirement.type].push_back(&requirement);
  }
  for (auto& [type, wanted] : by_type) {
    std::ranges::stable_sort(wanted, std::greater{}, &Requirement::slots);
    Instances instances = free.contains(type) ? free.at(type) : Instances();
    if (!pack(wanted, instances)) return type;
  }
  return std::nullopt;
}

}  // namespace

ResourcePool::ResourcePool(const std::string& path) : path_(path) {
  const nlohmann::json document = read_json_file(path);
  try {
    if (document.at("version").at("major") != 1) throw InputError(path + ": only version 1 of this format is known");
    if (!document.at("local").is_array() || document.at("local").size() > 1) {
      throw InputError(path + R"(: "local" must be an array of one object)");
    }
    for (const nlohmann::json& socket : document.at("local")) {
      for (const auto& type : socket.items()) {
        if (!type.value().is_array()) continue;  // CTest allows other keys
        Instances& instances = total_[type.key()];
        for (const nlohmann::json& instance : type.value()) {
          instances[instance.at("id").get<std::string>()] = instance.value("slots", 1);
        }
      }
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError(path + R"(: not a resource spec file, as in {"version": {"major": 1, "minor": 0}, "local": )" +
                     R"([{"gpus": [{"id": "0", "slots": 2}]}]}: )" + error.what());
  }
  free_ = total_;
}

std::string ResourcePool::shortage(const ResourceGroups& groups) const {
  ResourceGroups trial = groups;
  const auto type = assign_instances(trial, total_);
  if (!type) return "";
  return total_.contains(*type) ? "needs more slots of '" + *type + "' than " + path_ + " has"
                                : "needs the resource '" + *type + "', which " + path_ + " lacks";
}

std::optional<ResourceGroups> ResourcePool::find_allocation(ResourceGroups groups) const {
  if (assign_instances(groups, free_)) return std::nullopt;
  return groups;
}

void ResourcePool::take(const ResourceGroups& allocation) {
  for (const std::vector<Requirement>& group : allocation) {
    for (const Requirement& taken : group) free_[taken.type][taken.instance] -= taken.slots;
  }
}

void ResourcePool::release(const ResourceGroups& allocation) {
  for (const std::vector<Requirement>& group : allocation) {
    for (const Requirement& taken : group) free_[taken.type][taken.instance] += taken.slots;
  }
}

void announce_allocation(const ResourceGroups& allocation, Command& command) {
  command.environment["CTEST_RESOURCE_GROUP_COUNT"] = std::to_string(allocation.size());
  for (size_t number = 0; number < allocation.size(); ++number) {
    std::map<std::string, std::string> by_type;
    for (const Requirement& taken : allocation[number]) {
      std::string& list = by_type[taken.type];
      list += (list.empty() ? "id:" : ";id:") + taken.instance + ",slots:" + std::to_string(taken.slots);
    }
    const std::string group = "CTEST_RESOURCE_GROUP_" + std::to_string(number);
    std::string types;
    for (const auto& [type, list] : by_type) {
      types += (types.empty() ? "" : ",") + type;
      std::string variable = group + "_";
      for (const char c : type) variable += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
      command.environment[variable] = list;
    }
    command.environment[group] = types;
  }
}

}  // namespace assay
