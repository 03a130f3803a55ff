#pragma once

#include "tasks/job.h"

// A model's outputs and gradients over a data set, as they are. The inputs follow its recipe, and no task is needed.
namespace burnish::tasks {

/// The outputs: for the arrays as they are if the batch size is zero, else for each batch, joined.
Arrays raw_outputs(const model::Session& session, const data::Table& table, const TaskOptions& options);

/// The gradients of the mean loss, or of the sum of the first output if the options name no task or loss.
Arrays gradients(model::Network network, const std::vector<std::string>& wrt, const data::Table& table,
                 TaskOptions options);

/// The model's inputs, by its recipe.
feed::Loader raw_inputs(const model::Session& session, const data::Table& table, const TaskOptions& options);

}  // namespace burnish::tasks
