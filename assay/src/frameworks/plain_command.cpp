#include "frameworks/plain_command.h"

#include <algorithm>
#include <list>

#include "support/regex.h"

namespace assay {
namespace {

/// In CMake's expressions braces are ordinary, and a backslash makes any character ordinary.
std::string to_posix(std::string_view pattern) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '[') {
      const size_t end = std::min(pattern.find(']', i + (pattern.substr(i + 1, 1) == "^" ? 3 : 2)), pattern.size() - 1);
      result += pattern.substr(i, end - i + 1);
      i = end;
      continue;
    }
    const bool escaped = pattern[i] == '\\' && i + 1 < pattern.size();
    const char c = pattern[escaped ? ++i : i];
    if (c == '{' || c == '}' || (escaped && std::string_view("^$.[]()|*+?\\").find(c) != std::string_view::npos)) {
      result += '\\';
    }
    result += c;
  }
  return result;
}

class Expressions {
 public:
  explicit Expressions(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) compiled_.emplace_back(to_posix(pattern));
  }

  bool empty() const { return compiled_.empty(); }

  bool found_in(std::string_view text) const {
    return std::ranges::any_of(compiled_, [&](const Regex& regex) { return regex.found_in(text); });
  }

 private:
  std::list<Regex> compiled_;
};

struct CompiledRules {
  VerdictRules stated;
  Expressions pass{stated.pass_expressions};
  Expressions fail{stated.fail_expressions};
  Expressions skip{stated.skip_expressions};
};

class PlainObserver : public Observer {
 public:
  PlainObserver(Command command, const CompiledRules& rules) : command_(std::move(command)), rules_(rules) {
    for (const std::string& file : rules.stated.required_files) {
      if (file_exists(file.starts_with('/') ? file : command_.directory + "/" + file)) continue;
      seen_.problem = "its required file " + file + " is missing";
    }
  }

  Command command() const override { return seen_.problem.empty() ? command_ : Command{}; }
  size_t cases_begun() override { return 1; }

  bool read_line(std::string_view line) override {
    constexpr size_t window = size_t{16} << 20U;  // expressions see all the output, this much at a time
    seen_.transcript.add_line(line);
    if (rules_.pass.empty() && rules_.fail.empty() && rules_.skip.empty()) return true;
    unsearched_.append(line) += '\n';
    if (unsearched_.size() > window) search();
    return true;
  }

  Observation finish(const Exit& exit) override {
    search();
    // No property excuses a signal or a time-out.
    if (exit.kind == Exit::Kind::Exited && seen_.problem.empty()) {
      seen_.exit_code_is_explained = true;
      const bool skipped = found_skip_ || exit.code == rules_.stated.skip_code;
      if (!skipped) seen_.problem = objection(exit);
      seen_.sightings.push_back({.verdict = skipped ? Status::Skipped : Status::Passed});
    } else if (exit.kind != Exit::Kind::NotStarted) {
      seen_.sightings.emplace_back();
    }
    return std::move(seen_);
  }

 private:
  void search() {
    found_pass_ |= rules_.pass.found_in(unsearched_);
    found_fail_ |= rules_.fail.found_in(unsearched_);
    found_skip_ |= rules_.skip.found_in(unsearched_);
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
  bool found_pass_ = false;
  bool found_fail_ = false;
  bool found_skip_ = false;
};

class PlainCommand : public Framework {
 public:
  explicit PlainCommand(const VerdictRules& rules) : rules_{rules} {}

  Listing list(const Command& /*program*/, const ScratchFolder& /*scratch*/, double /*timeout*/) const override {
    return {.succeeded = true};
  }

  std::vector<Test> read_list(const std::string& /*path*/, std::string_view /*printed*/) const override { return {}; }

  Command command_for(const Command& program, const Test& /*test*/) const override { return program; }

  std::unique_ptr<Observer> observe(const Command& program, std::vector<const Test*> /*tests*/,
                                    const ScratchFolder& /*scratch*/) const override {
    return std::make_unique<PlainObserver>(program, rules_);
  }

 private:
  CompiledRules rules_;
};

}  // namespace

FrameworkPointer plain_command_framework(const VerdictRules& rules) { return std::make_shared<PlainCommand>(rules); }

}  // namespace assay
