#pragma once

#include "data/table.h"

namespace burnish::train {

/// The target as numbers. A word, or a number where the classes are named by numbers, becomes its class's position.
/// With no `classes`, words are numbered in their sorted order.
data::Column as_numbers(const data::Column& target, const std::vector<std::string>& classes);

/// Weights under which each class that has labels counts as much in all, and a label counts one on average.
std::vector<double> balancing_weights(const data::Column& labels, int64_t classes);

/// Each position's label is the token after it, or kIgnoredLabel where that is padding or there is none.
/// `is_real` may be absent. All are [rows, length].
void next_tokens(const Array& tokens, const Array& is_real, Array& labels);

constexpr int64_t kIgnoredLabel = -100;  // PyTorch's

}  // namespace burnish::train
