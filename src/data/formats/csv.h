#pragma once

#include "data/column.h"

namespace burnish::data {

/// Finds the delimiter, the decimal mark and the header, and adds to `notes` what it passed over.
/// With no header, the columns are named 1, 2, and so on. A first row that has one of `known_names` is a header.
std::vector<Column> read_csv(const Array& text, const std::string& path, const std::vector<std::string>& known_names,
                             std::vector<std::string>& notes);

}  // namespace burnish::data
