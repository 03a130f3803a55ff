#pragma once

#include "data/table.h"

namespace burnish::feed {

using Columns = std::vector<const data::Column*>;

/// The columns that hold the text to tokenize. They are those that the options name; else the `recorded` ones, if the
/// table has them all; else those that look like prose; else any that hold words. `targets` are never among them.
Columns find_text_columns(const data::Table& table, const Columns& targets,
                          const std::vector<std::string>& recorded = {});

/// Every column of words that is no target and no identifier, for a task whose texts may be as short as a word.
Columns all_text_columns(const data::Table& table, const Columns& targets,
                         const std::vector<std::string>& recorded = {});

/// "'a' and 'b'".
std::string names_of(const Columns& columns);

}  // namespace burnish::feed
