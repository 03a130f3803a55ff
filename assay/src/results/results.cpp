#include "results/results.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <unordered_map>

namespace assay {
namespace {

constexpr std::array<std::string_view, 7> status_names = {"passed",    "flaky",   "failed",    "crashed",
                                                          "timed_out", "skipped", "suppressed"};

void join_times(Target& into, const Target& other) {
  if (into.started && into.seconds && other.started && other.seconds) {
    const double end = std::max(*into.started + *into.seconds, *other.started + *other.seconds);
    into.started = std::min(*into.started, *other.started);
    into.seconds = end - *into.started;
    return;
  }
  if (!into.started) into.started = other.started;
  into.seconds = std::max(into.seconds, other.seconds);
}

}  // namespace

std::string_view status_name(Status status) { return status_names[static_cast<size_t>(status)]; }

std::optional<Status> parse_status(std::string_view name) {
  const auto* found = std::ranges::find(status_names, name);
  if (found == status_names.end()) return std::nullopt;
  return static_cast<Status>(found - status_names.begin());
}

const Diagnosis& Case::diagnosis() const {
  static const Diagnosis none;
  return diagnosis_ ? *diagnosis_ : none;
}

Diagnosis& Case::edit_diagnosis() {
  if (!diagnosis_) diagnosis_ = std::make_unique<Diagnosis>();
  return *diagnosis_;
}

Attempt Case::as_attempt() const {
  return {.status = status, .worker = worker, .started = started, .seconds = seconds, .output = output.value_or("")};
}

Status Target::status() const {
  if (stated_status && is_failure(*stated_status)) return *stated_status;
  std::array<bool, status_names.size()> seen{};
  for (const Case& test : cases) {
    if (is_failure(test.status)) return Status::Failed;
    seen[static_cast<size_t>(test.status)] = true;
  }
  if (stated_status) seen[static_cast<size_t>(*stated_status)] = true;
  for (const Status status : {Status::Flaky, Status::Passed, Status::Skipped}) {
    if (seen[static_cast<size_t>(status)]) return status;
  }
  return Status::Suppressed;
}

bool Target::fails_without_a_case() const {
  return is_failure(status()) && std::ranges::none_of(cases, is_failure, &Case::status);
}

void Target::infer_times() {
  std::optional<double> first;
  std::optional<double> sum;
  double last = 0;
  const auto cover = [&](const auto& timed) {
    if (!timed.started) return;
    first = std::min(first.value_or(*timed.started), *timed.started);
    last = std::max(last, *timed.started + timed.seconds.value_or(0));
  };
  for (const Case& test : cases) {
    if (test.seconds) sum = sum.value_or(0) + *test.seconds;
    cover(test);
    std::ranges::for_each(test.attempts, cover);
  }
  if (!started) started = first;
  if (!seconds) seconds = first ? last - *first : sum;
}

void Totals::add(const Target& target) {
  for (const Case& test : target.cases) ++(is_pass(test.status) ? passed : is_skip(test.status) ? skipped : failed);
}

std::vector<Target> merge_targets(std::vector<Target> parts) {
  std::vector<Target> targets;
  std::unordered_map<std::string, size_t> index;
  for (Target& part : parts) {
    const auto [entry, is_new] = index.try_emplace(part.name, targets.size());
    if (is_new) {
      targets.push_back(std::move(part));
      continue;
    }
    Target& same = targets[entry->second];
    join_times(same, part);
    if (!same.stated_status || !is_failure(*same.stated_status)) same.stated_status = part.stated_status;
    std::ranges::move(part.cases, std::back_inserter(same.cases));
  }
  return targets;
}

Totals Report::totals() const {
  Totals result;
  for (const Target& target : targets) result.add(target);
  return result;
}

}  // namespace assay
