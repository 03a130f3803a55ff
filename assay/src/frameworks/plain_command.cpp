#include "frameworks/plain_command.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "support/paths.h"
#include "support/regex.h"
#include "support/text.h"

namespace assay {
namespace {

struct CompiledRules {
  VerdictRules stated;
  CMakeExpressions pass{stated.pass_expressions};
  CMakeExpressions fail{stated.fail_expressions};
  CMakeExpressions skip{stated.skip_expressions};
  CMakeExpressions timeout{stated.timeout_expressions};

  bool reads_output() const { return !pass.empty() || !fail.empty() || !skip.empty() || !timeout.empty(); }
};

class PlainObserver : public Observer {
 public:
  PlainObserver(Command command, const CompiledRules& rules) : command_(std::move(command)), rules_(rules) {
    seen_.problem = rules.stated.invalid;
    for (const std::string& file : rules.stated.required_files) {
      if (file_exists(file.starts_with('/') ? file : command_.directory + "/" + file)) continue;
      seen_.problem = "its required file " + file + " is missing";
    }
  }

  Command command() const override { return seen_.problem.empty() ? command_ : Command{}; }
  size_t cases_begun() override { return 1; }

  void adjust(Watch& watch) override {
    watch.verbatim_output = rules_.reads_output();
    if (rules_.timeout.empty()) return;
    watch.new_timeout = [this]() -> std::optional<double> {
      if (timeout_changed_ || !std::exchange(has_new_output_, false)) return std::nullopt;
      timeout_changed_ = rules_.timeout.any_found_in(unsearched_);
      // To CTest, 0 is no time at all here.
      return timeout_changed_ ? std::optional(std::max(rules_.stated.timeout_after_match, 1e-9)) : std::nullopt;
    };
  }

  bool read_line(std::string_view line) override {
    constexpr size_t window = size_t{16} << 20U;  // expressions see all the output, this much at a time
    std::string scratch;
    seen_.transcript.add_line(clean_line(line, scratch));
    if (!rules_.reads_output()) return true;
    if (unsearched_.size() > window) search();
    // CTest drops carriage returns at a line's end, and takes NUL for a line break.
    while (line.ends_with('\r')) line.remove_suffix(1);
    std::ranges::replace_copy(line, std::back_inserter(unsearched_), '\0', '\n');
    unsearched_ += '\n';
    has_new_output_ = true;
    return true;
  }

  Observation finish(const Exit& exit) override {
    search();
    // No property excuses a signal or a time-out.
    if (exit.kind == Exit::Kind::Exited && seen_.problem.empty()) {
      seen_.exit_code_is_explained = true;
      const bool skipped = found_skip_ || exit.code == rules_.stated.skip_code;
      if (!skipped) seen_.problem = objection(exit);
      seen_.runs.push_back({.verdict = skipped ? Status::Skipped : Status::Passed});
    } else if (exit.kind != Exit::Kind::NotStarted) {
      seen_.runs.emplace_back();
    }
    return std::move(seen_);
  }

 private:
  void search() {
    found_pass_ |= rules_.pass.any_found_in(unsearched_);
    found_fail_ |= rules_.fail.any_found_in(unsearched_);
    found_skip_ |= rules_.skip.any_found_in(unsearched_);
    unsearched_.clear();
  }

  std::string objection(const Exit& exit) const {
    std::string reason;
    if (rules_.pass.empty() && exit.code != 0) reason = exit.describe();
    if (!rules_.pass.empty() && !found_pass_) reason = "its output does not match PASS_REGULAR_EXPRESSION";
    if (found_fail_) reason = "its output matches FAIL_REGULAR_EXPRESSION";
    if (!rules_.stated.will_fail) return reason;
    return reason.empty() ? "succeeded although WILL_FAIL is set" : "";
  }

  Command command_;
  const CompiledRules& rules_;
  Observation seen_;
  std::string unsearched_;
  bool has_new_output_ = false;
  bool timeout_changed_ = false;
  bool found_pass_ = false;
  bool found_fail_ = false;
  bool found_skip_ = false;
};

class PlainCommand : public NativeFramework {
 public:
  PlainCommand(const VerdictRules& rules, FindCommand find_command)
      : rules_{rules}, find_command_(std::move(find_command)) {}

  Listing list(const Command& /*program*/, const ScratchFolder& /*scratch*/, double /*timeout*/) const override {
    return {.succeeded = true};
  }

  std::vector<Test> read_list(const std::string& /*path*/, std::string_view /*printed*/) const override { return {}; }

  Command command_for(const Command& program, const std::vector<const Test*>& /*tests*/) const override {
    return find_command_ ? program.with(find_command_()) : program;
  }

  std::unique_ptr<Observer> observe(const Command& program, std::vector<const Test*> tests,
                                    const ScratchFolder& /*scratch*/) const override {
    return std::make_unique<PlainObserver>(command_for(program, tests), rules_);
  }

 private:
  CompiledRules rules_;
  FindCommand find_command_;
};

}  // namespace

NativePointer plain_command_framework(const VerdictRules& rules, FindCommand find_command) {
  return std::make_shared<PlainCommand>(rules, std::move(find_command));
}

}  // namespace assay
