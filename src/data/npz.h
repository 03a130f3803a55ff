#pragma once

#include <map>

#include "data/table.h"

namespace burnish::data {

bool is_npz(const Array& bytes);

/// Arrays that the archive stores uncompressed stay in place.
std::vector<Column> read_npz(const Array& bytes, const std::string& path);

/// Writes atomically and uncompressed. A dtype that NumPy lacks is widened to one that it has.
/// Each of `texts` becomes an array of one string.
void write_npz(const std::string& path, const std::map<std::string, Array>& arrays,
               const std::map<std::string, std::string>& texts = {});

}  // namespace burnish::data
