#pragma once

#include "data/column.h"

namespace burnish::data {

/// An object on each line. Each key of the first is a column: of numbers, of text, or of lists.
std::vector<Column> read_json_lines(const Array& text, const std::string& path);

}  // namespace burnish::data
