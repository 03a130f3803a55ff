#include "report/markdown_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "results/causes.h"
#include "support/encoding.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr size_t max_listed = 50;
constexpr size_t max_cases_of_a_cause = 10;
constexpr size_t max_summary_bytes = 500'000;
constexpr size_t max_block_lines = 30;
constexpr size_t max_line_bytes = 500;

/// More backticks than any run of them in the text.
std::string fence_for(std::string_view text, size_t min_length) {
  std::string fence(min_length, '`');
  while (contains(text, fence)) fence += '`';
  return fence;
}

/// Within code, nothing is a link, an image, a mention or HTML.
std::string code_span(std::string_view text) {
  const std::string shown = printable(text.substr(0, max_line_bytes));
  const std::string fence = fence_for(shown, 1);
  return fmt::format("{0} {1} {0}", fence, shown);
}

std::string code_block(std::span<const std::string_view> lines) {
  std::string shown;
  for (const std::string_view line : lines) shown += printable(line.substr(0, max_line_bytes)) + "\n";
  return shown.empty() ? "" : fmt::format("{0}text\n{1}{0}\n\n", fence_for(shown, 3), shown);
}

std::string list_item(const Target& target, const Case& test) {
  const std::string& location = test.diagnosis().location;
  return fmt::format("- {} {} in {}\n", status_name(test.status), code_span(test.name),
                     code_span(location.empty() ? target.name : location));
}

std::string cause_section(const Cause& cause) {
  const size_t count = cause.members.size();
  std::string text = fmt::format("### {}: {}\n\n", counted(count, "case"), code_span(cause.title()));
  for (const auto& [target, test] : std::span(cause.members).first(std::min(count, max_cases_of_a_cause))) {
    text += list_item(*target, *test);
  }
  if (count > max_cases_of_a_cause) text += fmt::format("- and {} more\n", count - max_cases_of_a_cause);
  const Case& first = *cause.members.front().test;
  const std::string findings = describe(first.diagnosis());
  const auto facts = split(findings, '\n');
  const auto output = split(first.output ? trim(*first.output) : "", '\n');
  return text + "\n<details><summary>The first of them</summary>\n\n" +
         code_block(std::span(facts).first(std::min(facts.size(), max_block_lines))) +
         code_block(std::span(output).last(std::min(output.size(), max_block_lines))) + "</details>\n\n";
}

std::string workflow_text(std::string_view text, bool is_property) {
  std::string escaped = printable(text.substr(0, 2 * max_line_bytes));
  replace_all(escaped, "%", "%25");
  if (is_property) {
    replace_all(escaped, ":", "%3A");
    replace_all(escaped, ",", "%2C");
  }
  return escaped;
}

/// "file=src/a.cpp,line=3,", or nothing for a file outside the repository.
std::string place_in(const std::string& workspace, const std::string& location) {
  const size_t colon = location.rfind(':');
  if (colon == std::string::npos || !parse_integer(location.substr(colon + 1))) return "";
  std::string file = location.substr(0, colon);
  if (file.starts_with("~/")) file.replace(0, 1, environment_value("HOME"));
  file = relative_path(file, workspace);
  if (file.starts_with("../") || contains(location, ".../")) return "";
  return fmt::format("file={},line={},", workflow_text(file, true), *parse_integer(location.substr(colon + 1)));
}

}  // namespace

std::string markdown_summary(const Report& report) {
  const Totals totals = report.totals();
  std::string text =
      fmt::format("## {} passed, {} failed, {} skipped\n\n", totals.passed, totals.failed, totals.skipped);
  if (report.interrupted) text += "**The run was interrupted.** The cases that did not finish count as skipped.\n\n";
  const std::vector<Cause> causes = group_failures(report);
  size_t shown = 0;
  while (shown < std::min(causes.size(), max_listed) && text.size() < max_summary_bytes) {
    text += cause_section(causes[shown++]);
  }
  if (shown < causes.size()) text += fmt::format("And {} more causes.\n\n", causes.size() - shown);
  std::string others;
  size_t listed = 0;
  for (const Target& target : report.targets) {
    if (target.fails_without_a_case() && listed++ < max_listed) {
      others += fmt::format("- {} failed, though none of its cases did\n", code_span(target.name));
    }
    for (const Case& test : target.cases) {
      if (test.status == Status::Flaky && listed++ < max_listed) others += list_item(target, test);
    }
  }
  if (listed > max_listed) others += fmt::format("- and {} more\n", listed - max_listed);
  return others.empty() ? text : text + "### Also\n\n" + others + "\n";
}

std::string github_annotations(const Report& report, const std::string& workspace) {
  // GitHub shows only the first few, so every cause gets one before any gets a second.
  const std::vector<Cause> causes = group_failures(report);
  std::string text;
  size_t written = 0;
  for (size_t round = 0; round < max_listed && written < max_listed; ++round) {
    for (const Cause& cause : causes) {
      if (round >= cause.members.size() || written++ >= max_listed) continue;
      const Case& test = *cause.members[round].test;
      std::string message;
      const std::string findings = describe(test.diagnosis(), false);
      for (const std::string_view line : split(trim(findings), '\n')) {
        message += (message.empty() ? "" : "%0A") + workflow_text(line, false);
      }
      text += fmt::format("::error {}title={}::{}\n", place_in(workspace, test.diagnosis().location),
                          workflow_text(test.name, true), message.empty() ? status_name(test.status) : message);
    }
  }
  return text;
}

}  // namespace assay
