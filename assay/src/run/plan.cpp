#include "run/plan.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "run/selection.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr size_t max_filter_bytes = 60'000;  // Linux allows 128 KiB in one argument, and escapes may double a name

using ScopedName = std::pair<size_t, std::string>;

std::vector<Prerequisites> find_prerequisites(const std::vector<Program>& programs) {
  std::multimap<ScopedName, size_t> named;
  std::multimap<ScopedName, size_t> set_ups;
  std::multimap<ScopedName, size_t> users;
  for (size_t i = 0; i < programs.size(); ++i) {
    const Program& program = programs[i];
    for (const std::string& name : program.names) named.insert({{program.input, name}, i});
    for (const std::string& name : program.constraints.sets_up) set_ups.insert({{program.input, name}, i});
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
    add(result[i].must_pass, set_ups, constraints.requires_fixtures);
    result[i].after = result[i].must_pass;
    add(result[i].after, named, constraints.depends);
    add(result[i].after, set_ups, constraints.cleans_up);
    add(result[i].after, users, constraints.cleans_up);
    for (const size_t earlier : result[i].after) result[earlier].has_dependents = true;
  }
  return result;
}

/// Kahn's algorithm: what is left when every program that can run has run waits on a cycle.
void reject_cycles(const Plan& plan) {
  std::vector<std::vector<size_t>> dependents(plan.programs.size());
  std::vector<size_t> waits_for(plan.programs.size());
  std::vector<size_t> ready;
  for (size_t i = 0; i < waits_for.size(); ++i) {
    waits_for[i] = plan.prerequisites[i].after.size();
    for (const size_t earlier : plan.prerequisites[i].after) dependents[earlier].push_back(i);
    if (waits_for[i] == 0) ready.push_back(i);
  }
  for (size_t next = 0; next < ready.size(); ++next) {
    for (const size_t later : dependents[ready[next]]) {
      if (--waits_for[later] == 0) ready.push_back(later);
    }
  }
  for (size_t i = 0; i < waits_for.size(); ++i) {
    if (waits_for[i] == 0) continue;
    throw InputError("test " + plan.programs[i].names.front() + " waits on a cycle of DEPENDS or fixtures. Break it.");
  }
}

/// CTest's conditions for a test that generates the resource spec file.
void check_generated_resources(const Program& generator, const Plan& plan) {
  const Constraints& own = generator.constraints;
  const std::string subject = "test " + generator.names.front() + " has GENERATED_RESOURCE_SPEC_FILE, so ";
  if (plan.resources) throw InputError(subject + "no other resource spec file may be given");
  if (own.sets_up.size() != 1 || !own.generated_resource_file.starts_with('/')) {
    throw InputError(subject + "it must set up exactly one fixture, and the path must be absolute");
  }
  for (const Program& other : plan.programs) {
    if (&other != &generator && !other.constraints.generated_resource_file.empty()) {
      throw InputError(subject + other.names.front() + " may not have it too");
    }
    if (!other.constraints.resource_groups.empty() &&
        std::ranges::count(other.constraints.requires_fixtures, own.sets_up[0]) == 0) {
      throw InputError(subject + other.names.front() + " must require the fixture " + own.sets_up[0]);
    }
  }
}

void check_resources(const Plan& plan) {
  for (const Program& program : plan.programs) {
    if (!program.constraints.generated_resource_file.empty()) check_generated_resources(program, plan);
    if (!plan.resources || std::ranges::all_of(program.tests, &Test::disabled)) continue;
    const std::string shortage = plan.resources->shortage(program.constraints.resource_groups);
    if (shortage.empty()) continue;
    throw InputError("test " + program.names.front() + " " + shortage + ". Add to the file, or leave the test out.");
  }
}

struct RankedJob {
  Job job;
  bool failed = false;
  double cost = 0;
  size_t new_cases = 0;
  double seconds = 0;
  size_t filter_bytes = 0;
};

void add_jobs(size_t index, const Program& program, const RunOptions& options, PastResults& past,
              std::vector<RankedJob>& jobs) {
  const size_t gpu_slots = options.gpus.size() * options.cases_per_gpu;
  std::optional<size_t> open_batch[2];  // by need of a GPU
  for (size_t t = 0; t < program.tests.size(); ++t) {
    const Test& test = program.tests[t];
    const bool together = program.framework->keeps_cases_together();
    const bool gpu = gpu_slots > 0 && (options.gpu_filters.empty() || matches_any_glob(test.name, options.gpu_filters));
    const bool failed = past.failed(program.target, test.name);
    const bool shares = together || (options.batch && !test.runs_alone && !test.disabled && !failed);
    const size_t workers = std::min<size_t>(options.jobs, gpu ? gpu_slots : options.jobs);
    std::optional<size_t>& batch = open_batch[gpu ? 1 : 0];
    const bool joins = shares && batch &&
                       (together || (jobs[*batch].job.tests.size() * workers < program.tests.size() &&
                                     jobs[*batch].filter_bytes < max_filter_bytes));
    if (!joins) jobs.push_back({.job = {.program = index, .needs_gpu = gpu}, .cost = program.constraints.cost});
    if (!joins && shares) batch = jobs.size() - 1;
    RankedJob& into = joins ? jobs[*batch] : jobs.back();
    into.job.tests.push_back(t);
    into.filter_bytes += test.selector.size() + 1;
    if (together && options.jobs == 1) continue;  // one worker keeps pytest's own order
    const Sample* latest = past.latest(program.target, test.name);
    into.failed |= failed;
    into.new_cases += latest == nullptr ? 1 : 0;
    into.seconds += latest == nullptr ? 0 : latest->seconds.value_or(0);
  }
}

std::vector<Job> make_jobs(const std::vector<Program>& programs, const RunOptions& options, PastResults& past) {
  std::vector<RankedJob> ranked;
  for (size_t p = 0; p < programs.size(); ++p) add_jobs(p, programs[p], options, past, ranked);
  // A module with a few new cases, or with skipped ones, is still best placed by its known time.
  std::ranges::stable_sort(ranked, std::greater{}, [](const RankedJob& job) {
    return std::tuple(job.failed, job.cost, job.new_cases == job.job.tests.size() ? job.new_cases : 0, job.seconds);
  });
  std::vector<Job> jobs;
  jobs.reserve(ranked.size());
  for (RankedJob& each : ranked) jobs.push_back(std::move(each.job));
  return jobs;
}

}  // namespace

size_t Plan::case_count() const {
  size_t count = 0;
  for (const Program& program : programs) count += program.tests.size() + (program.unlisted ? 1 : 0);
  return count;
}

Plan make_plan(std::vector<Program> programs, const RunOptions& options, History* history) {
  PastResults past(history);
  select_cases(programs, options, past);
  Plan plan{.programs = std::move(programs)};
  plan.prerequisites = find_prerequisites(plan.programs);
  reject_cycles(plan);
  if (!options.resource_spec_file.empty()) plan.resources.emplace(options.resource_spec_file);
  check_resources(plan);
  plan.jobs = make_jobs(plan.programs, options, past);
  return plan;
}

}  // namespace assay
