#include "run/plan.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr int remembered_runs = 10;
constexpr size_t most_filter_bytes = 60'000;  // Linux allows 128 KiB in one argument, and escapes may double a name

/// The latest pass or failure of each case.
class Memory {
 public:
  explicit Memory(History* history) : history_(history) {}

  const Sample* latest(const std::string& target, const std::string& name) {
    const auto [entry, is_new] = by_target_.try_emplace(target);
    if (is_new && history_ != nullptr) entry->second = history_->samples(target, remembered_runs);
    const auto found = entry->second.find(name);
    return found == entry->second.end() ? nullptr : &found->second.back();
  }

  bool failed(const std::string& target, const std::string& name) {
    const Sample* sample = latest(target, name);
    return sample != nullptr && is_failure(sample->status);
  }

  /// Whether the test is to run under --rerun-failed: it failed, or its program could not be listed since it last ran.
  bool is_due(const Program& program, const Test& test) {
    if (!failed(program.target, program.target)) return failed(program.target, test.name);
    const Sample* own = latest(program.target, test.name);
    return own == nullptr || is_failure(own->status) || own->run < latest(program.target, program.target)->run;
  }

 private:
  History* history_;
  std::map<std::string, Samples> by_target_;
};

using ScopedName = std::pair<size_t, std::string>;

/// Brings back the set-up and clean-up of every fixture that a wanted program touches.
void want_fixtures(const std::vector<Program>& programs, std::vector<bool>& wanted) {
  std::set<ScopedName> fixtures;
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 0; i < programs.size(); ++i) {
      const Constraints& constraints = programs[i].constraints;
      for (const auto* list : {&constraints.sets_up, &constraints.cleans_up, &constraints.requires_fixtures}) {
        for (const std::string& fixture : *list) {
          if (wanted[i]) {
            changed |= fixtures.emplace(programs[i].input, fixture).second;
          } else if (list != &constraints.requires_fixtures && fixtures.contains({programs[i].input, fixture})) {
            wanted[i] = changed = true;
          }
        }
      }
    }
  }
}

void select(std::vector<Program>& programs, const RunOptions& options, Memory& memory) {
  bool any_matched = false;
  std::vector<bool> wanted;
  for (Program& program : programs) {
    std::vector<Test> kept;
    for (const Test& test : program.tests) {
      if (!options.filters.empty() && !matches_any_glob(test.name, options.filters)) continue;
      if (matches_any_glob(test.name, options.exclusions)) continue;
      any_matched = true;
      if (shard_of(test.name, options.shard.count) != options.shard.number) continue;
      if (!options.rerun_failed || memory.is_due(program, test)) kept.push_back(test);
    }
    any_matched |= program.listing_failure.has_value();
    wanted.push_back(!kept.empty() || program.listing_failure);
    if (!kept.empty() || program.listing_failure) program.tests = std::move(kept);
  }
  if (!any_matched && interrupt_signal() == 0) {
    throw InputError("no case is left after --filter and --exclude. They match whole names, as in 'Suite.*'.");
  }
  want_fixtures(programs, wanted);
  std::vector<Program> selected;
  for (size_t i = 0; i < programs.size(); ++i) {
    if (wanted[i]) selected.push_back(std::move(programs[i]));
  }
  programs = std::move(selected);
}

std::vector<Prerequisites> find_prerequisites(const std::vector<Program>& programs) {
  std::multimap<ScopedName, size_t> named;
  std::multimap<ScopedName, size_t> setters;
  std::multimap<ScopedName, size_t> users;
  for (size_t i = 0; i < programs.size(); ++i) {
    const Program& program = programs[i];
    for (const std::string& name : program.names) named.insert({{program.input, name}, i});
    for (const std::string& name : program.constraints.sets_up) setters.insert({{program.input, name}, i});
    for (const std::string& name : program.constraints.requires_fixtures) users.insert({{program.input, name}, i});
  }
  std::vector<Prerequisites> result(programs.size());
  for (size_t i = 0; i < programs.size(); ++i) {
    const auto add = [&](std::vector<size_t>& into, const auto& index, const std::vector<std::string>& names) {
      for (const std::string& name : names) {
        for (auto [entry, end] = index.equal_range({programs[i].input, name}); entry != end; ++entry) {
          if (entry->second != i) into.push_back(entry->second);
        }
      }
    };
    const Constraints& constraints = programs[i].constraints;
    add(result[i].must_pass, setters, constraints.requires_fixtures);
    result[i].after = result[i].must_pass;
    add(result[i].after, named, constraints.depends);
    add(result[i].after, setters, constraints.cleans_up);
    add(result[i].after, users, constraints.cleans_up);
  }
  return result;
}

void reject_circles(const Plan& plan) {
  std::vector<bool> can_run(plan.programs.size());
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 0; i < can_run.size(); ++i) {
      if (can_run[i] || !std::ranges::all_of(plan.prerequisites[i].after, [&](size_t j) { return can_run[j]; }))
        continue;
      can_run[i] = changed = true;
    }
  }
  for (size_t i = 0; i < can_run.size(); ++i) {
    if (can_run[i]) continue;
    throw InputError("test " + plan.programs[i].names.front() + " waits on a circle of DEPENDS or fixtures. Break it.");
  }
}

std::vector<Job> make_jobs(const std::vector<Program>& programs, const RunOptions& options, Memory& memory) {
  struct Ranked {
    Job job;
    bool failed = false;
    double seconds = 0;
    size_t bytes = 0;
  };
  std::vector<Ranked> ranked;
  const size_t gpu_slots = options.gpus.size() * options.cases_per_gpu;
  for (size_t p = 0; p < programs.size(); ++p) {
    const Program& program = programs[p];
    std::optional<size_t> open_batch[2];  // by need of a GPU
    for (size_t t = 0; t < program.tests.size(); ++t) {
      const Test& test = program.tests[t];
      if (test.disabled) continue;
      const bool gpu =
          gpu_slots > 0 && (options.gpu_filters.empty() || matches_any_glob(test.name, options.gpu_filters));
      const bool failed = memory.failed(program.target, test.name);
      const bool shares = options.batch && !test.runs_alone && !failed;
      const size_t lanes = std::min<size_t>(options.jobs, gpu ? gpu_slots : options.jobs);
      std::optional<size_t>& batch = open_batch[gpu ? 1 : 0];
      const bool joins = shares && batch && ranked[*batch].job.tests.size() * lanes < program.tests.size() &&
                         ranked[*batch].bytes < most_filter_bytes;
      if (!joins) ranked.push_back({.job = {.program = p, .needs_gpu = gpu}, .failed = failed});
      if (!joins && shares) batch = ranked.size() - 1;
      Ranked& into = joins ? ranked[*batch] : ranked.back();
      const Sample* latest = memory.latest(program.target, test.name);
      into.job.tests.push_back(t);
      into.bytes += test.selector.size() + 1;
      into.seconds += latest != nullptr ? latest->seconds.value_or(0) : std::numeric_limits<double>::infinity();
    }
  }
  std::ranges::stable_sort(ranked, std::greater{}, [](const Ranked& r) { return std::pair(r.failed, r.seconds); });
  std::vector<Job> jobs;
  jobs.reserve(ranked.size());
  for (Ranked& each : ranked) jobs.push_back(std::move(each.job));
  return jobs;
}

}  // namespace

size_t Plan::case_count() const {
  size_t count = 0;
  for (const Program& program : programs) count += program.tests.size() + (program.listing_failure ? 1 : 0);
  return count;
}

int shard_of(std::string_view name, int shard_count) {
  // 64-bit FNV-1a. Its low bits follow the last character too closely, so the halves are folded.
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return static_cast<int>((hash ^ hash >> 32U) % shard_count) + 1;
}

Plan make_plan(std::vector<Program> programs, const RunOptions& options, History* history) {
  Memory memory(history);
  select(programs, options, memory);
  Plan plan{.programs = std::move(programs)};
  plan.prerequisites = find_prerequisites(plan.programs);
  reject_circles(plan);
  plan.jobs = make_jobs(plan.programs, options, memory);
  return plan;
}

}  // namespace assay
