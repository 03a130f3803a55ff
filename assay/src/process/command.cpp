#include "process/command.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "support/text.h"

namespace assay {
namespace {

bool steers_test_frameworks(std::string_view name) {
  static constexpr std::string_view names[] = {"BAZEL_TEST",
                                               "GTEST_ALSO_RUN_DISABLED_TESTS",
                                               "GTEST_BRIEF",
                                               "GTEST_FAIL_FAST",
                                               "GTEST_FILTER",
                                               "GTEST_FLAGFILE",
                                               "GTEST_OUTPUT",
                                               "GTEST_REPEAT",
                                               "GTEST_SHARD_INDEX",
                                               "GTEST_SHARD_STATUS_FILE",
                                               "GTEST_TOTAL_SHARDS",
                                               "TESTBRIDGE_TEST_ONLY",
                                               "TESTBRIDGE_TEST_RUNNER_FAIL_FAST",
                                               "TEST_PREMATURE_EXIT_FILE",
                                               "TEST_SHARD_INDEX",
                                               "TEST_SHARD_STATUS_FILE",
                                               "TEST_TOTAL_SHARDS",
                                               "XML_OUTPUT_FILE"};
  return std::ranges::find(names, name) != std::end(names);
}

std::string shell_word(std::string word) {
  if (word.starts_with("~/")) return "~/" + shell_word(word.substr(2));
  const auto is_safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-+=./:,@%", {&c, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return word;
  replace_all(word, "'", "'\\''");
  return "'" + word + "'";
}

}  // namespace

Command Command::with(const std::vector<std::string>& more_arguments) const {
  Command result = *this;
  result.arguments.insert(result.arguments.end(), more_arguments.begin(), more_arguments.end());
  return result;
}

std::optional<std::string> Command::variable(const std::string& name) const {
  if (const auto set = environment.find(name); set != environment.end()) return set->second;
  const char* inherited = std::getenv(name.c_str());
  return inherited != nullptr ? std::optional<std::string>(inherited) : std::nullopt;
}

std::string Command::to_string() const {
  std::string unset;
  std::string words;
  for (const auto& [name, value] : environment) {
    if (value) {
      words += name + "=" + shell_word(*value) + " ";
    } else {
      unset += "-u " + name + " ";
    }
  }
  for (const std::string& argument : arguments) words += shell_word(argument) + " ";
  return (directory.empty() ? "" : "cd " + shell_word(directory) + " && ") + (unset.empty() ? "" : "env " + unset) +
         std::string(trim(words));
}

std::vector<std::string> Command::full_environment() const {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view text = *entry;
    const std::string_view name = take_until(text, '=');
    if (!steers_test_frameworks(name) && !environment.contains(std::string(name))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : environment) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

void show_only_device(Command& command, const std::string& device) {
  command.environment["CUDA_VISIBLE_DEVICES"] = command.environment["HIP_VISIBLE_DEVICES"] = device;
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<std::string> find_on_path(const std::string& name) {
  if (contains(name, "/")) return name;
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : split(folders != nullptr ? folders : "/usr/bin:/bin", ':')) {
    std::string path = std::string(folder) + "/" + name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace assay
