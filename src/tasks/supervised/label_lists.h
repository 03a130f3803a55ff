#pragma once

#include "tasks/supervised/labels.h"

// Several labels for each sample: a list of names, or names joined in a cell by commas, semicolons or bars.
namespace burnish::tasks {

/// A column of text is taken for such lists only if `splits_text`.
bool holds_label_lists(const data::Column& column, bool splits_text);

/// True for a column of text whose cells are plainly sets of a few names: of different sizes, and with more different
/// cells than names.
bool joins_labels(const data::Column& column);

LabelSet labels_in_lists(const data::Column& column);

/// A row of flags for each sample. Rejects a label that is no class, with `advice`.
data::Dense flags_of_lists(const data::Column& column, const Classes& classes, std::string_view advice);

}  // namespace burnish::tasks
