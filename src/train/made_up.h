#pragma once

#include "train/inputs.h"

namespace burnish::train {

/// Seeded draws from the standard normal distribution.
Array made_up_numbers(const Type& type);

/// Seeded random inputs of the declared shapes, for timing or checking a model that comes with no data.
data::Table made_up_inputs(const Network& network, int64_t rows, const Notes& notes);

/// Adds a target that suits the prediction and the loss, which it names if `loss` is empty. Gives the target's name,
/// which is empty for a loss that needs none.
std::string add_made_up_target(data::Table& table, const Network& network, std::string& loss);

}  // namespace burnish::train
