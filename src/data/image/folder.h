#pragma once

#include "data/table.h"

namespace burnish::data {

/// The images in a folder, as the column "images". If it holds a folder for each class, their names are a second
/// column, "label". If it holds train and validation folders, those become `table`'s splits, and there are no columns.
/// A folder that holds mostly sound gives the column "audio" in the same way.
/// See pairs.h for a folder of images and their masks.
std::vector<Column> read_image_folder(const std::string& path, Table& table);

/// The images at any depth in `folder`, which lies in `root`, as such a column. Rejects a folder that has none.
Column list_images(const std::string& root, const std::string& folder, std::vector<std::string>& notes);

/// Their names, sorted, without hidden ones.
std::vector<std::string> folders_in(const std::string& path);

/// One image, as such a column with one row.
Column read_image_file(const std::string& path);

/// The images that a column of paths names, from the folder of `table_path`. Absent unless its first row names one.
std::optional<Images> images_named_in(const Column& column, const std::string& table_path);

/// The pictures in a uint8 array of [N,H,W], [N,H,W,C] or [N,C,H,W], with 1 or 3 channels. Absent for any other.
std::optional<Images> images_in_array(const Dense& array);

}  // namespace burnish::data
