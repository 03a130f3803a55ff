#include "ctest/build_folder.h"

#include <utility>

#include "support/error.h"
#include "support/paths.h"
#include "support/regex.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr double ctest_timeout_seconds = 600;  // it may have to ask every program for its cases

/// The rest of the first line of the file that starts with `prefix`. Empty if there is no such line or file.
std::string setting_in(const std::string& path, std::string_view prefix) {
  if (!file_exists(path)) return "";
  const std::string text = read_file(path);
  for (std::string_view line : split(text, '\n')) {
    if (take_prefix(line, prefix)) return std::string(trim(line));
  }
  return "";
}

std::string cached(const BuildFolder& folder, const std::string& name) {
  const std::string entry = setting_in(folder.path + "/CMakeCache.txt", name + ":");
  return entry.substr(entry.find('=') + 1);
}

/// The ctest that belongs to the folder's CMake, or else the one on PATH.
std::string find_ctest(const BuildFolder& folder) {
  if (std::string own = cached(folder, "CMAKE_CTEST_COMMAND"); file_exists(own)) return own;
  if (const auto path = find_on_path("ctest")) return absolute_path(*path);
  throw InputError(folder.path + ": reading a build folder takes ctest. Put it on PATH, or name the test programs.");
}

std::string ask_ctest(const BuildFolder& folder, const std::string& request) {
  Command command{.arguments = {find_ctest(folder), request}};
  if (folder.preset.empty()) {
    command.directory = folder.path;
  } else {
    command = command.with({"--preset", folder.preset});
  }
  if (!folder.configuration.empty()) command = command.with({"-C", folder.configuration});
  auto [exit, output] = capture(command, ctest_timeout_seconds);
  if (!exit.is_clean()) {
    throw InputError(folder.path + ": `ctest " + request + "` " + exit.describe() + ":\n" + output.substr(0, 2000));
  }
  return std::move(output);
}

/// ctest's JSON leaves out a test that this configuration lacks, although ctest would fail it.
void check_configuration(const BuildFolder& folder, size_t listed) {
  const std::string known = cached(folder, "CMAKE_CONFIGURATION_TYPES");
  if (known.empty() && file_exists(folder.path + "/CMakeCache.txt")) return;
  static const Regex total("Total Tests: ([0-9]+)");
  const std::string output = ask_ctest(folder, "--show-only=human");
  const auto match = total.search(output);
  if (!match || std::cmp_less_equal(parse_integer((*match)[1]).value_or(0), listed)) return;
  throw InputError(folder.path + ": it has tests that are not available " +
                   (folder.configuration.empty() ? "without a configuration" : "in '" + folder.configuration + "'") +
                   ". Give --config" + (known.empty() ? "." : " with one of " + known + "."));
}

/// A project's own properties mean nothing to CTest. One that a newer CTest documents might change a verdict.
void check_properties(const BuildFolder& folder, const std::vector<CTestTest>& tests) {
  std::map<std::string, std::string> unknown;
  for (const CTestTest& test : tests) {
    for (const std::string& property : test.unknown_properties) unknown.try_emplace(property, test.name);
  }
  if (unknown.empty()) return;
  const std::string manual = capture({{find_ctest(folder), "--help-manual", "cmake-properties"}}, 60).output;
  const size_t start = manual.find("\nProperties on Tests\n");
  const std::string section =
      start == std::string::npos ? "" : manual.substr(start, manual.find("\nProperties on ", start + 1) - start);
  for (const auto& [property, test] : unknown) {
    if (!contains(section, "\n" + property + "\n---")) continue;
    throw InputError(std::string(folder.path).append(": test ").append(test).append(" has the property ") + property +
                     ", which assay does not implement. Run this folder with ctest.");
  }
}

/// ctest runs both commands when it lists the tests, so the second would undo the first before any test began.
void check_custom_commands(const BuildFolder& folder) {
  static const Regex before("(^|\n)[ \t]*[a-zA-Z]+ *\\([A-Z ]*CTEST_CUSTOM_PRE_TEST[ \n]+\"?[^\") \n]");
  static const Regex after("(^|\n)[ \t]*[a-zA-Z]+ *\\([A-Z ]*CTEST_CUSTOM_POST_TEST[ \n]+\"?[^\") \n]");
  for (const char* name : {"/CTestCustom.cmake", "/CTestCustom.ctest"}) {
    const std::string text = file_exists(folder.path + name) ? read_file(folder.path + name) : "";
    if (!before.found_in(text) || !after.found_in(text)) continue;
    throw InputError(folder.path + name + ": assay does not implement CTEST_CUSTOM_PRE_TEST together with " +
                     "CTEST_CUSTOM_POST_TEST. Make them a fixture's set-up and clean-up.");
  }
}

}  // namespace

bool is_build_folder(const std::string& path) { return file_exists(path + "/CTestTestfile.cmake"); }

std::vector<CTestTest> BuildFolder::tests() const {
  if (!is_build_folder(path)) {
    throw InputError(path + ": no CTestTestfile.cmake here. Name a CMake build folder that has testing enabled, " +
                     "or give --pytest for Python tests.");
  }
  check_custom_commands(*this);
  const std::string output = ask_ctest(*this, "--show-only=json-v1");
  Command base{.directory = absolute_path(path), .environment = environment};
  base.environment["CTEST_INTERACTIVE_DEBUG_MODE"] = "1";
  base.environment["CTEST_RESOURCE_GROUP_COUNT"] = std::nullopt;
  if (!configuration.empty()) base.environment["CMAKE_CONFIG_TYPE"] = configuration;
  std::vector<CTestTest> tests;
  try {
    // Warnings may stand around the document.
    const size_t start = output.starts_with("{\n") ? 0 : output.find("\n{\n");
    const size_t end = output.rfind("\n}");
    if (start == std::string::npos || end == std::string::npos) throw InputError(output.substr(0, 2000));
    tests = read_ctest_list(std::string_view(output).substr(start, end + 2 - start), base);
  } catch (const InputError& error) {
    throw InputError(path + ": cannot read what `ctest --show-only=json-v1` prints: " + error.what());
  }
  check_configuration(*this, tests.size());
  check_properties(*this, tests);
  if (tests.empty() && !preset.empty()) throw InputError("the preset '" + preset + "' selects no test in " + path);
  if (tests.empty()) throw InputError(path + ": CTest knows no tests here. Register them with add_test, and build.");
  return tests;
}

std::string BuildFolder::source_folder() const { return cached(*this, "CMAKE_HOME_DIRECTORY"); }

std::string BuildFolder::resource_spec_file() const {
  const std::string rest = setting_in(path + "/CTestTestfile.cmake", "set(CTEST_RESOURCE_SPEC_FILE \"");
  const std::string file = rest.substr(0, rest.rfind('"'));
  return file.empty() ? "" : absolute_path(file, path);
}

std::optional<double> BuildFolder::default_timeout() const {
  const auto seconds = parse_number(setting_in(path + "/DartConfiguration.tcl", "TimeOut:"));
  return seconds.value_or(0) > 0 ? seconds : std::nullopt;
}

}  // namespace assay
