#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "import/gtest_marker.h"
#include "import/readers.h"
#include "results/transcript.h"
#include "support/memory.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

using Kind = GtestMarker::Kind;

/// The "Suite.Case" that starts the text, or nothing for "3 tests, listed below" and for prose.
std::string_view leading_case_name(std::string_view text) {
  std::string_view word = take_until(text, ' ');
  while (word.ends_with(',') || word.ends_with('.') || word.ends_with('`')) word.remove_suffix(1);
  return contains(word, ".") ? word : std::string_view();
}

std::string_view parameters_in(std::string_view text) {
  const size_t where = text.find(", where ");
  const size_t equals = text.find(" = ", where);
  if (where == std::string_view::npos || equals == std::string_view::npos) return {};
  text.remove_prefix(equals + 3);
  return text.ends_with(" ms)") ? text.substr(0, text.rfind(" (")) : text;
}

/// Removes a prefix that differs from `model` only in its numbers and their padding: the next time-stamp or gutter.
std::string_view without_prefix_like(std::string_view line, std::string_view model) {
  std::string_view rest = line;
  const auto skip = [](std::string_view& text, auto&& belongs) {
    const size_t before = text.size();
    while (!text.empty() && belongs(text.front())) text.remove_prefix(1);
    return text.size() < before;
  };
  skip(model, is_space);
  skip(rest, is_space);
  while (!model.empty()) {
    if (skip(model, is_digit)) {
      if (!skip(rest, is_digit)) return line;
    } else if (take_prefix(rest, model.substr(0, 1)) || (rest.empty() && is_space(model.front()))) {
      model.remove_prefix(1);
    } else {
      return line;
    }
  }
  return rest;
}

/// Turns the later runs of a case under --gtest_repeat into attempts of the first.
void fold_repeats(Target& target) {
  std::vector<Case> folded;
  std::unordered_map<std::string, size_t> index;
  for (Case& test : target.cases) {
    const auto [entry, is_new] = index.try_emplace(test.name, folded.size());
    if (is_new) {
      folded.push_back(std::move(test));
      continue;
    }
    Case& first = folded[entry->second];
    std::vector<Attempt> attempts = std::move(first.attempts);
    if (attempts.empty()) attempts.push_back(first.as_attempt());
    attempts.push_back(test.as_attempt());
    if (is_failure(test.status) && !is_failure(first.status)) first = std::move(test);
    first.attempts = std::move(attempts);
  }
  target.cases = std::move(folded);
}

class LogReader {
 public:
  explicit LogReader(size_t log_bytes) : log_bytes_(log_bytes) {}

  void read_line(std::string_view line);
  Imported finish(const std::string& name);

 private:
  struct Place {
    size_t target;
    size_t test;
  };

  void read_marker(const GtestMarker& marker);
  void begin_program();
  void close_case(const GtestMarker& marker, std::string_view name, Status verdict);
  void abandon_open_case();
  void fail_suite(std::string_view suite);
  void read_outside_cases(std::string_view line);
  void settle_outside_failure(const GtestMarker& next);
  void add_environment_failure();
  void end_program(int stated_cases);
  void drop_quotations();
  Place add_case(std::string_view name, Status status);
  Case& at(Place place) { return result_.targets[place.target].cases[place.test]; }

  size_t log_bytes_;
  Imported result_;
  std::optional<Place> open_;
  std::string prefix_;  // what stood before the open case's RUN, if it looks like a time-stamp or a gutter
  Transcript transcript_;
  // Cases that another one interrupted. They crashed, unless programs are interleaved and their end is still to come.
  std::unordered_multimap<std::string, Place> unfinished_;
  std::multimap<std::string, Place> skipped_;   // by name, until their suite is seen to have failed
  std::unordered_set<std::string> summarised_;  // names that a summary will repeat
  // Their RUN is cut off or hidden by --gtest_brief, or the text around the log quotes their last line.
  std::vector<Place> without_start_;
  std::unordered_set<size_t> repeated_targets_;
  // A failure that no case holds. GoogleTest gives it no marker, and counts it as "0 FAILED TESTS".
  std::optional<Transcript> outside_failure_;
  bool in_environment_ = false;  // the global one is being set up or torn down
  bool outside_failure_shown_ = false;
  bool zero_failed_tests_ = false;
  bool repeat_announced_ = false;
  bool program_ended_ = false;
  size_t stated_cases_ = 0;
};

void LogReader::read_line(std::string_view line) {
  std::optional<GtestMarker> marker = find_gtest_marker(line);
  if (!marker) {
    if (open_) transcript_.add_line(prefix_.empty() ? line : without_prefix_like(line, prefix_));
    if (!open_) read_outside_cases(line);
    return;
  }
  // A paste may have lost its line breaks.
  while (marker) {
    std::optional<GtestMarker> next = find_gtest_marker(marker->after);
    if (next) marker->after = trim(std::exchange(next->before, {}));
    read_marker(*marker);
    marker = next;
  }
}

void LogReader::read_outside_cases(std::string_view line) {
  if (contains(line, "Repeating all tests (iteration ")) repeat_announced_ = !contains(line, " 1)");
  if (!outside_failure_ && (trim(line).ends_with(": Failure") || contains(line, "): error: "))) {
    outside_failure_.emplace();
  }
  if (outside_failure_) outside_failure_->add_line(line);
}

/// Elsewhere than around the cases, it is a suite's failure or that of a case whose RUN is hidden, and a marker names
/// it.
void LogReader::settle_outside_failure(const GtestMarker& next) {
  if (next.kind != Kind::Failed && (in_environment_ || (next.finished_cases() && unfinished_.empty()))) {
    add_environment_failure();
  }
  outside_failure_.reset();
}

void LogReader::add_environment_failure() {
  Case& test = at(add_case("(global environment)", Status::Failed));
  outside_failure_.value_or(Transcript()).move_into(test, "failed outside any case");
  outside_failure_shown_ = true;
}

void LogReader::read_marker(const GtestMarker& marker) {
  if (outside_failure_) settle_outside_failure(marker);
  in_environment_ = marker.kind == Kind::Rule && marker.after.starts_with("Global test environment");
  if (marker.kind == Kind::Failed && marker.after.starts_with("0 tests")) zero_failed_tests_ = true;
  if (open_) {
    const std::string_view output = without_prefix_like(marker.before, prefix_);
    if (!output.empty()) transcript_.add_line(output);
  }
  if (marker.kind == Kind::Banner) {
    if (marker.announced_cases()) begin_program();
    if (const auto count = marker.finished_cases()) end_program(*count);
    return;
  }
  if (const auto suite = marker.failed_suite()) {
    fail_suite(*suite);
    return;
  }
  const std::string_view name = leading_case_name(marker.after);
  if (name.empty()) return;
  if (marker.kind == Kind::Run) {
    if (program_ended_) begin_program();
    abandon_open_case();
    open_ = add_case(name, Status::Crashed);
    prefix_ = std::ranges::any_of(marker.before, is_digit) ? marker.before : "";
    if (const size_t dash = prefix_.find('-', 4); dash != std::string::npos) {  // the one after the year
      at(*open_).started = parse_instant(marker.before.substr(dash - 4));
    }
  } else if (marker.kind == Kind::Disabled) {
    add_case(name, Status::Suppressed);
  } else if (const auto verdict = marker.verdict()) {
    close_case(marker, name, *verdict);
  }
}

void LogReader::begin_program() {
  abandon_open_case();
  if (std::exchange(zero_failed_tests_, false) && !outside_failure_shown_) add_environment_failure();
  outside_failure_shown_ = false;
  program_ended_ = false;
  if (std::exchange(repeat_announced_, false) && !result_.targets.empty()) {
    repeated_targets_.insert(result_.targets.size() - 1);
  } else if (result_.targets.empty() || !result_.targets.back().cases.empty()) {
    result_.targets.emplace_back();
  }
}

void LogReader::end_program(int stated_cases) {
  if (result_.targets.empty()) result_.targets.emplace_back();
  abandon_open_case();
  program_ended_ = true;
  stated_cases_ += std::max(stated_cases, 0);
}

void LogReader::close_case(const GtestMarker& marker, std::string_view name, Status verdict) {
  const bool repeats_name = verdict != Status::Passed && !summarised_.emplace(name).second;
  Place place{};
  if (open_ && at(*open_).name == name) {
    place = *std::exchange(open_, std::nullopt);
    at(place).status = verdict;
    transcript_.move_into(at(place));
  } else if (const auto waiting = unfinished_.find(std::string(name)); waiting != unfinished_.end()) {
    place = waiting->second;
    unfinished_.erase(waiting);
    at(place).status = verdict;
    at(place).edit_diagnosis() = {};
  } else if (repeats_name && !marker.seconds()) {
    return;
  } else {
    place = add_case(name, verdict);
    without_start_.push_back(place);
  }
  if (verdict == Status::Skipped) skipped_.emplace(name, place);
  at(place).seconds = marker.seconds();
  if (verdict != Status::Passed) at(place).parameters = parameters_in(marker.after);
}

void LogReader::abandon_open_case() {
  if (!open_) return;
  const Place place = *std::exchange(open_, std::nullopt);
  Case& test = at(place);
  transcript_.move_into(test, "the log ends or moves on before the case finished");
  if (contains(*test.output, "***Timeout") || contains(*test.output, "Test timed out")) test.status = Status::TimedOut;
  unfinished_.emplace(test.name, place);
}

void LogReader::fail_suite(std::string_view suite) {
  if (result_.targets.empty()) result_.targets.emplace_back();
  outside_failure_shown_ = true;
  const std::string prefix = std::string(suite) + ".";
  const auto blame = [](Case& test) {
    test.status = Status::Failed;
    test.edit_diagnosis().message = "SetUpTestSuite or TearDownTestSuite failed";
  };
  bool shown = false;
  // A failed set-up shows its cases as skipped; a failed tear-down shows nothing.
  for (auto next = skipped_.lower_bound(prefix); next != skipped_.end() && next->first.starts_with(prefix);
       next = skipped_.erase(next)) {
    if (next->second.target + 1 != result_.targets.size()) continue;
    blame(at(next->second));
    shown = true;
  }
  if (!shown) blame(at(add_case(prefix + "(set-up or tear-down)", Status::Failed)));
}

LogReader::Place LogReader::add_case(std::string_view name, Status status) {
  if (result_.targets.empty()) result_.targets.emplace_back();
  std::vector<Case>& cases = result_.targets.back().cases;
  // A huge program gets capacity for all that the log could hold, at once: growing step by step would touch twice the
  // memory, and capacity that is never touched costs nothing.
  constexpr size_t huge_program = 1 << 14;
  constexpr size_t min_case_bytes = 64;
  if (cases.size() == huge_program && result_.targets.size() == 1) reserve_large(cases, log_bytes_ / min_case_bytes);
  Case& test = cases.emplace_back();
  test.name = name;
  test.status = status;
  return {result_.targets.size() - 1, cases.size() - 1};
}

/// An end without a start is a quotation if the log also shows the whole case, with that verdict.
void LogReader::drop_quotations() {
  if (without_start_.empty()) return;
  const auto key_of = [](const Case& test) { return test.name + " " + std::string(status_name(test.status)); };
  std::unordered_map<std::string, int> whole;
  for (const Place place : without_start_) --whole[key_of(at(place))];
  for (const Target& target : result_.targets) {
    for (const Case& test : target.cases) ++whole[key_of(test)];
  }
  for (const Place place : without_start_) {
    if (whole[key_of(at(place))] > 0) at(place).name.clear();
  }
  for (Target& target : result_.targets)
    std::erase_if(target.cases, [](const Case& test) { return test.name.empty(); });
}

Imported LogReader::finish(const std::string& name) {
  abandon_open_case();
  if ((outside_failure_ && in_environment_) || (zero_failed_tests_ && !outside_failure_shown_))
    add_environment_failure();
  drop_quotations();
  for (const size_t index : repeated_targets_) fold_repeats(result_.targets[index]);
  if (result_.targets.size() > 1 && result_.targets.front().cases.empty())
    result_.targets.erase(result_.targets.begin());
  size_t named_cases = 0;
  for (size_t i = 0; i < result_.targets.size(); ++i) {
    Target& target = result_.targets[i];
    for (const Case& test : target.cases) named_cases += std::max<size_t>(test.attempts.size(), 1);
    target.name = result_.targets.size() == 1 ? name : name + " #" + std::to_string(i + 1);
  }
  if (stated_cases_ > named_cases) {
    result_.warnings.push_back("its totals speak of " + counted(stated_cases_, "case") + ", but it names " +
                               std::to_string(named_cases) + "; only those are counted");
  }
  return std::move(result_);
}

}  // namespace

Imported read_gtest_log(std::string_view text, const std::string& name) {
  LogReader reader(text.size());
  std::string scratch;
  while (!text.empty()) reader.read_line(clean_line(take_until(text, '\n'), scratch));
  return reader.finish(name);
}

}  // namespace assay
