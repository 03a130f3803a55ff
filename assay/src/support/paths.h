#pragma once

#include <string>
#include <vector>

namespace assay {

std::string file_name(const std::string& path);
bool file_exists(const std::string& path);
bool is_folder(const std::string& path);

/// Whether both exist and are one file, through any link or spelling.
bool is_same_file(const std::string& path, const std::string& other);

/// Absolute and normalised, with no slash at the end. A relative path starts from `base`, or else the current folder.
std::string absolute_path(const std::string& path, const std::string& base = "");

/// Absolute, with every link followed, even one to a file that does not exist yet.
std::string resolve_path(const std::string& path);

/// The way from the folder `base` to `path`. It holds when `base` is reached through a link.
std::string relative_path(const std::string& path, const std::string& base = ".");

/// A name for each path: its file's name or, where several share that, enough of the path to tell them apart.
std::vector<std::string> distinct_names(const std::vector<std::string>& paths);

}  // namespace assay
