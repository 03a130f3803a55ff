#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "import/import.h"
#include "support/error.h"
#include "support/regex.h"
#include "support/text.h"

namespace assay {
namespace fs = std::filesystem;
namespace {

std::vector<fs::path> find_reports(const std::string& folder) {
  std::vector<fs::path> reports;
  try {
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      const fs::path name = entry->path().filename();
      if (name == "test.outputs") entry.disable_recursion_pending();  // whatever the test chose to leave
      if (name == "test.xml") reports.push_back(entry->path());
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(folder + ": cannot read all of it: " + error.code().message());
  }
  std::ranges::sort(reports);
  return reports;
}

Target read_as_one_target(const fs::path& report, const std::string& label, const std::string& encoding) {
  std::vector<Target> parts = import_file(report, label, encoding).targets;
  for (Target& part : parts) part.name = label;
  return std::move(merge_targets(std::move(parts)).at(0));
}

/// With --flaky_test_attempts, the tries before the last are in test_attempts/attempt_N.xml.
void add_earlier_attempts(const fs::path& folder, const std::string& encoding, Target& target) {
  std::unordered_map<std::string, std::vector<Attempt>> earlier;
  for (int number = 1;; ++number) {
    const fs::path report = folder / "test_attempts" / ("attempt_" + std::to_string(number) + ".xml");
    if (!fs::exists(report)) break;
    const Target attempt = read_as_one_target(report, target.name, encoding);
    for (const Case& test : attempt.cases) earlier[test.name].push_back(test.as_attempt());
    if (target.status() == Status::Passed) target.stated_status = Status::Flaky;
  }
  for (Case& test : target.cases) {
    const auto found = earlier.find(test.name);
    if (found == earlier.end() || std::ranges::none_of(found->second, is_failure, &Attempt::status)) continue;
    test.attempts = found->second;
    test.attempts.push_back(test.as_attempt());
    if (test.status == Status::Passed) test.status = Status::Flaky;
  }
}

/// "a/b/conv_test/shard_2_of_4/test.xml" is shard 2 of //a/b:conv_test.
Target read_report(const fs::path& report, const fs::path& root, const std::string& encoding) {
  static const Regex part_of_run("^(shard_([0-9]+)_of_[0-9]+_?)?(run_[0-9]+_of_[0-9]+)?$");
  fs::path folder = fs::absolute(report).lexically_normal().parent_path();
  std::optional<int> shard;
  const std::string last = folder.filename();
  if (const auto match = part_of_run.search(last)) {
    shard = parse_integer((*match)[2]);
    folder = folder.parent_path();
  }
  const fs::path package = folder.lexically_relative(fs::absolute(root).lexically_normal()).parent_path();
  Target target = read_as_one_target(report, "//" + package.string() + ":" + folder.filename().string(), encoding);
  if (shard) {
    for (Case& test : target.cases) test.shard = shard;
  }
  add_earlier_attempts(report.parent_path(), encoding, target);
  return target;
}

}  // namespace

Imported import_bazel_tree(const std::string& folder, const std::string& encoding, std::vector<std::string>& errors) {
  const std::vector<fs::path> reports = find_reports(folder);
  if (reports.empty()) {
    throw InputError(folder + ": no test.xml in this folder. Name a bazel-testlogs folder, or the result files.");
  }
  Imported result;
  for (const fs::path& report : reports) {
    result.files.push_back(report);
    try {
      result.targets.push_back(read_report(report, folder, encoding));
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }
  return result;
}

}  // namespace assay
