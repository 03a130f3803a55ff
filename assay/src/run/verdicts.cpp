#include "run/verdicts.h"

#include <algorithm>

namespace assay {
namespace {

using Kind = Exit::Kind;

bool went_wrong(const Sighting& sighting) { return !sighting.verdict || is_failure(*sighting.verdict); }

bool ended_well(const Observation& seen, const Exit& exit) {
  return seen.problem.empty() && exit.kind == Kind::Exited && (exit.code == 0 || seen.exit_code_is_explained);
}

/// The status, and whatever the output will not say about it. `sighting` is null if the case never showed.
std::pair<Status, std::string> decide(const Sighting* sighting, const Observation& seen, const Exit& exit) {
  if (exit.kind == Kind::Interrupted) return {Status::Skipped, "the run was interrupted"};
  if (exit.kind == Kind::TimedOut) return {Status::TimedOut, exit.describe()};
  if (exit.kind == Kind::Signalled) return {Status::Crashed, exit.describe()};
  if (sighting != nullptr && !sighting->verdict) {
    return {exit.code == 0 ? Status::Failed : Status::Crashed, exit.describe() + " before the case finished"};
  }
  if (sighting != nullptr && is_failure(*sighting->verdict)) return {Status::Failed, ""};
  if (!seen.problem.empty()) return {Status::Failed, seen.problem};
  if (exit.kind == Kind::NotStarted) return {Status::Failed, exit.describe()};
  if (!ended_well(seen, exit)) {
    return {Status::Failed,
            exit.describe() + (sighting != nullptr ? " after the case finished" : " before the case began")};
  }
  if (sighting != nullptr) return {*sighting->verdict, ""};
  if (seen.skipped_globally) return {Status::Skipped, "a global environment skipped it"};
  return {Status::Failed, "its name matched nothing in the program"};
}

Case make_case(const Sighting* sighting, const Observation& seen, Transcript& transcript, const Exit& exit) {
  Case result;
  const auto [status, reason] = decide(sighting, seen, exit);
  result.status = status;
  result.started = exit.started;
  result.seconds = exit.seconds;
  if (exit.kind == Kind::Signalled) result.edit_diagnosis().signal = signal_name(exit.code);
  transcript.move_into(result, reason);
  return result;
}

/// For a case of a shared process. `clock` is when the case before it ended.
Case make_shared_case(Sighting& sighting, const Observation& seen, const Exit& exit, double& clock) {
  Case result = make_case(&sighting, seen, sighting.transcript, exit);
  result.started = sighting.started.value_or(clock);
  result.seconds = sighting.seconds.value_or(std::max(0.0, exit.started + exit.seconds - *result.started));
  clock = *result.started + *result.seconds;
  return result;
}

Verdicts judge_shared(size_t test_count, Observation& seen, const Exit& exit) {
  Verdicts verdicts;
  std::vector<bool> settled(test_count);
  double clock = exit.started;
  const auto culprit = std::ranges::find_if(seen.sightings, went_wrong);
  if (culprit != seen.sightings.end()) {
    // Its output is its own and, for frameworks that cannot tell cases apart there, the process's.
    Case rest;
    seen.transcript.move_into(rest);
    culprit->transcript.add_text(*rest.output);
    // What befell the process after the case had ended is not the case's doing.
    const bool is_last = culprit + 1 == seen.sightings.end();
    const Exit ending = is_last ? exit : Exit{Kind::Stopped, 0, exit.started, exit.seconds};
    verdicts.settled.emplace_back(culprit->test, make_shared_case(*culprit, seen, ending, clock));
    settled[culprit->test] = true;
  } else if (ended_well(seen, exit)) {
    for (Sighting& sighting : seen.sightings) {
      if (settled[sighting.test]) continue;
      verdicts.settled.emplace_back(sighting.test, make_shared_case(sighting, seen, exit, clock));
      settled[sighting.test] = true;
    }
    for (size_t test = 0; seen.skipped_globally && test < test_count; ++test) {
      Transcript shared = seen.transcript;
      verdicts.settled.emplace_back(test, make_case(nullptr, seen, shared, exit));
      settled[test] = true;
    }
  }
  // With a culprit, split where it stood. With none, halve: that finds a leak's owner in a few processes.
  std::vector<bool> goes_first(test_count);
  if (culprit != seen.sightings.end()) {
    std::for_each(seen.sightings.begin(), culprit, [&](const Sighting& before) { goes_first[before.test] = true; });
  } else {
    std::fill_n(goes_first.begin(), test_count / 2, true);
  }
  verdicts.run_again.resize(2);
  for (size_t test = 0; test < test_count; ++test) {
    if (!settled[test]) verdicts.run_again[goes_first[test] ? 0 : 1].push_back(test);
  }
  std::erase_if(verdicts.run_again, [](const std::vector<size_t>& group) { return group.empty(); });
  return verdicts;
}

}  // namespace

Verdicts judge(size_t test_count, Observation seen, const Exit& exit) {
  if (test_count > 1) return judge_shared(test_count, seen, exit);
  auto sighting = std::ranges::find_if(seen.sightings, went_wrong);
  if (sighting == seen.sightings.end()) sighting = seen.sightings.begin();
  Verdicts verdicts;
  verdicts.settled.emplace_back(0,
                                make_case(seen.sightings.empty() ? nullptr : &*sighting, seen, seen.transcript, exit));
  return verdicts;
}

}  // namespace assay
