#include <algorithm>
#include <pugixml.hpp>
#include <unordered_map>

#include "frameworks/native.h"
#include "import/gtest_marker.h"
#include "import/xml_readers.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

bool is_disabled_in_googletest(std::string_view name) {
  return name.starts_with("DISABLED_") || contains(name, ".DISABLED_") || contains(name, "/DISABLED_");
}

Test make_test(const std::string& name, std::string_view parameters) {
  return {.name = name,
          .selector = name,
          .parameters = std::string(parameters),
          .disabled = is_disabled_in_googletest(name)};
}

std::vector<Test> read_xml_list(pugi::xml_node root) {
  std::vector<Test> tests;
  for (const pugi::xml_node suite : root.children("testsuite")) {
    for (const pugi::xml_node test : suite.children("testcase")) {
      const char* type = test.attribute("type_param").value();
      tests.push_back(make_test(std::string(suite.attribute("name").value()) + "." + test.attribute("name").value(),
                                test.attribute("value_param").as_string(type)));
      tests.back().location = location_in(test, "file");
    }
  }
  return tests;
}

/// For versions before 1.8.1, which write no list to a file.
std::vector<Test> read_printed_list(std::string_view output) {
  std::vector<Test> tests;
  std::string suite;
  for (std::string_view line : split(output, '\n')) {
    const size_t comment = line.find("  # ");
    const size_t equals = line.find(" = ", comment);
    const std::string_view parameters = equals == std::string_view::npos ? "" : line.substr(equals + 3);
    line = line.substr(0, comment);
    if (!take_prefix(line, "  ")) {
      suite = line.ends_with('.') && !contains(line, " ") ? line : "";
    } else if (!suite.empty() && !line.empty() && !contains(line, " ")) {
      tests.push_back(make_test(suite + std::string(line), parameters));
    }
  }
  return tests;
}

/// The filter has no escapes, so its special characters are matched by "?".
std::string filter_for(const std::vector<const Test*>& tests) {
  std::string filter;
  for (const Test* test : tests) {
    if (!filter.empty()) filter += ':';
    for (const char c : test->selector) filter += c == ':' || c == '-' || c == '*' ? '?' : c;
  }
  return "--gtest_filter=" + filter;
}

class GoogleTestObserver : public Observer {
 public:
  GoogleTestObserver(Command program, const std::vector<const Test*>& tests, const ScratchFolder& scratch)
      : command_(std::move(program)),
        shared_(tests.size() > 1),
        report_path_(scratch.fresh_path("report.xml")),
        unfinished_path_(scratch.fresh_path("unfinished")) {
    for (size_t i = 0; i < tests.size(); ++i) index_.emplace(tests[i]->selector, i);
    command_.arguments.push_back(filter_for(tests));
    command_.arguments.push_back("--gtest_output=xml:" + report_path_);
    command_.environment["TEST_PREMATURE_EXIT_FILE"] = unfinished_path_;
  }

  Command command() const override { return command_; }
  size_t cases_begun() override { return seen_.runs.size(); }

  bool read_line(std::string_view line) override {
    if (line.starts_with("Note: Google Test filter = ") || line.starts_with("Running main() from ")) return true;
    std::optional<GtestMarker> marker = find_gtest_marker(line);
    // Inside a case only its own end counts: it may print the log of another program.
    while (marker && !open_name_.empty() && !closes_open_case(*marker)) marker = find_gtest_marker(marker->after);
    if (!marker) {
      if (!open_name_.empty() || !(line.empty() || line == " 1 FAILED TEST")) transcript().add_line(line);
      return true;
    }
    if (open_name_.empty()) {
      if (!marker->before.empty()) transcript().add_line(marker->before);
      read_between_cases(*marker);
      return true;
    }
    const size_t start = line.rfind('[', marker->after.data() - line.data());
    if (start > 0) transcript().add_line(line.substr(0, start));
    open_name_.clear();
    CaseRun& run = seen_.runs.back();
    run.verdict = marker->verdict();
    run.seconds = marker->seconds();
    return !shared_ || run.verdict != Status::Failed;
  }

  Observation finish(const Exit& exit) override {
    if (!announced_) read_report();
    seen_.skipped_globally = announced_.value_or(0) > 0 && seen_.runs.empty() && ended_;
    if (seen_.problem.empty() && exit.is_clean() && file_exists(unfinished_path_)) {
      seen_.problem = "exited with code 0 before GoogleTest finished";
    }
    return std::move(seen_);
  }

 private:
  Transcript& transcript() { return shared_ && !open_name_.empty() ? seen_.runs.back().transcript : seen_.transcript; }

  bool closes_open_case(const GtestMarker& marker) const {
    std::string_view rest = marker.after;
    return marker.verdict() && take_prefix(rest, open_name_) && (rest.empty() || rest[0] == ' ' || rest[0] == ',');
  }

  void read_between_cases(const GtestMarker& marker) {
    if (const auto count = marker.announced_cases()) announced_ = count;
    if (marker.finished_cases()) ended_ = true;
    if (marker.failed_suite()) seen_.problem = "SetUpTestSuite or TearDownTestSuite failed";
    if (marker.kind != GtestMarker::Kind::Run || !announced_) return;
    const auto known = index_.find(std::string(marker.after));
    if (known == index_.end()) return;
    open_name_ = known->first;
    seen_.runs.push_back({.test = known->second, .started = now()});
  }

  /// A program that has replaced the default printer shows no markers, and only its report tells.
  void read_report() {
    pugi::xml_document document;
    if (!document.load_file(report_path_.c_str())) return;
    for (const Target& target : read_junit(document.document_element(), "")) {
      for (const Case& test : target.cases) {
        const auto known = index_.find(test.name);
        if (known == index_.end()) {
          if (is_failure(test.status)) seen_.problem = "failed outside any case";
        } else if (test.status != Status::Suppressed) {
          CaseRun& run = seen_.runs.emplace_back(known->second, test.status, std::nullopt, test.seconds);
          run.transcript.add_text(test.output.value_or(""));
          if (!shared_) seen_.transcript.add_text(test.output.value_or(""));
        }
      }
    }
  }

  Command command_;
  bool shared_;
  std::string report_path_;
  std::string unfinished_path_;
  std::unordered_map<std::string, size_t> index_;
  Observation seen_;
  std::string open_name_;
  std::optional<int> announced_;
  bool ended_ = false;
};

class GoogleTest : public NativeFramework {
 public:
  Listing list(const Command& program, const ScratchFolder& scratch, double timeout) const override {
    const std::string path = scratch.fresh_path("list.xml");
    Listing listing{.process = capture(program.with({"--gtest_list_tests", "--gtest_output=xml:" + path}), timeout)};
    listing.succeeded = listing.process.exit.is_clean();
    listing.tests = read_list(path, listing.process.output);
    if (std::ranges::count(program.arguments, "--gtest_also_run_disabled_tests") > 0) {
      for (Test& test : listing.tests) test.disabled = false;
    }
    return listing;
  }

  std::vector<Test> read_list(const std::string& path, std::string_view printed) const override {
    pugi::xml_document document;
    return document.load_file(path.c_str()) ? read_xml_list(document.document_element()) : read_printed_list(printed);
  }

  Command command_for(const Command& program, const std::vector<const Test*>& tests) const override {
    return program.with({filter_for(tests)});
  }

  std::unique_ptr<Observer> observe(const Command& program, std::vector<const Test*> tests,
                                    const ScratchFolder& scratch) const override {
    return std::make_unique<GoogleTestObserver>(program, tests, scratch);
  }
};

}  // namespace

NativePointer googletest_framework() {
  static const NativePointer framework = std::make_shared<GoogleTest>();
  return framework;
}

}  // namespace assay
