#include "data/table.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/idx.h"
#include "data/npy.h"
#include "data/npz.h"

namespace burnish::data {
namespace {

std::vector<Column> read_file(const std::string& path, bool alone) {
  const Array bytes = read_bytes(path);
  if (bytes.size() == 0) reject("{}: the file is empty; give one that holds data", path);
  if (is_npz(bytes)) return read_npz(bytes, path);
  if (is_npy(bytes)) {
    const std::string name = std::filesystem::path(path).filename();
    return {read_npy(bytes, name.substr(0, name.rfind(".npy")), path)};
  }
  if (is_idx(bytes)) return read_idx(bytes, path, alone);
  reject("{}: this is not a .npz, .npy or IDX file; save the arrays with numpy.savez", path);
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
  std::string text;
  for (const Column& column : columns) {
    text += fmt::format("{}'{}' {}", text.empty() ? "" : ", ", column.name,
                        column.unreadable.empty() ? to_string(column.type) : "(not numbers)");
  }
  return text.empty() ? "no arrays" : text;
}

Table read_table(const std::string& path) {
  std::error_code ignored;
  const bool alone = path.find(',') == std::string::npos || std::filesystem::exists(path, ignored);
  Table table{path};
  const auto add = [&](const std::string& file) {
    for (Column& column : read_file(file, alone)) {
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
