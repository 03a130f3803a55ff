#include "run/selection.h"

#include <algorithm>
#include <set>

#include "import/import.h"
#include "run/shards.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr int remembered_runs = 10;

std::vector<std::string> labels_of(const Program& program, const Test& test) {
  return test.labels.empty() ? program.labels : test.labels;
}

void check_labels(const std::vector<Program>& programs, const RunOptions& options) {
  if (options.labels.empty()) return;
  std::set<std::string> known;
  for (const Program& program : programs) {
    known.insert(program.labels.begin(), program.labels.end());
    for (const Test& test : program.tests) known.insert(test.labels.begin(), test.labels.end());
  }
  for (const std::string& pattern : options.labels) {
    if (CMakeExpressions({pattern}).each_found_in_one_of({known.begin(), known.end()})) continue;
    std::string message = "--label '" + pattern + "' matches no label. ";
    message += known.empty() ? "These tests have none." : "The labels are:";
    for (const std::string& label : known) message.append(" ").append(label);
    throw InputError(message.substr(0, 2000));
  }
}

/// Adds the set-up and clean-up of each fixture that a wanted program requires, as CTest does. With `whole`, a wanted
/// set-up also brings its clean-up, and the other way round.
void add_fixtures(const std::vector<Program>& programs, std::vector<bool>& wanted, bool whole) {
  std::multimap<std::pair<size_t, std::string>, size_t> members;
  std::vector<size_t> waiting;
  for (size_t i = 0; i < programs.size(); ++i) {
    for (const auto* list : {&programs[i].constraints.sets_up, &programs[i].constraints.cleans_up}) {
      for (const std::string& fixture : *list) members.insert({{programs[i].input, fixture}, i});
    }
    if (wanted[i]) waiting.push_back(i);
  }
  while (!waiting.empty()) {
    const Program& program = programs[waiting.back()];
    waiting.pop_back();
    if (!program.tests.empty() && std::ranges::all_of(program.tests, &Test::disabled)) continue;
    const Constraints& constraints = program.constraints;
    for (const auto* list : {&constraints.requires_fixtures, &constraints.sets_up, &constraints.cleans_up}) {
      if (!whole && list != &constraints.requires_fixtures) break;
      for (const std::string& fixture : *list) {
        for (auto [entry, end] = members.equal_range({program.input, fixture}); entry != end;
             entry = members.erase(entry)) {
          if (!wanted[entry->second]) waiting.push_back(entry->second);
          wanted[entry->second] = true;
        }
      }
    }
  }
}

/// A program that could not list its cases may hold any case, so it always stays.
template <typename Predicate>
void keep_cases(std::vector<Program>& programs, bool whole_fixtures, const Predicate& is_chosen) {
  std::vector<bool> wanted;
  for (Program& program : programs) {
    std::vector<Test> kept;
    for (const Test& test : program.tests) {
      if (is_chosen(program, test)) kept.push_back(test);
    }
    const std::optional<Case>& unlisted = program.unlisted;
    wanted.push_back(!kept.empty() ||
                     (unlisted && (is_failure(unlisted->status) || is_chosen(program, Test{.name = unlisted->name}))));
    if (wanted.back()) program.tests = std::move(kept);
  }
  add_fixtures(programs, wanted, whole_fixtures);
  std::vector<Program> selected;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (wanted[i]) selected.push_back(std::move(programs[i]));
  }
  programs = std::move(selected);
}

Sharding read_sharding(const Shard& shard, const std::vector<Program>& programs) {
  if (shard.times_file.empty()) return {shard.count, {}};
  const std::vector<Target> recorded = import_file(shard.times_file, file_name(shard.times_file)).targets;
  std::set<std::string> names;
  for (const Target& target : recorded) names.insert(target.name);
  if (std::ranges::none_of(programs, [&](const Program& program) { return names.contains(program.target); })) {
    throw InputError(shard.times_file + ": it has no times for these tests. Give the --json report of an earlier run.");
  }
  return {shard.count, recorded};
}

}  // namespace

const Sample* PastResults::latest(const std::string& target, const std::string& name) {
  const auto [entry, is_new] = by_target_.try_emplace(target);
  if (is_new && history_ != nullptr) entry->second = history_->samples(target, remembered_runs);
  const auto found = entry->second.find(name);
  return found == entry->second.end() ? nullptr : &found->second.back();
}

bool PastResults::failed(const std::string& target, const std::string& name) {
  const Sample* sample = latest(target, name);
  return sample != nullptr && is_failure(sample->status);
}

bool PastResults::needs_rerun(const std::string& target, const std::string& name) {
  if (!failed(target, target)) return failed(target, name);
  const Sample* own = latest(target, name);
  return own == nullptr || is_failure(own->status) || own->run < latest(target, target)->run;
}

void select_cases(std::vector<Program>& programs, const RunOptions& options, PastResults& past) {
  if (interrupt_signal() == 0) check_labels(programs, options);
  const LabelFilter labels(options);
  keep_cases(programs, false, [&](const Program& program, const Test& test) {
    return labels.admits(labels_of(program, test)) && !matches_any_glob(test.name, options.exclusions) &&
           (options.filters.empty() || matches_any_glob(test.name, options.filters));
  });
  if (interrupt_signal() != 0) return;
  if (programs.empty() && options.labels.empty() && options.excluded_labels.empty()) {
    throw InputError("no case is left after --filter and --exclude. They match whole names, as in 'Suite.*'.");
  }
  if (programs.empty()) throw InputError("no case is left after --label, --exclude-label, --filter and --exclude");
  const Sharding sharding = read_sharding(options.shard, programs);
  keep_cases(programs, true, [&](const Program& program, const Test& test) {
    return sharding.shard_for(program.target, test.name) == options.shard.number &&
           (!options.rerun_failed || past.needs_rerun(program.target, test.name));
  });
}

}  // namespace assay
