#pragma once

#include "burnish/training.h"
#include "checkpoint/assignment.h"
#include "model/network.h"

namespace burnish::run {

/// Applies an assignment map to a checkpoint. In an MPI job process 0 alone reads, so the others need not see its
/// files.
checkpoint::Resolved resolve_for_all(const Strategy& strategy, const std::vector<checkpoint::Destination>& destinations,
                                     const std::string& path, const AssignmentMap& map);

/// Gives the network's weights values from a checkpoint. Nothing changes unless all is well.
WarmStart warm_start(model::Network& network, const std::string& path, const AssignmentMap& map,
                     const Strategy& strategy);

/// The same if the options ask for it, with notes on what it did.
void warm_start(model::Network& network, const TrainOptions& options);

}  // namespace burnish::run
