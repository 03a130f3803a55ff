#include "import/json.h"

#include <nlohmann/json.hpp>

#include "import/limits.h"
#include "import/readers.h"
#include "report/json_report.h"
#include "results/causes.h"
#include "results/transcript.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

using nlohmann::json;

/// A JSON object that knows its own path, for messages. A missing member and null are alike.
class Object {
 public:
  Object(const json& value, std::string path) : value_(&value), path_(std::move(path)) {
    if (!value.is_object()) throw InputError(path_ + ": expected an object, found " + value.type_name());
  }

  const json* find(const char* key) const {
    const auto found = value_->find(key);
    return found == value_->end() || found->is_null() ? nullptr : &*found;
  }

  [[noreturn]] void reject(const char* key, const std::string& expected) const {
    const json* found = find(key);
    const std::string shown = found == nullptr         ? "nothing"
                              : found->is_structured() ? found->type_name()
                                                       : found->dump(-1, ' ', true).substr(0, 60);
    throw InputError(path_of(key) + ": expected " + expected + ", found " + shown);
  }

  std::string text(const char* key) const {
    const json* found = find(key);
    if (found != nullptr && !found->is_string()) reject(key, "a string");
    return found == nullptr ? "" : found->get<std::string>();
  }

  std::string required_text(const char* key) const {
    if (find(key) == nullptr) reject(key, "a string");
    return text(key);
  }

  /// GoogleTest writes durations as "0.12s".
  std::optional<double> number(const char* key) const {
    const json* found = find(key);
    if (found == nullptr) return std::nullopt;
    if (found->is_string()) return parse_seconds(text(key));
    if (!found->is_number()) reject(key, "a number");
    const auto value = found->get<double>();
    return value >= 0 && value < 1e10 ? std::optional(value) : std::nullopt;
  }

  std::optional<int> integer(const char* key) const {
    const auto value = number(key);
    if (value && *value > 1e9) reject(key, "a small whole number");
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  }

  std::optional<double> instant(const char* key) const {
    const json* found = find(key);
    return found != nullptr && found->is_string() ? parse_instant(text(key)) : number(key);
  }

  Status status() const {
    const auto status = parse_status(text("status"));
    if (!status) reject("status", "passed, flaky, failed, crashed, timed_out, skipped or suppressed");
    return *status;
  }

  std::vector<Object> objects(const char* key, bool required = false) const {
    std::vector<Object> result;
    const json* found = find(key);
    if (found == nullptr && !required) return result;
    if (found == nullptr || !found->is_array()) reject(key, "an array");
    for (const json& item : *found) result.emplace_back(item, path_of(key) + "[" + std::to_string(result.size()) + "]");
    return result;
  }

 private:
  std::string path_of(const char* key) const { return path_.empty() ? key : path_ + "." + key; }

  const json* value_;
  std::string path_;
};

/// A parsed value takes many times the memory of its text, and copying one recurses.
void check_size_and_depth(std::string_view text) {
  constexpr int max_depth = 100;
  int depth = 0;
  size_t values = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == '[' || c == '{' || c == ',') {
      if (c != ',' && ++depth > max_depth) {
        throw InputError(describe_place(text, i) + ": it nests more than 100 deep, which no test report does");
      }
      ++values;
    }
  }
  require_few_values(values);
}

Case read_own_case(const Object& object) {
  Case test;
  test.name = object.required_text("name");
  test.status = object.status();
  test.shard = object.integer("shard");
  test.worker = object.integer("worker");
  test.started = object.instant("started");
  test.seconds = object.number("seconds");
  test.parameters = object.text("parameters");
  if (object.find("output") != nullptr) test.output = object.text("output");
  if (object.find("kernel") != nullptr) test.edit_diagnosis().kernel = object.text("kernel");
  for (const auto& [key, member] : optional_diagnosis_fields) {
    if (object.find(key) != nullptr) test.edit_diagnosis().*member = object.text(key);
  }
  if (const json* culprits = object.find("poisoned_by")) {
    test.edit_diagnosis().passes_alone = true;
    for (const json& name : *culprits) {
      if (!name.is_string()) object.reject("poisoned_by", "an array of names");
      test.edit_diagnosis().poisoned_by.push_back(name.get<std::string>());
    }
  }
  for (const Object& property : object.objects("properties")) {
    test.edit_diagnosis().properties.emplace_back(property.text("name"), property.text("value"));
  }
  for (const Object& file : object.objects("attachments")) {
    test.edit_diagnosis().attachments.push_back(
        {file.text("name"), file.number("bytes"), file.text("text"), file.text("base64")});
  }
  for (const Object& attempt : object.objects("attempts")) {
    const json* traced = attempt.find("traced");
    test.attempts.push_back({.status = attempt.status(),
                             .traced = traced != nullptr && *traced == true,
                             .worker = attempt.integer("worker"),
                             .started = attempt.instant("started"),
                             .seconds = attempt.number("seconds"),
                             .output = attempt.text("output")});
  }
  for (const Object& kernel : object.objects("kernels")) {
    test.kernels.push_back({.name = kernel.text("name"),
                            .implementation = kernel.text("implementation"),
                            .problem = kernel.text("problem"),
                            .calls = static_cast<int64_t>(kernel.number("calls").value_or(0)),
                            .milliseconds = kernel.number("milliseconds")});
  }
  return test;
}

std::vector<Target> read_own_report(const Object& root) {
  if (root.number("version") != json_version) root.reject("version", "1 (a higher one needs a newer assay)");
  std::vector<Target> targets;
  for (const Object& object : root.objects("targets", true)) {
    Target& target = targets.emplace_back();
    target.name = object.required_text("name");
    if (object.find("status") != nullptr) target.stated_status = object.status();
    target.started = object.instant("started");
    target.seconds = object.number("seconds");
    for (const Object& test : object.objects("cases", true)) target.cases.push_back(read_own_case(test));
  }
  return targets;
}

Case read_gtest_case(const Object& object, const std::string& suite) {
  Case test;
  const std::string name = object.required_text("name");
  test.name = name_in_suite(suite, name);
  test.started = object.instant("timestamp");
  test.seconds = object.number("time");
  test.parameters = object.text(object.find("value_param") != nullptr ? "value_param" : "type_param");
  const std::string status = lower_case(trim(object.text("status")));
  // A list of tests has the same shape, without results.
  if (status != "run" && status != "notrun") object.reject("status", "RUN or NOTRUN");
  if (status == "notrun") test.status = Status::Suppressed;
  if (lower_case(trim(object.text("result"))) == "skipped") test.status = Status::Skipped;
  Transcript transcript;
  for (const Object& skip : object.objects("skipped")) transcript.add_text(skip.text("message"));
  for (const Object& failure : object.objects("failures")) {
    if (test.status != Status::Failed) test.edit_diagnosis().message = summarise(failure.text("failure"));
    test.status = Status::Failed;
    transcript.add_text(failure.text("failure"));
  }
  transcript.move_into(test);
  if (test.output->empty()) test.output.reset();
  return test;
}

/// GoogleTest 1.11 and 1.12 leave out the comma before the entries that hold a failure outside any case.
std::string with_missing_commas(std::string_view text) {
  std::string mended(text);
  for (const std::string_view entry : {R"("name": "NonTestSuiteFailure")", R"("name": "",)"}) {
    for (size_t at = text.find(entry); at != std::string_view::npos; at = text.find(entry, at + 1)) {
      std::string_view before = trim(text.substr(0, at));
      if (!before.ends_with('{')) continue;
      const size_t end = trim(before.substr(0, before.size() - 1)).size();
      if (before.substr(0, end).ends_with('}') && is_space(before[end]))
        mended[before.data() - text.data() + end] = ',';
    }
  }
  return mended;
}

Target read_gtest_report(const Object& root, const std::string& name) {
  Target target{.name = name, .started = root.instant("timestamp"), .seconds = root.number("time")};
  for (const Object& suite : root.objects("testsuites")) {
    for (const Object& test : suite.objects("testsuite", true)) {
      target.cases.push_back(read_gtest_case(test, suite.text("name")));
    }
  }
  return target;
}

}  // namespace

json parse_json(std::string_view text) {
  check_size_and_depth(text);
  // GoogleTest copies a message's bytes into its JSON, whatever their encoding.
  const std::string valid = valid_utf8(text);
  try {
    return json::parse(valid);
  } catch (const json::parse_error& error) {
    throw InputError(describe_place(valid, error.byte - 1) +
                     ": malformed JSON. If its writer crashed, import the console log instead. If it is not in UTF-8, "
                     "give --encoding.");
  } catch (const json::exception& error) {
    throw InputError(std::string("malformed JSON: ") + error.what());
  }
}

json read_json_file(const std::string& path) {
  std::string text = read_file(path);
  decode(text, "");
  try {
    check_size_and_depth(text);
    return json::parse(valid_utf8(text), nullptr, true, true);
  } catch (const std::exception& error) {
    throw InputError(path + ": malformed JSON: " + error.what());
  }
}

Imported read_json(std::string_view text, const std::string& name) {
  const json document = parse_json(with_missing_commas(text));
  const Object root(document, "");
  Imported result;
  if (root.find("testsuites") != nullptr) {
    result.targets.push_back(read_gtest_report(root, name));
  } else if (root.find("targets") != nullptr) {
    result.targets = read_own_report(root);
  } else {
    throw InputError(R"(line 1: this JSON holds no test results. Expected "testsuites" (GoogleTest) or "targets".)");
  }
  return result;
}

Case read_case_json(std::string_view text) { return read_own_case(Object(parse_json(text), "case")); }

}  // namespace assay
