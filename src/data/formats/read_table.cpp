#include <filesystem>
#include <ranges>
#include <unordered_set>

#include "core/errors.h"
#include "data/audio/files.h"
#include "data/boxes/box_files.h"
#include "data/bytes.h"
#include "data/formats/arrow_files.h"
#include "data/formats/conll.h"
#include "data/formats/csv.h"
#include "data/formats/idx.h"
#include "data/formats/json_lines.h"
#include "data/formats/npy.h"
#include "data/image/folder.h"
#include "data/image/picture.h"
#include "data/npz.h"
#include "data/table.h"
#include "data/text.h"

namespace burnish::data {
namespace {

constexpr size_t kOpeningBytes = 4096;

std::vector<Column> read_rows_of_text(const Array& text, const std::string& path, Table& table) {
  const bool is_json = trimmed(text_of(text).substr(0, kOpeningBytes)).starts_with('{') || path.ends_with(".json") ||
                       path.ends_with(".jsonl");
  return is_json ? read_json_lines(text, path) : read_csv(text, path, table.options.text_columns, table.notes);
}

std::vector<Column> read_text_file(const Array& bytes, const std::string& path, Table& table) {
  if (table.options.encoding.empty() && looks_binary(bytes)) {
    reject(
        "{}: this is not a .npz, .npy, IDX, CSV or JSON Lines file; save it as CSV, or with numpy.savez, or if it is "
        "text, give its --encoding",
        path);
  }
  const Array text = decoded_text(bytes, table.options.encoding, path);
  if (is_conll(text, path)) return read_conll(text, path);
  if (!path.ends_with(".txt") && !path.ends_with(".txt.gz")) return read_rows_of_text(text, path, table);
  table.plain_text = text;
  try {
    return read_rows_of_text(text, path, table);
  } catch (const InputError& error) {
    const std::string_view fault = std::string_view(error.what()).substr(path.size() + 2);
    return {{"text", path, Unreadable{fmt::format("{}; plain text needs a model that takes tokens", fault)}}};
  }
}

std::vector<Column> read_columns(const std::string& path, bool alone, Table& table) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return read_image_folder(path, table);
  const Array bytes = table.files.emplace_back(read_bytes(path));
  if (bytes.size() == 0) reject("{}: the file is empty; give one that holds data", path);
  if (is_npz(bytes)) return read_npz(bytes, path);
  if (is_npy(bytes)) {
    const std::string name = std::filesystem::path(path).filename();
    return {read_npy(bytes, name.substr(0, name.rfind(".npy")), path)};
  }
  if (is_arrow(bytes)) return read_arrow(bytes, path);
  if (is_idx(bytes)) return read_idx(bytes, path, alone);
  if (is_picture(text_of(bytes))) return {read_image_file(path)};
  if (is_sound(text_of(bytes)) || has_sound_suffix(path)) return {read_sound_file(path)};
  return read_text_file(bytes, path, table);
}

}  // namespace

std::vector<std::string> paths_in(const std::string& path) {
  std::error_code ignored;
  if (path.find(',') == std::string::npos || std::filesystem::exists(path, ignored)) return {path};
  std::vector<std::string> paths;
  for (const auto part : std::views::split(path, ',')) paths.emplace_back(part.begin(), part.end());
  return paths;
}

Table read_table(const std::string& path, const DatasetOptions& options) {
  if (std::optional<Table> boxes = read_boxes(path, options)) return *std::move(boxes);
  Table table{.source = path, .options = options};
  if (const std::vector<std::string> shards = arrow_shards_in(path); !shards.empty()) {
    read_arrow_shards(shards, table);
    return table;
  }
  const std::vector<std::string> files = paths_in(path);
  std::unordered_set<std::string> names;
  for (const std::string& file : files) {
    for (Column& column : read_columns(file, files.size() == 1, table)) {
      if (!names.insert(column.name).second) reject("{}: two arrays are named '{}'; rename one", path, column.name);
      table.columns.push_back(std::move(column));
    }
  }
  if (files.size() > 1 && (!table.splits.empty() || table.labelled_rows))
    reject("{}: a folder with splits, or with images outside its classes, cannot be joined with other data", path);
  table.set_ignored_aside();
  return table;
}

}  // namespace burnish::data
