#pragma once

#include "train/inputs.h"

namespace burnish::train {

/// True if a network whose file fixes its batch size predicts the same for a few of the data's rows when it is widened.
bool can_be_widened(const Network& network, const data::Table& table, const data::Column* target);

}  // namespace burnish::train
