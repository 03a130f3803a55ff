#include "ctest/test_list.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "import/json.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

using nlohmann::json;

std::string string_of(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::vector<std::string> strings_of(const json& value) {
  std::vector<std::string> texts;
  for (const json& item : value) texts.push_back(string_of(item));  // a lone value iterates as itself
  return texts;
}

/// A test's properties. Each is taken once, so those that are left are unknown.
class PropertyMap {
 public:
  explicit PropertyMap(const json& entry) {
    for (const json& property : entry.value("properties", json::array())) {
      values_[string_of(property.at("name"))] = property.at("value");
    }
  }

  json take(const char* name) {
    auto node = values_.extract(name);
    return node.empty() ? json() : std::move(node.mapped());
  }

  bool flag(const char* name) { return take(name) == true; }
  std::vector<std::string> list(const char* name) { return strings_of(take(name)); }
  std::optional<double> number(const char* name) { return parse_number(text(name)); }

  std::string text(const char* name) {
    const json value = take(name);
    return value.is_null() ? "" : string_of(value);
  }

  std::vector<std::string> left() const {
    std::vector<std::string> names;
    names.reserve(values_.size());
    for (const auto& [name, value] : values_) names.push_back(name);
    return names;
  }

 private:
  std::map<std::string, json> values_;
};

/// Applies one NAME=OPERATION:VALUE of ENVIRONMENT_MODIFICATION. False if it is malformed.
bool modify(Command& command, const Command& unmodified, std::string_view change) {
  const std::string name(take_until(change, '='));
  if (!contains(change, ":")) return false;
  const std::string_view operation = take_until(change, ':');
  std::optional<std::string>& value = command.environment.try_emplace(name, unmodified.variable(name)).first->second;
  const std::string old = value.value_or("");
  const std::string_view kind = operation.substr(0, operation.rfind('_'));
  const bool joins = kind == "string" || kind == "path_list" || kind == "cmake_list";
  const std::string separator = old.empty() || kind == "string" ? "" : kind == "path_list" ? ":" : ";";
  if (operation == "set") {
    value = change;
  } else if (operation == "unset") {
    value.reset();
  } else if (operation == "reset") {
    value = unmodified.variable(name);
  } else if (joins && operation.ends_with("_append")) {
    value = old + separator + std::string(change);
  } else if (joins && operation.ends_with("_prepend")) {
    value = std::string(change) + separator + old;
  } else {
    return false;
  }
  return true;
}

void read_environment(PropertyMap& properties, CTestTest& test) {
  for (const std::string& setting : properties.list("ENVIRONMENT")) {
    std::string_view value = setting;
    const std::string name(take_until(value, '='));
    test.command.environment[name] = contains(setting, "=") ? std::optional<std::string>(value) : std::nullopt;
  }
  const Command unmodified = test.command;
  for (const std::string& change : properties.list("ENVIRONMENT_MODIFICATION")) {
    if (modify(test.command, unmodified, change)) continue;
    test.rules.invalid = "its ENVIRONMENT_MODIFICATION of " + change.substr(0, change.find('=')) + " is malformed";
  }
}

VerdictRules read_rules(PropertyMap& properties) {
  VerdictRules rules{.will_fail = properties.flag("WILL_FAIL"),
                     .skip_code = parse_integer(properties.text("SKIP_RETURN_CODE")),
                     .pass_expressions = properties.list("PASS_REGULAR_EXPRESSION"),
                     .fail_expressions = properties.list("FAIL_REGULAR_EXPRESSION"),
                     .skip_expressions = properties.list("SKIP_REGULAR_EXPRESSION"),
                     .required_files = properties.list("REQUIRED_FILES")};
  if (const json match = properties.take("TIMEOUT_AFTER_MATCH"); !match.is_null()) {
    rules.timeout_expressions = strings_of(match.at("regex"));
    rules.timeout_after_match = match.at("timeout").get<double>();
  }
  return rules;
}

Constraints read_constraints(PropertyMap& properties) {
  Constraints constraints{.timeout = properties.number("TIMEOUT"),
                          .grace_seconds = properties.number("TIMEOUT_SIGNAL_GRACE_PERIOD").value_or(1),
                          .cost = properties.number("COST").value_or(0),
                          .processors = std::max(1, parse_integer(properties.text("PROCESSORS")).value_or(1)),
                          .affinity = properties.flag("PROCESSOR_AFFINITY"),
                          .serial = properties.flag("RUN_SERIAL"),
                          .locks = properties.list("RESOURCE_LOCK"),
                          .generated_resource_file = properties.text("GENERATED_RESOURCE_SPEC_FILE"),
                          .depends = properties.list("DEPENDS"),
                          .sets_up = properties.list("FIXTURES_SETUP"),
                          .cleans_up = properties.list("FIXTURES_CLEANUP"),
                          .requires_fixtures = properties.list("FIXTURES_REQUIRED")};
  if (constraints.timeout && *constraints.timeout < 0) constraints.timeout.reset();
  const std::string signal = properties.text("TIMEOUT_SIGNAL_NAME");
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    if (signal_name(number) == signal) constraints.timeout_signal = number;
  }
  for (const json& group : properties.take("RESOURCE_GROUPS")) {
    std::vector<Requirement>& requirements = constraints.resource_groups.emplace_back();
    for (const json& requirement : group.at("requirements")) {
      requirements.push_back({string_of(requirement.at(".type")), requirement.at("slots").get<int>()});
    }
  }
  return constraints;
}

/// The outermost call in the project's own file, since add_test often stands in a helper function.
std::string location_of(const json& entry, const json& graph) {
  if (!entry.contains("backtrace")) return "";
  std::string location;
  size_t index = entry.at("backtrace").get<size_t>();
  for (size_t steps = 0; steps < graph.at("nodes").size(); ++steps) {
    const json& node = graph.at("nodes").at(index);
    if (!node.contains("line")) break;
    location = string_of(graph.at("files").at(node.at("file").get<size_t>())) + ":" + string_of(node.at("line"));
    if (!node.contains("parent")) break;
    index = node.at("parent").get<size_t>();
  }
  return location;
}

CTestTest read_test(const json& entry, const json& graph, const Command& base) {
  PropertyMap properties(entry);
  CTestTest test{.name = string_of(entry.at("name")),
                 .location = properties.text("DEF_SOURCE_LINE"),
                 .command = base,
                 .disabled = properties.flag("DISABLED"),
                 .labels = properties.list("LABELS"),
                 .rules = read_rules(properties),
                 .constraints = read_constraints(properties),
                 .artifacts = {properties.list("ATTACHED_FILES"), properties.list("ATTACHED_FILES_ON_FAIL")}};
  if (test.location.empty()) test.location = location_of(entry, graph);
  test.command.arguments = strings_of(entry.value("command", json()));
  test.command.directory = absolute_path(properties.text("WORKING_DIRECTORY"), base.directory);
  read_environment(properties, test);
  for (auto* files : {&test.artifacts.files, &test.artifacts.files_on_failure}) {
    for (std::string& file : *files) file = absolute_path(file, base.directory);
  }
  for (const json& measurement : properties.take("MEASUREMENT")) {
    test.artifacts.measurements.emplace_back(string_of(measurement.at("measurement")),
                                             string_of(measurement.at("value")));
  }
  test.unknown_properties = properties.left();
  return test;
}

}  // namespace

std::vector<CTestTest> read_ctest_list(std::string_view text, const Command& base) try {
  const json document = parse_json(text);
  const json graph = document.value("backtraceGraph", json());
  std::vector<CTestTest> tests;
  for (const json& entry : document.at("tests")) tests.push_back(read_test(entry, graph, base));
  return tests;
} catch (const json::exception& error) {
  throw InputError(error.what());
}

}  // namespace assay
