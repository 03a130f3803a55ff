#pragma once

#include <any>

#include "burnish/strategy.h"
#include "distributed/group.h"
#include "runtime/function.h"

namespace burnish {

struct [[gnu::visibility("hidden")]] detail::StrategyState {
  /// The device of each of this process's replicas, by its back end's name. Empty for the model's own.
  std::vector<std::string> devices{""};

  distributed::Group* processes = nullptr;  // null outside an MPI job
  int most_threads = 0;                     // this process's share of its cores; zero for no limit

  static const StrategyState& of(const Strategy& strategy);
  static Strategy wrap(StrategyState state);

  /// Calls `body` for each of this process's replicas, all at once, the first on this thread.
  void run(const std::function<void(distributed::Group&)>& body) const;

  /// Which of `devices` a replica has.
  size_t position_of(const distributed::Group& replica) const { return processes != nullptr ? 0 : replica.rank(); }

  /// Where a replica runs a model that was loaded for `loaded`.
  runtime::Target target_for(const distributed::Group& replica, runtime::Target loaded) const;
};

namespace run {

/// The replica that this thread is, inside Strategy::run.
struct Replica {
  const detail::StrategyState* strategy;
  distributed::Group* group;
};

/// Null outside replica mode.
const Replica* current_replica();

/// In replica mode, waits for this process's other replicas. The first then does the work, outside replica mode, and
/// all get its result or its exception. `call` names the place, so that replicas that have come to different ones are
/// told.
std::any once_for_all(std::string_view call, const std::function<std::any()>& work);

template <class Work>
auto once(std::string_view call, const Work& work) {
  return std::any_cast<decltype(work())>(once_for_all(call, work));
}

}  // namespace run
}  // namespace burnish
