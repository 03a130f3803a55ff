#include "report/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "results/causes.h"
#include "support/encoding.h"
#include "support/text.h"
#include "usage/colour.h"

namespace assay {
namespace {

constexpr size_t causes_in_full = 10;
constexpr size_t max_causes = 50;
constexpr size_t names_per_cause = 5;
constexpr size_t output_lines = 20;
constexpr size_t backtrace_lines = 10;

/// A pytest case's name starts with its target.
std::string label_of(const std::string& target, const Case& test) {
  return test.name.starts_with(target + "::") ? test.name : fmt::format("{}  ({})", test.name, target);
}

void print_lines(std::FILE* out, std::span<const std::string_view> lines) {
  for (const std::string_view line : lines) print_line(out, fmt::format("    | {}", line.substr(0, 300)));
}

void print_stack(std::FILE* out, const char* heading, const std::string& stack) {
  const auto frames = split(stack, '\n');
  if (!frames.empty()) print_line(out, heading);
  print_lines(out, std::span(frames).first(std::min(frames.size(), backtrace_lines)));
}

void print_details(std::FILE* out, const Case& test, const std::string& title) {
  const auto output = split(test.output ? trim(*test.output) : "", '\n');
  if (!output.empty()) {
    print_line(out, fmt::format("  {}output of {}:", output.size() > output_lines ? "last " : "", test.name));
  }
  print_lines(out, std::span(output).last(std::min(output.size(), output_lines)));
  print_stack(out, "  Python stack:", test.diagnosis().python_stack);
  print_stack(out, "  backtrace:", test.diagnosis().backtrace);
  const std::string findings = describe(test.diagnosis(), false);
  for (const std::string_view line : split(findings, '\n')) {
    // A CI system would take a line that starts with "::" for a command.
    if (!line.empty() && line != title)
      print_line(out, fmt::format("  {}{}", trim(line).starts_with("::") ? "| " : "", line));
  }
}

void print_cause(std::FILE* out, const Cause& cause, bool in_full) {
  const size_t count = cause.members.size();
  print_line(out, fmt::format("{}: {}", counted(count, "case"), cause.title()));
  for (const auto& [target, test] : std::span(cause.members).first(std::min(count, names_per_cause))) {
    const std::string status = usage::painted(fmt::format("{:<9}", status_name(test->status)), usage::Colour::Red, out);
    std::fputs(("  " + status + " ").c_str(), out);
    print_line(out, label_of(target->name, *test));
  }
  if (count > names_per_cause) print_line(out, fmt::format("  and {} more", count - names_per_cause));
  if (in_full) print_details(out, *cause.members.front().test, cause.title());
  print_line(out, "");
}

}  // namespace

// fputs, because fmt::print throws when the reader has gone, and the reports are still to be written.
void print_line(std::FILE* out, std::string_view text) { std::fputs((printable(text) + "\n").c_str(), out); }

void print_summary(const Report& report, std::FILE* out) {
  const std::vector<Cause> causes = group_failures(report);
  for (size_t i = 0; i < std::min(causes.size(), max_causes); ++i) print_cause(out, causes[i], i < causes_in_full);
  if (causes.size() > max_causes)
    print_line(out, fmt::format("and {} more causes; --html shows all", causes.size() - max_causes));
  for (const Target& target : report.targets) {
    for (const Case& test : target.cases) {
      if (test.status == Status::Flaky) print_line(out, "flaky: " + label_of(target.name, test));
    }
    if (target.fails_without_a_case()) print_line(out, "failed, though none of its cases did: " + target.name);
  }
  const Totals totals = report.totals();
  const std::string counts =
      fmt::format("{} passed, {} failed, {} skipped", totals.passed, totals.failed, totals.skipped);
  const usage::Colour colour = totals.failed > 0 ? usage::Colour::Red : usage::Colour::Green;
  std::fputs((usage::painted(counts, colour, out) + "\n").c_str(), out);
}

ProgressPrinter::ProgressPrinter(size_t total) : total_(total), terminal_(usage::is_terminal(stderr)) {}

ProgressPrinter::~ProgressPrinter() { erase_count(); }

void ProgressPrinter::erase_count() const {
  const size_t longest = fmt::formatted_size("[{0}/{0}] {0} failed", total_);
  if (terminal_) std::fputs(fmt::format("\r{:{}}\r", "", longest).c_str(), stderr);
}

void ProgressPrinter::case_finished(const std::string& target, const Case& test) {
  ++finished_;
  erase_count();
  if (is_failure(test.status)) {
    ++failed_;
    print_line(stderr,
               fmt::format("[{}/{}] {} {}", finished_, total_, status_name(test.status), label_of(target, test)));
  }
  if (terminal_) std::fputs(fmt::format("[{}/{}] {} failed", finished_, total_, failed_).c_str(), stderr);
}

}  // namespace assay
