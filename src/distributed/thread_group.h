#pragma once

#include "distributed/group.h"

namespace burnish::distributed {

/// Calls `body` for each of `replicas` replicas at once: the first on this thread, and each other on a new one.
/// If any throw, the others stop at their next meeting, and the first exception that is not such a stop is rethrown.
void run_on_threads(int replicas, const std::function<void(Group&)>& body);

}  // namespace burnish::distributed
