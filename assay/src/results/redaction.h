#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "results/results.h"

namespace assay {

/// Takes this machine's folders and secrets out of results, before any report or the history gets them.
class Redactor {
 public:
  /// Knows the current folder, the home folder and the inherited environment.
  Redactor();

  /// Hides the folders that lead to this file or folder.
  void add_path(const std::string& path);

  /// Masks the value if the name or the value marks it as a credential.
  void add_variable(std::string_view name, std::string_view value);

  /// For the name of a case or a target. A short password may be an ordinary word there, and stays. The result does
  /// not depend on which other folders exist, since machines must agree on names.
  void redact_name(std::string& name) const;
  void redact(std::string& text) const;
  void redact(Report& report) const;

 private:
  void add_folder(const std::string& folder, const std::string& replacement);
  size_t match_folder(std::string_view text, std::string_view& replacement) const;
  size_t match_local_folder(std::string_view text) const;
  void shorten_paths(std::string& text, bool also_unknown) const;
  void redact(Case& test) const;

  std::map<std::string, std::string, std::less<>> folders_;
  std::set<size_t, std::greater<>> folder_lengths_;
  mutable std::map<std::string, bool, std::less<>> exists_here_;
  std::set<std::string, std::greater<>> secrets_;  // a secret comes before its own prefixes
};

}  // namespace assay
