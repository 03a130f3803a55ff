#pragma once

#include "data/table.h"

namespace burnish::data {

/// An object on each line. Each key of the first is a column: of numbers, of words, or of lists of one shape.
std::vector<Column> read_json_lines(const Array& text, const std::string& path);

}  // namespace burnish::data
