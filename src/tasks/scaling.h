#pragma once

#include "tasks/pipeline.h"

// Scaling for tables. docs/tables.md has the rules.
namespace burnish::tasks {

/// Gives the network nodes that bring the columns which are far from unit size near it, and with `scales_target` the
/// measurements that it predicts too. A model that does better on the raw numbers computes what it did before.
void scale_table(model::Network& network, const Pipeline& pipeline, const feed::Loader& loader, bool scales_target,
                 const Notes& notes);

/// The constants of those nodes, by name. Empty for a network that has none.
std::map<std::string, Array> scaling_of(const model::Network& network);

bool is_scaling(std::string_view name);

/// For a network whose weights have all come from elsewhere: gives it the scaling that they were trained with.
/// `source` holds them by name.
void adopt_scaling(model::Network& network, const std::map<std::string, Array>& source);

}  // namespace burnish::tasks
