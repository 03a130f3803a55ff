#include "report/junit_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

#include "results/causes.h"
#include "support/encoding.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

/// XML cannot hold control characters or stray bytes, not even escaped.
std::string xml_text(std::string_view text) {
  std::string result;
  for (const char c : valid_utf8(text)) {
    if (static_cast<unsigned char>(c) >= ' ' || is_space(c)) {
      result += c;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<int>(c));
    }
  }
  for (const char* noncharacter : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) replace_all(result, noncharacter, "\uFFFD");
  return result;
}

void set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = xml_text(value).c_str();
}

template <typename Timed>
void set_times(pugi::xml_node node, const Timed& timed) {
  if (timed.seconds) set(node, "time", fmt::format("{:.6f}", *timed.seconds));
  if (timed.started) set(node, "timestamp", format_instant(*timed.started));
}

void add_failed_attempts(pugi::xml_node element, const Case& test) {
  std::vector<const Attempt*> failed;
  for (const Attempt& attempt : test.attempts) {
    if (is_failure(attempt.status) && !attempt.traced) failed.push_back(&attempt);
  }
  if (is_failure(test.status) && !failed.empty()) failed.pop_back();  // that one is the case's own failure
  if (test.status == Status::Flaky && failed.empty()) element.append_child("flakyFailure");
  for (const Attempt* attempt : failed) {
    pugi::xml_node child = element.append_child(is_failure(test.status) ? "rerunFailure" : "flakyFailure");
    set(child, "type", status_name(attempt->status));
    set_times(child, *attempt);
    child.append_child("system-out").text() = xml_text(attempt->output).c_str();
  }
}

bool is_error(Status status) { return status == Status::Crashed || status == Status::TimedOut; }

void add_case(pugi::xml_node suite, const Target& target, const Case& test) {
  pugi::xml_node element = suite.append_child("testcase");
  set(element, "classname", target.name);
  set(element, "name", test.name);
  set_times(element, test);
  if (const std::string& location = test.diagnosis().location; contains(location, ":")) {
    set(element, "file", location.substr(0, location.rfind(':')));
    set(element, "line", location.substr(location.rfind(':') + 1));
  }
  if (test.status == Status::Suppressed) set(element, "status", "disabled");
  if (is_skip(test.status)) set(element.append_child("skipped"), "message", test.diagnosis().message);
  if (is_failure(test.status)) {
    pugi::xml_node failure = element.append_child(is_error(test.status) ? "error" : "failure");
    set(failure, "type", status_name(test.status));
    set(failure, "message", test.diagnosis().message);
    failure.text() = xml_text(describe(test.diagnosis())).c_str();
  }
  add_failed_attempts(element, test);
  if (test.output && !test.output->empty()) element.append_child("system-out").text() = xml_text(*test.output).c_str();
}

class SinkWriter : public pugi::xml_writer {
 public:
  explicit SinkWriter(const Sink& sink) : sink_(sink) {}
  void write(const void* data, size_t size) override { sink_({static_cast<const char*>(data), size}); }

 private:
  const Sink& sink_;
};

void set_counts(pugi::xml_node node, const Totals& totals, size_t errors) {
  node.append_attribute("tests") = totals.passed + totals.failed + totals.skipped;
  node.append_attribute("failures") = totals.failed - errors;
  node.append_attribute("errors") = errors;
  node.append_attribute("skipped") = totals.skipped;
}

}  // namespace

void write_junit(const Report& report, const Sink& sink) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  set(root, "name", "assay");
  size_t all_errors = 0;
  for (const Target& target : report.targets) {
    pugi::xml_node suite = root.append_child("testsuite");
    set(suite, "name", target.name);
    Totals totals;
    totals.add(target);
    if (target.fails_without_a_case()) set(suite.append_child("error"), "message", "the target failed");
    const auto errors = static_cast<size_t>(std::ranges::count_if(target.cases, is_error, &Case::status));
    all_errors += errors;
    set_counts(suite, totals, errors);
    set_times(suite, target);
    for (const Case& test : target.cases) add_case(suite, target, test);
  }
  set_counts(root, report.totals(), all_errors);
  SinkWriter writer(sink);
  document.save(writer, "  ");
}

}  // namespace assay
