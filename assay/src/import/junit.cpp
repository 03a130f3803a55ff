#include "import/limits.h"
#include "import/xml_readers.h"
#include "results/causes.h"
#include "results/transcript.h"
#include "support/error.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

constexpr int max_suite_depth = 100;

std::string_view attribute(pugi::xml_node node, const char* name) { return node.attribute(name).value(); }

bool has_tag(pugi::xml_node node, std::string_view tag) { return node.name() == tag; }

bool is_failure_element(pugi::xml_node node) { return has_tag(node, "failure") || has_tag(node, "error"); }

void add_streams(Transcript& transcript, pugi::xml_node parent) {
  for (const char* stream : {"system-out", "system-err"}) {
    for (const pugi::xml_node element : parent.children(stream)) transcript.add_text(trim(text_of(element)));
  }
}

/// The body of a failure or a skip, with its message where the body does not repeat it.
std::string text_with_message(pugi::xml_node element) {
  const std::string body = text_of(element);
  const std::string_view message = trim(attribute(element, "message"));
  const std::string_view lead = contains(body, message) ? "" : message;
  return std::string(trim(std::string(lead) + "\n" + std::string(trim(body))));
}

/// Catch2 writes the failures that [!mayfail] and [!shouldfail] allow like any others, after this mark.
bool is_allowed_to_fail(pugi::xml_node element) {
  return attribute(element.child("skipped"), "message") == "TEST_CASE tagged with !mayfail";
}

Status status_of(pugi::xml_node element) {
  if (is_allowed_to_fail(element)) return Status::Passed;
  const std::string status = lower_case(attribute(element, "status"));
  const std::string result = lower_case(attribute(element, "result"));
  if (const pugi::xml_node failure = element.find_child(is_failure_element)) {
    if (status == "fail") return ctest_status(attribute(failure, "message"), true);
    const auto own = parse_status(attribute(failure, "type"));
    return own && is_failure(*own) ? *own : Status::Failed;
  }
  if (status.starts_with("fail") || status.starts_with("error")) return Status::Failed;
  if (result == "interrupted") return Status::Crashed;
  if (status == "disabled" || result == "suppressed" || result == "cancelled" || result == "filtered") {
    return Status::Suppressed;
  }
  const pugi::xml_node skipped = element.child("skipped");
  if (status == "notrun") return ctest_status(attribute(skipped, "message"), false);
  if (!skipped.empty() || result == "skipped" || status == "skipped" || status == "ignored") return Status::Skipped;
  return element.child("flakyFailure").empty() && element.child("flakyError").empty() ? Status::Passed : Status::Flaky;
}

std::string name_of(pugi::xml_node element, bool with_class) {
  const std::string name(attribute(element, "name"));
  const std::string group(with_class ? attribute(element, "classname") : "");
  if (name.empty()) return name_in_suite(group.empty() ? attribute(element.parent(), "name") : group, "");
  return group.empty() || group == name || name.starts_with(group + ".") ? name : group + "." + name;
}

void read_attempts(pugi::xml_node element, Case& test) {
  for (const pugi::xml_node child : element.children()) {
    const std::string_view tag = child.name();
    if (!tag.starts_with("flaky") && !tag.starts_with("rerun")) continue;
    Transcript transcript;
    transcript.add_text(text_with_message(child));
    transcript.add_text(text_of(child.child("stackTrace")));
    add_streams(transcript, child);
    Case attempt;
    attempt.status = Status::Failed;
    attempt.started = parse_instant(attribute(child, "timestamp"));
    attempt.seconds = parse_seconds(attribute(child, "time"));
    transcript.move_into(attempt);
    test.attempts.push_back(attempt.as_attempt());
  }
  if (test.attempts.empty()) return;
  // The case's own element is the pass that ends the flaky tries, or the failure that starts the reruns.
  test.attempts.insert(is_failure(test.status) ? test.attempts.begin() : test.attempts.end(), test.as_attempt());
}

/// Bazel writes one case named after the program for a test that leaves no XML, with the log in the suite.
bool is_bazel_placeholder(pugi::xml_node suite) {
  const pugi::xml_node only = suite.child("testcase");
  return !only.empty() && only.next_sibling("testcase").empty() && !only.attribute("duration").empty() &&
         only.attribute("classname").empty() && attribute(only, "name") == attribute(suite, "name");
}

Case read_case(pugi::xml_node element, bool with_class) {
  Case test;
  test.name = name_of(element, with_class);
  test.status = status_of(element);
  test.started = parse_instant(attribute(element, "timestamp"));
  test.seconds = parse_seconds(attribute(element, "time"));
  test.parameters = attribute(element, element.attribute("value_param").empty() ? "type_param" : "value_param");
  Transcript transcript;
  for (const pugi::xml_node child : element.children()) {
    if (!is_failure_element(child) && !has_tag(child, "skipped")) continue;
    transcript.add_text(text_with_message(child));
    if (!test.diagnosis().message.empty()) continue;
    const std::string_view message = attribute(child, "message");
    test.edit_diagnosis().message = summarise(message.empty() ? text_of(child) : message);
  }
  add_streams(transcript, element);
  if (element.next_sibling("testcase").empty() && is_bazel_placeholder(element.parent()))
    add_streams(transcript, element.parent());
  transcript.move_into(test);
  if (is_allowed_to_fail(element) || attribute(element.child("skipped"), "type") == "pytest.xfail") {
    test.edit_diagnosis().outcome = "expected failure";
  }
  if (is_failure(test.status) && test.diagnosis().location.empty())
    test.edit_diagnosis().location = location_in(element, "file");
  read_attempts(element, test);
  if (test.output->empty()) test.output.reset();
  return test;
}

void read_suite(pugi::xml_node suite, Target& target, bool with_class, int depth) {
  if (depth > max_suite_depth) throw InputError("its suites nest more than 100 deep, which no test report does");
  for (const pugi::xml_node child : suite.children()) {
    if (has_tag(child, "testcase")) {
      target.cases.push_back(read_case(child, with_class));
    } else if (has_tag(child, "testsuite") || has_tag(child, "testsuites")) {
      read_suite(child, target, with_class, depth + 1);
    } else if (is_failure_element(child)) {
      Case& test = target.cases.emplace_back();
      test.name = name_in_suite(attribute(suite, "name"), "");
      test.status = Status::Failed;
      Transcript transcript;
      transcript.add_text(text_with_message(child));
      transcript.move_into(test);
    }
  }
}

Target read_target(pugi::xml_node suite, std::string name, bool with_class) {
  Target target{.name = std::move(name)};
  target.started = parse_instant(attribute(suite, "timestamp"));
  if (!target.started) target.started = parse_instant(attribute(suite.child("testsuite"), "timestamp"));
  target.seconds = parse_seconds(attribute(suite, "time"));
  read_suite(suite, target, with_class, 0);
  return target;
}

/// Bazel ends the name of a sharded program with "_shard_1/4".
void move_shard_out_of_name(Target& target) {
  constexpr std::string_view mark = "_shard_";
  const size_t at = target.name.rfind(mark);
  if (at == std::string::npos) return;
  std::string_view fraction = std::string_view(target.name).substr(at + mark.size());
  const auto shard = parse_integer(take_until(fraction, '/'));
  if (!shard || !parse_integer(fraction)) return;
  for (Case& test : target.cases) test.shard = shard;
  target.name.resize(at);
}

}  // namespace

std::vector<Target> read_junit(pugi::xml_node root, const std::string& name) {
  // Elsewhere a suite is a class or a fixture, and the file is the target.
  const bool own = has_tag(root, "testsuites") && attribute(root, "name") == "assay";
  bool suites_are_targets = !root.child("testsuite").empty() && root.child("testcase").empty();
  for (const pugi::xml_node suite : root.children("testsuite"))
    suites_are_targets &= own || is_bazel_placeholder(suite);
  std::vector<Target> targets;
  if (!suites_are_targets) {
    targets.push_back(read_target(root, name, true));
    return targets;
  }
  for (const pugi::xml_node suite : root.children("testsuite")) {
    targets.push_back(read_target(suite, suite.attribute("name").value(), !own));
    move_shard_out_of_name(targets.back());
  }
  return targets;
}

}  // namespace assay
