#pragma once

#include "model/session.h"

namespace burnish::model {

/// Runs the first graph, as `session.run(session.inference(), ...)` does. Where shapes follow from a count of what the
/// data holds, all before that count is compiled once and run once, whatever the count is.
void infer(const Session& session, const Arrays& inputs, Arrays& outputs);

}  // namespace burnish::model
