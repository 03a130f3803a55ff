#pragma once

#include <optional>

#include "data/table.h"

namespace burnish::data {

/// Reads a folder whose `subfolders` hold pictures and what each should become. That gives the column "images", with
/// "label" for masks or "target" for other pictures; or it gives `table` splits, and there are no columns.
/// Absent for any other folder.
std::optional<std::vector<Column>> read_paired_folders(const std::string& path,
                                                       const std::vector<std::string>& subfolders, Table& table);

}  // namespace burnish::data
