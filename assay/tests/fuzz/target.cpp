#include "target.h"

#include "ctest/test_list.h"
#include "frameworks/native.h"
#include "import/import.h"
#include "report/json_report.h"
#include "report/junit_report.h"
#include "report/markdown_report.h"
#include "results/redaction.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace {

template <typename Work>
bool is_accepted(const Work& work) {
  try {
    work();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void save(const std::string& path, std::string_view text) {
  write_file(path, [&](const Sink& sink) { sink(text); });
}

void import_and_write(const std::string& path) {
  Report report;
  if (!is_accepted([&] { report.targets = merge_targets(import_file(path, "target").targets); })) return;
  Redactor().redact(report);
  markdown_summary(report);
  github_annotations(report, "/");
  std::string json;
  std::string junit;
  write_json(report, [&](std::string_view piece) { json += piece; });
  write_junit(report, [&](std::string_view piece) { junit += piece; });
  read_json(json, "target");
  read_xml(junit, "target");
}

void observe(const NativeFramework& framework, std::string_view input, const ScratchFolder& scratch) {
  const Test first{.name = "Suite.First", .selector = "Suite.First"};
  const Test second{.name = "Suite.Second", .selector = "Suite.Second"};
  const std::string path = scratch.fresh_path("report.xml");
  const auto observer = framework.observe({}, {&first, &second}, scratch);
  save(path, input);
  for (const std::string_view line : split(input, '\n')) observer->read_line(line);
  is_accepted([&] { observer->finish({}); });
}

}  // namespace

void fuzz(std::string_view input) {
  static const ScratchFolder scratch;
  const std::string path = scratch.fresh_path("input");
  save(path, input);
  import_and_write(path);
  if (contains(input, "\"tests\"")) is_accepted([&] { read_ctest_list(input); });
  for (const auto& framework : {googletest_framework(), catch2_framework(), doctest_framework()}) {
    for (const Test& test : framework->read_list(path, input)) framework->command_for({}, {&test});
    if (contains(input, "Suite.First")) observe(*framework, input, scratch);
  }
}

}  // namespace assay
