#include "data/boxes/label_files.h"

#include <algorithm>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/image/folder.h"
#include "data/text.h"

namespace burnish::data {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool has_suffix(const fs::path& path, std::string_view suffix) { return same_word(path.extension().string(), suffix); }

fs::path first_present(const fs::path& folder, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (is_file(folder / name) || is_folder(folder / name)) return folder / name;
  }
  return {};
}

void for_each_file(const fs::path& folder, std::string_view suffix, const std::function<bool(const fs::path&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (has_suffix(path, suffix) && !path.filename().string().starts_with('.') && is_file(path) && !visit(path)) return;
  }
}

bool holds_file_with(const fs::path& folder, std::string_view suffix) {
  bool holds = false;
  for_each_file(folder, suffix, [&](const fs::path&) { return !(holds = true); });
  return holds;
}

Images images_below(const fs::path& folder) {
  Table listing;
  const std::vector<Column> columns = read_image_folder(folder, listing);
  if (columns.empty()) reject("{}: it holds a folder for each split; name the one that is meant", folder.string());
  return *columns[0].as<Images>();
}

void for_each_line(const fs::path& path, const std::string& encoding,
                   const std::function<void(std::string_view, int64_t)>& visit) {
  const Array bytes = read_bytes(path);
  if (bytes.size() == 0) return;
  const Array decoded = decoded_text(bytes, encoding, path);
  std::string_view text = text_of(decoded);
  for (int64_t number = 1; !text.empty(); ++number) {
    if (const std::string_view line = trimmed(take_line(text)); !line.empty()) visit(line, number);
  }
}

fs::path with_slashes(std::string_view path) {
  std::string text(path);
  std::ranges::replace(text, '\\', '/');
  while (text.starts_with("./")) text.erase(0, 2);
  return text == "." ? "" : text;
}

std::optional<double> coordinate_in(std::string_view text) {
  text = trimmed(text);
  if (same_word(text, "true") || same_word(text, "false")) return std::nullopt;
  return parse_number(text, text.find(',') == std::string_view::npos ? '.' : ',');
}

}  // namespace burnish::data
