#include "data/table.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/csv.h"
#include "data/idx.h"
#include "data/json_lines.h"
#include "data/npy.h"
#include "data/npz.h"
#include "data/text.h"

namespace burnish::data {
namespace {

std::vector<Column> read_file(const std::string& path, bool alone, std::vector<std::string>& notes) {
  const Array bytes = read_bytes(path);
  if (bytes.size() == 0) reject("{}: the file is empty; give one that holds data", path);
  if (is_npz(bytes)) return read_npz(bytes, path);
  if (is_npy(bytes)) {
    const std::string name = std::filesystem::path(path).filename();
    return {read_npy(bytes, name.substr(0, name.rfind(".npy")), path)};
  }
  if (is_idx(bytes)) return read_idx(bytes, path, alone);
  const auto decoded = decoded_text(bytes);
  if (!decoded) {
    reject("{}: this is not a .npz, .npy, IDX, CSV or JSON Lines file; save it as CSV, or with numpy.savez", path);
  }
  const std::string_view text = text_of(*decoded);
  const bool is_json = trimmed(text).starts_with('{') || path.ends_with(".json") || path.ends_with(".jsonl");
  return is_json ? read_json_lines(text, path) : read_csv(text, path, notes);
}

}  // namespace

Column Column::of(std::string name, std::string place, const Array& array) {
  return {std::move(name), std::move(place), array.type(), array.storage()};
}

void Column::require_readable() const {
  if (!unreadable.empty()) reject("{}: {}", place, unreadable);
}

Array Column::array() const {
  require_readable();
  const Array stored(type, bytes);
  return reinterpret_cast<uintptr_t>(bytes.get()) % size_of(real_of(type.dtype)) == 0 ? stored : stored.copy();
}

const Column* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string Table::contents() const {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (const Column& column : columns | std::views::take(kMostListed)) {
    text += fmt::format("{}'{}' {}", text.empty() ? "" : ", ", column.name,
                        column.unreadable.empty() ? to_string(column.type) : "(not numbers)");
  }
  if (columns.size() > kMostListed) text += fmt::format(" and {} more", columns.size() - kMostListed);
  return text.empty() ? "no arrays" : text;
}

Table read_table(const std::string& path) {
  std::error_code ignored;
  const bool alone = path.find(',') == std::string::npos || std::filesystem::exists(path, ignored);
  Table table{path};
  const auto add = [&](const std::string& file) {
    for (Column& column : read_file(file, alone, table.notes)) {
      if (table.find(column.name) != nullptr) reject("{}: two arrays are named '{}'; rename one", path, column.name);
      table.columns.push_back(std::move(column));
    }
  };
  if (alone) {
    add(path);
  } else {
    for (const auto part : std::views::split(path, ',')) add({part.begin(), part.end()});
  }
  return table;
}

}  // namespace burnish::data
