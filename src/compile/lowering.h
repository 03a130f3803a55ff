#pragma once

#include "compile/plan.h"

namespace burnish::compile {

/// Turns nodes into launches, and views into strides. What depends on constants alone is computed here, or shared
/// with another plan that has it.
/// The buffers of the arena have no places yet.
Plan lower(const ir::Graph& graph, const backend::Backend& backend, const PlanOptions& options);

}  // namespace burnish::compile
