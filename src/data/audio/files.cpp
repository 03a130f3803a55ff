#include "data/audio/files.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "data/text.h"

namespace burnish::data {
namespace {

bool has_suffix_among(const std::filesystem::path& path, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::any_of(
      suffixes, [suffix = path.extension().string()](std::string_view other) { return same_word(suffix, other); });
}

}  // namespace

bool has_sound_suffix(const std::filesystem::path& path) {
  return has_suffix_among(path,
                          {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".m4a", ".aac", ".wma"});
}

bool is_sound_file(const std::filesystem::path& path) {
  if (has_sound_suffix(path)) return true;
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return false;
  std::array<char, kSoundSignatureBytes> start{};
  std::ifstream file(path, std::ios::binary);
  return is_sound({start.data(), static_cast<size_t>(file.read(start.data(), start.size()).gcount())});
}

bool holds_mostly_sound(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  constexpr int kEntriesLookedAt = 2048;
  constexpr auto kOptions =
      fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  int lead = 0, seen = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, kOptions, error), end;
       !error && entry != end && seen < kEntriesLookedAt; entry.increment(error), ++seen) {
    if (has_sound_suffix(entry->path())) ++lead;
    if (has_suffix_among(entry->path(), {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})) --lead;
  }
  return lead > 0;
}

Audio sound_files(const std::filesystem::path& root, int64_t rows, RowText file) {
  auto at = [root, file](int64_t row) { return SoundSource{root / file(row)}; };
  return {rows, std::move(at), std::move(file)};
}

Column read_sound_file(const std::string& path) {
  const std::filesystem::path whole = path;
  return {"audio", path, sound_files(whole.parent_path(), 1, [whole](int64_t) { return whole.filename().string(); })};
}

std::optional<Audio> audio_in(const Column& column, const std::string& table_path) {
  namespace fs = std::filesystem;
  if (const auto* audio = column.as<Audio>()) return *audio;
  const auto* paths = column.as<Text>();
  if (paths == nullptr || paths->rows == 0) return std::nullopt;
  const RowText file = [at = paths->at](int64_t row) { return std::string(trimmed(at(row))); };
  const fs::path beside = fs::path(table_path).parent_path();
  std::error_code ignored;
  // Common Voice keeps its recordings in "clips".
  for (const fs::path& root : {beside, beside / "clips", fs::path()}) {
    if (fs::is_regular_file(root / file(0), ignored) && is_sound_file(root / file(0)))
      return sound_files(root, paths->rows, file);
  }
  // The first file is missing, and reading it will say so.
  return has_sound_suffix(file(0)) ? std::optional(sound_files(beside, paths->rows, file)) : std::nullopt;
}

}  // namespace burnish::data
