#pragma once

#include "data/formats/csv_records.h"

namespace burnish::data {

/// With either decimal mark.
bool is_number(std::string_view cell);

/// True if the first row names the columns. `below` is at the row after it. Rejects a row that could be either.
bool is_header(const Record& first, const RecordReader& below, const std::vector<std::string>& known_names,
               const std::string& path);

}  // namespace burnish::data
