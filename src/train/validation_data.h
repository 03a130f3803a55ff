#pragma once

#include "train/examples.h"

namespace burnish::train {

/// The examples to validate on: those of `validation`, or a share that is taken out of `training`, or none.
std::optional<Examples> validation_for(const Network& network, Examples& training, const data::Table& data,
                                       const data::Table* validation, const TrainOptions& options);

}  // namespace burnish::train
