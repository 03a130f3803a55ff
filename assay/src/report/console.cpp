#include "report/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "results/causes.h"
#include "support/text.h"
#include "usage/colour.h"

namespace assay {
namespace {

constexpr size_t causes_in_full = 10;
constexpr size_t most_causes = 50;
constexpr size_t names_per_cause = 5;
constexpr size_t output_lines = 20;
constexpr size_t backtrace_lines = 10;

void print_lines(std::FILE* out, std::span<const std::string_view> lines) {
  for (const std::string_view line : lines) fmt::print(out, "    | {}\n", line.substr(0, 300));
}

void print_details(std::FILE* out, const Case& test) {
  const Diagnosis& diagnosis = test.diagnosis();
  if (!diagnosis.kernel.empty()) {
    fmt::print(out, "  {}\n  {}: {} {}\n", diagnosis.message, diagnosis.kernel_state, diagnosis.kernel,
               diagnosis.kernel_detail);
  }
  const auto output = split(test.output ? trim(*test.output) : "", '\n');
  if (!output.empty()) fmt::print(out, "  {}output of {}:\n", output.size() > output_lines ? "last " : "", test.name);
  print_lines(out, std::span(output).last(std::min(output.size(), output_lines)));
  const auto frames = split(diagnosis.backtrace, '\n');
  if (!frames.empty()) fmt::print(out, "  backtrace:\n");
  print_lines(out, std::span(frames).first(std::min(frames.size(), backtrace_lines)));
  if (!diagnosis.reproduce.empty()) fmt::print(out, "  reproduce: {}\n", diagnosis.reproduce);
}

void print_cause(std::FILE* out, const Cause& cause, bool in_full) {
  const size_t count = cause.members.size();
  const Diagnosis& first = cause.members.front().test->diagnosis();
  const bool same_words = first.kernel.empty() && !first.message.empty() &&
                          std::ranges::all_of(cause.members, [&](const Cause::Member& member) {
                            return member.test->diagnosis().message == first.message;
                          });
  fmt::print(out, "{}: {}\n", counted(count, "case"), same_words ? first.message : cause.description);
  for (const auto& [target, test] : std::span(cause.members).first(std::min(count, names_per_cause))) {
    const std::string status = usage::painted(fmt::format("{:<9}", status_name(test->status)), usage::Colour::Red, out);
    fmt::print(out, "  {} {}  ({})\n", status, test->name, target->name);
  }
  if (count > names_per_cause) fmt::print(out, "  and {} more\n", count - names_per_cause);
  if (in_full) print_details(out, *cause.members.front().test);
  fmt::print(out, "\n");
}

}  // namespace

void print_summary(const Report& report, std::FILE* out) {
  const std::vector<Cause> causes = group_failures(report);
  for (size_t i = 0; i < std::min(causes.size(), most_causes); ++i) print_cause(out, causes[i], i < causes_in_full);
  if (causes.size() > most_causes)
    fmt::print(out, "and {} more causes; --html shows all\n", causes.size() - most_causes);
  for (const Target& target : report.targets) {
    for (const Case& test : target.cases) {
      if (test.status == Status::Flaky) fmt::print(out, "flaky: {}  ({})\n", test.name, target.name);
    }
  }
  const Totals totals = report.totals();
  const std::string counts =
      fmt::format("{} passed, {} failed, {} skipped", totals.passed, totals.failed, totals.skipped);
  fmt::print(out, "{}\n", usage::painted(counts, totals.failed > 0 ? usage::Colour::Red : usage::Colour::Green, out));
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
  // fputs, because fmt::print throws when the reader has gone, and the reports are still to be written.
  std::string text;
  if (is_failure(test.status)) {
    ++failed_;
    text = fmt::format("[{}/{}] {} {}  ({})\n", finished_, total_, status_name(test.status), test.name, target);
  }
  if (terminal_) text += fmt::format("[{}/{}] {} failed", finished_, total_, failed_);
  std::fputs(text.c_str(), stderr);
}

}  // namespace assay
