#pragma once

#include "model/trace.h"

namespace burnish::model {

/// True if the graph proves that a sample's results depend on no other sample, and that those which depend on
/// any have the samples on their first axis. `axes` has each argument's sample axis. The sketch must be of two samples
/// or more.
bool keeps_samples_apart(const Sketch& sketch, const Axes& axes);

/// True if a network whose file fixes its batch size can be traced for wider batches. `body` must keep the samples
/// apart there, and give for `batch`, which has another size than the file's, what it gives for its samples as
/// exported.
bool can_be_widened(const Network& network, const Body& body, const Arrays& batch);

}  // namespace burnish::model
