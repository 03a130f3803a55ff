#include <algorithm>
#include <unordered_set>

#include "frameworks/report_observer.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

std::string escaped(std::string_view name) {
  std::string result = name.starts_with('-') ? "\\" : "";  // or it would be taken for an option
  for (const char c : name) {
    if (contains("\\,[]\"~*", {&c, 1})) result += '\\';
    result += c;
  }
  return result;
}

/// Several cases run in the order of their definitions, and not in the random one of newer versions.
std::vector<std::string> catch2_selection(const std::vector<const Test*>& tests) {
  std::string specification;
  for (const Test* test : tests) specification += (specification.empty() ? "" : ",") + escaped(test->selector);
  if (tests.size() == 1) return {specification};
  return {specification, "--order", "decl"};
}

class Catch2Observer : public ReportObserver {
 public:
  Catch2Observer(Command command, std::string path, const std::vector<std::string>& names)
      : ReportObserver(std::move(command), std::move(path), names) {}

  Observation finish(const Exit& exit) override {
    constexpr int all_skipped = 4;
    Observation seen = ReportObserver::finish(exit);
    const auto is_skipped = [](const CaseRun& run) { return run.verdict == Status::Skipped; };
    if (exit.code == all_skipped && std::ranges::all_of(seen.runs, is_skipped)) seen.exit_code_is_explained = true;
    return seen;
  }

 private:
  Ending ending_of(pugi::xml_node test_case) const override {
    const pugi::xml_node result = test_case.child("OverallResult");
    if (result.empty()) return {};
    const Status verdict = !result.attribute("success").as_bool()   ? Status::Failed
                           : result.attribute("skips").as_int() > 0 ? Status::Skipped
                                                                    : Status::Passed;
    return {verdict, parse_seconds(result.attribute("durationInSeconds").value())};
  }
};

class Catch2 : public NativeFramework {
 public:
  Listing list(const Command& program, const ScratchFolder& scratch, double timeout) const override {
    const std::string path = scratch.fresh_path("list.xml");
    Listing listing{.process = capture(program.with({"--list-tests", "--reporter", "xml", "--out", path}), timeout)};
    listing.succeeded = listing.process.exit.is_clean();
    listing.tests = read_list(path, "");
    if (listing.tests.empty() && contains(listing.process.output, "All available test cases")) {
      // Version 2 lists only as text, and exits with the number of cases.
      listing.process = capture(program.with({"--list-test-names-only"}), timeout);
      listing.succeeded = listing.process.exit.kind == Exit::Kind::Exited;
      listing.tests = read_list(path, listing.process.output);
    }
    return listing;
  }

  std::vector<Test> read_list(const std::string& path, std::string_view printed) const override {
    std::vector<Test> tests;
    std::unordered_set<std::string> known;  // cases that differ only in their tags run as one
    const auto add = [&](std::string_view listed, const std::string& location = "") {
      const std::string name(trim(listed));
      if (!name.empty() && known.insert(name).second)
        tests.push_back({.name = name, .selector = name, .location = location});
    };
    pugi::xml_document document;
    if (document.load_file(path.c_str())) {
      for (const pugi::xml_node test : document.document_element().children("TestCase")) {
        const pugi::xml_node source = test.child("SourceInfo");
        add(test.child_value("Name"),
            source.empty() ? "" : std::string(source.child_value("File")) + ":" + source.child_value("Line"));
      }
    } else {
      for (const std::string_view line : split(printed, '\n')) {
        add(line.starts_with("\"#") ? line.substr(1, line.size() - 2) : line);
      }
    }
    // The default order is random in newer versions.
    std::ranges::sort(tests, {}, &Test::name);
    return tests;
  }

  Command command_for(const Command& program, const std::vector<const Test*>& tests) const override {
    return program.with(catch2_selection(tests));
  }

  std::unique_ptr<Observer> observe(const Command& program, std::vector<const Test*> tests,
                                    const ScratchFolder& scratch) const override {
    std::vector<std::string> names;
    names.reserve(tests.size());
    for (const Test* test : tests) names.push_back(test->selector);
    const std::string path = scratch.fresh_path("report.xml");
    Command command = command_for(program, tests).with({"--reporter", "xml", "--out", path, "--durations", "yes"});
    if (tests.size() > 1) command.arguments.emplace_back("--abort");
    return std::make_unique<Catch2Observer>(std::move(command), path, names);
  }
};

}  // namespace

NativePointer catch2_framework() { return std::make_shared<Catch2>(); }

}  // namespace assay
