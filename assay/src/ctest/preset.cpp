#include "ctest/preset.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "import/json.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

using nlohmann::json;
constexpr int max_preset_depth = 100;

/// What a preset leaves unset comes from its parent, member by member.
void inherit(json& preset, const json& parent) {
  for (const auto& member : parent.items()) {
    if (!preset.contains(member.key())) {
      preset[member.key()] = member.value();
    } else if (member.key() == "environment" || member.key() == "execution") {
      inherit(preset[member.key()], member.value());
    }
  }
}

/// Expands the macros in a preset's strings.
struct Macros {
  json preset;
  std::string generator;

  std::string expand(std::string_view text, int depth = 0) const {
    if (depth > max_preset_depth) throw InputError("its environment variables refer to each other in a cycle");
    std::string result;
    while (contains(text, "$")) {
      result += take_until(text, '$');
      const std::string_view space = text.substr(0, text.find('{'));
      if (!contains(text, "}") || (!space.empty() && space != "env" && space != "penv")) {
        result += '$';
        continue;
      }
      text.remove_prefix(space.size() + 1);
      const std::string name(take_until(text, '}'));
      const json own = space == "env" ? preset.value("environment", json::object()).value(name, json()) : json();
      result += space.empty()     ? builtin(name)
                : own.is_string() ? expand(own.get<std::string>(), depth + 1)
                                  : environment_value(name.c_str());
    }
    return result.append(text);
  }

  std::string builtin(const std::string& name) const {
    const std::map<std::string, std::string> values = {{"sourceDir", absolute_path(".")},
                                                       {"sourceParentDir", absolute_path("..")},
                                                       {"sourceDirName", file_name(absolute_path("."))},
                                                       {"presetName", preset.value("name", "")},
                                                       {"fileDir", preset.value("fileDir", "")},
                                                       {"generator", generator},
                                                       {"hostSystemName", "Linux"},
                                                       {"dollar", "$"},
                                                       {"pathListSep", ":"}};
    if (!values.contains(name)) throw InputError("assay does not implement the macro ${" + name + "}");
    return values.at(name);
  }
};

/// From version 12, ${fileDir} is the folder of the file that it is written in, even in an inherited member.
void expand_file_folder(json& value, const std::string& folder) {
  if (value.is_string()) replace_all(value.get_ref<std::string&>(), "${fileDir}", folder);
  if (!value.is_structured()) return;
  for (json& member : value) expand_file_folder(member, folder);
}

class PresetFiles {
 public:
  void read(const std::string& path) {
    if (std::ranges::count(read_, resolve_path(path)) > 0) return;
    read_.push_back(resolve_path(path));
    json document = read_json_file(path);
    const std::string folder = absolute_path("..", path);
    if (document.value("version", 0) >= 12) expand_file_folder(document, folder);
    for (const char* kind : {"configurePresets", "testPresets"}) {
      for (json preset : document.value(kind, json::array())) {
        preset["fileDir"] = folder;
        presets_[{kind, preset.at("name").get<std::string>()}] = preset;
      }
    }
    const Macros macros{json::object({{"fileDir", folder}})};
    for (const json& file : document.value("include", json::array())) {
      read(absolute_path(macros.expand(file.get<std::string>()), folder));
    }
  }

  /// The preset with all that it inherits.
  json find(const std::string& kind, const std::string& name, int depth = 0) const {
    if (depth > max_preset_depth) throw InputError("presets inherit from each other in a cycle");
    const auto found = presets_.find({kind, name});
    if (found == presets_.end()) {
      throw InputError(kind + " has no '" + name + "'. `ctest --list-presets` lists the test presets.");
    }
    json preset = found->second;
    for (const json& parent : found->second.value("inherits", json::array())) {
      inherit(preset, find(kind, parent.get<std::string>(), depth + 1));
    }
    return preset;
  }

 private:
  std::vector<std::string> read_;
  std::map<std::pair<std::string, std::string>, json> presets_;
};

void apply_execution(const Macros& macros, const std::string& folder, RunOptions& options) {
  const json execution = macros.preset.value("execution", json::object());
  for (const auto& member : execution.items()) {
    const std::string& key = member.key();
    const json& value = member.value();
    if (key == "jobs") {
      if (options.jobs == 0 && value.is_number()) options.jobs = std::clamp(value.get<int>(), 0, max_jobs);
    } else if (key == "timeout") {
      if (!options.timeout && value.get<double>() > 0) options.timeout = value.get<double>();
    } else if (key == "stopOnFailure") {
      options.stop_on_failure |= value.get<bool>();
    } else if (key == "resourceSpecFile") {
      const std::string file = macros.expand(value.get<std::string>());
      if (options.resource_spec_file.empty() && !file.empty()) options.resource_spec_file = absolute_path(file, folder);
    } else if (key == "repeat") {
      if (options.retries > 0 || options.repeat > 1) continue;
      const int count = std::max(value.at("count").get<int>(), 1);
      options.retries_only_timeouts = value.at("mode") == "after-timeout";
      value.at("mode") == "until-fail" ? options.repeat = count : options.retries = count - 1;
    } else if (key != "testLoad" && key != "scheduleRandom" && key != "enableFailover" && key != "noTestsAction" &&
               key != "interactiveDebugging" && key != "testPassthroughArguments") {
      throw InputError("assay does not implement execution." + key);
    }
  }
  if (!macros.preset.value("overwriteConfigurationFile", json::array()).empty()) {
    throw InputError("assay does not implement overwriteConfigurationFile");
  }
}

BuildFolder read_preset(const std::string& name, RunOptions& options) {
  PresetFiles files;
  if (file_exists("CMakeUserPresets.json")) files.read("CMakeUserPresets.json");
  if (file_exists("CMakePresets.json") || !file_exists("CMakeUserPresets.json")) files.read("CMakePresets.json");
  Macros test{files.find("testPresets", name)};
  Macros configure{files.find("configurePresets", test.preset.at("configurePreset").get<std::string>())};
  test.generator = configure.generator = configure.preset.value("generator", "");
  if (test.preset.value("inheritConfigureEnvironment", true)) {
    inherit(test.preset, json::object({{"environment", configure.preset.value("environment", json::object())}}));
  }
  BuildFolder folder{.path = absolute_path(configure.expand(configure.preset.value("binaryDir", "."))),
                     .configuration = options.configuration,
                     .preset = name};
  if (folder.configuration.empty()) folder.configuration = test.preset.value("configuration", "");
  const json environment = test.preset.value("environment", json::object());
  for (const auto& variable : environment.items()) {
    if (variable.value().is_string())
      folder.environment[variable.key()] = test.expand(variable.value().get<std::string>());
  }
  apply_execution(test, folder.path, options);
  return folder;
}

}  // namespace

BuildFolder apply_test_preset(const std::string& name, RunOptions& options) {
  try {
    return read_preset(name, options);
  } catch (const InputError& error) {
    throw InputError("--preset " + name + ": " + error.what());
  } catch (const json::exception& error) {
    throw InputError("--preset " + name + ": a presets file is malformed: " + error.what());
  }
}

}  // namespace assay
