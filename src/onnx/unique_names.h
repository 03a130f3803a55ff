#pragma once

#include <string>
#include <unordered_map>

namespace burnish::importer {

/// Hands out names that differ from each other and from those that are reserved.
class UniqueNames {
 public:
  explicit UniqueNames(std::string separator) : separator_(std::move(separator)) {}

  void reserve(const std::string& name) { copies_.try_emplace(name, 1); }

  /// `wanted`, or if that is taken, that with the separator and the first free number from 2.
  std::string take(const std::string& wanted) {
    std::string name = wanted;
    while (!copies_.try_emplace(name, 1).second) name = wanted + separator_ + std::to_string(++copies_[wanted]);
    return name;
  }

 private:
  std::string separator_;
  std::unordered_map<std::string, int> copies_;  // for each name, the last number that was put after it
};

}  // namespace burnish::importer
