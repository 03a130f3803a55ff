#pragma once

#include "data/table.h"

namespace burnish::data {

/// Finds the delimiter, the decimal mark and the header, and adds to `notes` what it passed over.
/// With no header, the columns are named 1, 2, and so on.
std::vector<Column> read_csv(const Array& text, const std::string& path, std::vector<std::string>& notes);

}  // namespace burnish::data
