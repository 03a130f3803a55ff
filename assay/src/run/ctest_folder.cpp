#include "run/ctest_folder.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "import/json.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace {

using nlohmann::json;

/// The ctest that belongs to the folder's CMake, or else the one on PATH.
std::string find_ctest(const std::string& folder) {
  if (const std::string cache_path = folder + "/CMakeCache.txt"; file_exists(cache_path)) {
    const std::string cache = read_file(cache_path);
    for (std::string_view line : split(cache, '\n')) {
      if (take_prefix(line, "CMAKE_CTEST_COMMAND:INTERNAL=") && file_exists(std::string(line)))
        return std::string(line);
    }
  }
  if (const auto path = find_on_path("ctest")) return *path;
  throw InputError(folder + ": reading a build folder takes ctest. Put it on PATH, or name the test programs.");
}

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::vector<std::string> texts_of(const json& value) {
  std::vector<std::string> texts;
  for (const json& item : value) texts.push_back(text_of(item));  // a lone value iterates as itself
  return texts;
}

/// Applies one NAME=OPERATION:VALUE of ENVIRONMENT_MODIFICATION.
void modify(Command& command, const Command& unmodified, std::string_view change) {
  const std::string name(take_until(change, '='));
  const std::string_view operation = take_until(change, ':');
  const auto value_in = [&](const Command& source) -> std::optional<std::string> {
    if (const auto set = source.environment.find(name); set != source.environment.end()) return set->second;
    const char* inherited = std::getenv(name.c_str());
    return inherited != nullptr ? std::optional<std::string>(inherited) : std::nullopt;
  };
  const std::string old = value_in(command).value_or("");
  const std::string joint = old.empty() || operation.starts_with("string") ? ""
                            : operation.starts_with("path")                ? ":"
                                                                           : ";";
  std::optional<std::string> value(change);
  if (operation == "unset") value.reset();
  if (operation == "reset") value = value_in(unmodified);
  if (operation.ends_with("_append")) value = old + joint + *value;
  if (operation.ends_with("_prepend")) value = *value + joint + old;
  command.environment[name] = value;
}

CTestTest read_test(const json& entry) {
  std::map<std::string, json> properties;
  for (const json& property : entry.value("properties", json::array())) {
    properties[text_of(property.at("name"))] = property.at("value");
  }
  const auto flag = [&](const char* name) { return properties[name] == true; };
  const auto list = [&](const char* name) { return texts_of(properties[name]); };
  const auto text = [&](const char* name) { return properties[name].is_null() ? "" : text_of(properties[name]); };

  CTestTest test{.name = text_of(entry.at("name")), .disabled = flag("DISABLED")};
  test.command = {.arguments = texts_of(entry.value("command", json())), .directory = text("WORKING_DIRECTORY")};
  for (const std::string& setting : list("ENVIRONMENT")) {
    std::string_view value = setting;
    const std::string name(take_until(value, '='));
    test.command.environment[name] = value;
  }
  const Command unmodified = test.command;
  for (const std::string& change : list("ENVIRONMENT_MODIFICATION")) modify(test.command, unmodified, change);
  test.rules = {.will_fail = flag("WILL_FAIL"),
                .skip_code = parse_integer(text("SKIP_RETURN_CODE")),
                .pass_expressions = list("PASS_REGULAR_EXPRESSION"),
                .fail_expressions = list("FAIL_REGULAR_EXPRESSION"),
                .skip_expressions = list("SKIP_REGULAR_EXPRESSION"),
                .required_files = list("REQUIRED_FILES")};
  test.constraints = {.timeout = parse_number(text("TIMEOUT")),
                      .processors = std::max(1, parse_integer(text("PROCESSORS")).value_or(1)),
                      .serial = flag("RUN_SERIAL"),
                      .locks = list("RESOURCE_LOCK"),
                      .depends = list("DEPENDS"),
                      .sets_up = list("FIXTURES_SETUP"),
                      .cleans_up = list("FIXTURES_CLEANUP"),
                      .requires_fixtures = list("FIXTURES_REQUIRED")};
  return test;
}

}  // namespace

std::vector<CTestTest> read_ctest_list(std::string_view text) try {
  const json document = parse_json(text);
  std::vector<CTestTest> tests;
  for (const json& entry : document.at("tests")) tests.push_back(read_test(entry));
  return tests;
} catch (const json::exception& error) {
  throw InputError(error.what());
}

std::vector<CTestTest> read_ctest_folder(const std::string& folder) {
  if (!file_exists(folder + "/CTestTestfile.cmake")) {
    throw InputError(folder + ": no CTestTestfile.cmake here. Name a CMake build folder that has testing enabled.");
  }
  constexpr double patience_seconds = 600;  // it may have to ask every program for its cases
  const auto [exit, output] =
      capture({.arguments = {find_ctest(folder), "--show-only=json-v1"}, .directory = folder}, patience_seconds);
  // Warnings may stand around the document.
  const size_t start = output.starts_with("{\n") ? 0 : output.find("\n{\n");
  const size_t end = output.rfind("\n}");
  if (!exit.is_clean() || start == std::string::npos || end == std::string::npos) {
    throw InputError(folder + ": `ctest --show-only=json-v1` " + exit.describe() + ":\n" + output.substr(0, 2000));
  }
  std::vector<CTestTest> tests;
  try {
    tests = read_ctest_list(std::string_view(output).substr(start, end + 2 - start));
  } catch (const InputError& error) {
    throw InputError(folder + ": cannot read what `ctest --show-only=json-v1` prints: " + error.what());
  }
  if (tests.empty()) throw InputError(folder + ": CTest knows no tests here. Register them with add_test, and build.");
  return tests;
}

}  // namespace assay
