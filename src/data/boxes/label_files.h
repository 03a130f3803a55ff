#pragma once

#include <filesystem>

#include "data/column.h"

// What the readers of boxes need to find their files.
namespace burnish::data {

bool is_folder(const std::filesystem::path& path);
bool is_file(const std::filesystem::path& path);

/// In any letter case.
bool has_suffix(const std::filesystem::path& path, std::string_view suffix);

/// The first of these that lies in the folder. Empty if none does.
std::filesystem::path first_present(const std::filesystem::path& folder, std::initializer_list<std::string_view> names);

/// Calls `visit` with each file of a folder that has this suffix and is not hidden, in no order, while it gives true.
void for_each_file(const std::filesystem::path& folder, std::string_view suffix,
                   const std::function<bool(const std::filesystem::path&)>& visit);

bool holds_file_with(const std::filesystem::path& folder, std::string_view suffix);

/// All the images in and below a folder.
Images images_below(const std::filesystem::path& folder);

/// Calls `visit` with each line of a text file that is not blank, trimmed, and its number.
void for_each_line(const std::filesystem::path& path, const std::string& encoding,
                   const std::function<void(std::string_view line, int64_t number)>& visit);

/// A path as another system may have written it.
std::filesystem::path with_slashes(std::string_view path);

/// With either decimal mark.
std::optional<double> coordinate_in(std::string_view text);

}  // namespace burnish::data
