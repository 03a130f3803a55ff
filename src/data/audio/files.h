#pragma once

#include <filesystem>
#include <optional>

#include "data/audio/sound.h"
#include "data/table.h"

// Columns of recordings, from the names of their files.
namespace burnish::data {

/// True for the name of any common sound file, those that cannot be read included.
bool has_sound_suffix(const std::filesystem::path& path);

/// By its name or its contents. One that only has the name is refused when it is read.
bool is_sound_file(const std::filesystem::path& path);

/// True if the first files in a folder's tree are more often sound than images.
bool holds_mostly_sound(const std::filesystem::path& folder);

/// `file` gives paths from `root`.
Audio sound_files(const std::filesystem::path& root, int64_t rows, RowText file);

/// One recording, as the column "audio" with one row.
Column read_sound_file(const std::string& path);

/// A column's own recordings, or those that it names from the folder of `table_path`. Absent unless its first row is
/// one.
std::optional<Audio> audio_in(const Column& column, const std::string& table_path);

}  // namespace burnish::data
