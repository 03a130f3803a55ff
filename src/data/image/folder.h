#pragma once

#include "data/table.h"

namespace burnish::data {

/// The JPEG and PNG files in a folder, as the column "images". If it holds a folder for each class, their names are the
/// words of a second column, "label". Adds to `notes` what it passed over.
std::vector<Column> read_image_folder(const std::string& path, std::vector<std::string>& notes);

/// One image, as such a column with one row.
Column read_image_file(const std::string& path);

}  // namespace burnish::data
