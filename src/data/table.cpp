#include "data/table.h"

#include <algorithm>
#include <filesystem>
#include <future>
#include <ranges>
#include <unordered_set>

#include "core/errors.h"
#include "core/mapped_file.h"
#include "data/bytes.h"
#include "data/corpus.h"
#include "data/csv.h"
#include "data/idx.h"
#include "data/image/folder.h"
#include "data/image/picture.h"
#include "data/json_lines.h"
#include "data/npy.h"
#include "data/npz.h"
#include "data/settings.h"
#include "data/text.h"
#include "data/tokenizer/tokenizer.h"

namespace burnish::data {
namespace {

std::vector<Column> read_text(const Array& text, const std::string& path, Table& table) {
  constexpr size_t kBytesLookedAt = 4096;
  const bool is_plain = path.ends_with(".txt") || path.ends_with(".txt.gz");
  if (is_plain && table.tokenizer && table.options.text_columns.empty())
    return {read_corpus(text, path, *table.tokenizer())};
  const bool is_json = trimmed(text_of(text).substr(0, kBytesLookedAt)).starts_with('{') || path.ends_with(".json") ||
                       path.ends_with(".jsonl");
  try {
    return is_json ? read_json_lines(text, path) : read_csv(text, path, table.notes);
  } catch (const InputError& error) {
    if (!is_plain || table.tokenizer) throw;
    reject("{}; if it is plain text and not a table, give a tokenizer", error.what());
  }
}

std::vector<Column> read_file(const std::string& path, bool alone, Table& table) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return read_image_folder(path, table.notes);
  const Array bytes = read_bytes(path);
  if (bytes.size() == 0) reject("{}: the file is empty; give one that holds data", path);
  if (is_npz(bytes)) return read_npz(bytes, path);
  if (is_npy(bytes)) {
    const std::string name = std::filesystem::path(path).filename();
    return {read_npy(bytes, name.substr(0, name.rfind(".npy")), path)};
  }
  if (is_idx(bytes)) return read_idx(bytes, path, alone);
  if (is_picture(text_of(bytes))) return {read_image_file(path)};
  if (looks_binary(bytes)) {
    reject("{}: this is not a .npz, .npy, IDX, CSV or JSON Lines file; save it as CSV, or with numpy.savez", path);
  }
  return read_text(decoded_text(bytes, "", path), path, table);
}

// One that merely lies beside the model may be of a kind that is not supported, and never be needed.
decltype(Table::tokenizer) tokenizer_for(const DatasetOptions& options) {
  const std::string path = options.tokenizer.empty() ? file_beside(options.model, "tokenizer.json") : options.tokenizer;
  if (path.empty()) return nullptr;
  const auto read = [path, model = options.model] { return std::make_shared<const Tokenizer>(path, model); };
  const auto tokenizer = std::async(std::launch::deferred, read).share();
  if (!options.tokenizer.empty()) tokenizer.get();
  return [tokenizer] { return tokenizer.get(); };
}

}  // namespace

Column Column::of(std::string name, std::string place, const Array& array) {
  return {std::move(name), std::move(place), array.type(), array.storage()};
}

void Column::require_readable() const {
  if (!unreadable.empty()) reject("{}: {}", place, unreadable);
}

size_t Column::row_bytes() const {
  return size_of(type.dtype) * (type.shape.empty() ? 1 : element_count(type.shape, 1, type.rank()));
}

void Column::read(int64_t first, int64_t count, std::byte* rows) const {
  if (decode) return decode(first, count, rows);
  const size_t size = row_bytes();
  if (size * this->rows() > kLargestResidentBytes) return copy_unmapped(bytes, first * size, count * size, rows);
  std::copy_n(static_cast<const std::byte*>(bytes.get()) + first * size, count * size, rows);
}

bool Column::streams() const { return decode || (type.bytes() > kLargestResidentBytes && is_large_file(bytes)); }

Array Column::array() const {
  require_readable();
  if (decode) {
    const Array decoded = Array::uninitialized(type);
    decode(0, rows(), decoded.data());
    return decoded;
  }
  const Array stored(type, bytes);
  return reinterpret_cast<uintptr_t>(bytes.get()) % size_of(real_of(type.dtype)) == 0 ? stored : stored.copy();
}

void require_few_columns(int64_t count, const std::string& place) {
  if (count <= kMostColumns) return;
  reject("{}: it has more than {} columns or arrays; save them as one array, with numpy.savez", place, kMostColumns);
}

Column rewritten(const Column& column, std::function<void(std::span<std::byte>)> change) {
  Column result = column;
  result.bytes = nullptr;
  result.decode = [column, change = std::move(change)](int64_t first, int64_t count, std::byte* rows) {
    column.read(first, count, rows);
    change({rows, count * column.row_bytes()});
  };
  return result;
}

Column with_bytes_swapped(const Column& column) {
  return rewritten(column, [dtype = column.type.dtype](std::span<std::byte> bytes) {
    swap_bytes(bytes.data(), bytes.size(), dtype);
  });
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

Table read_table(const std::string& path, const DatasetOptions& options) {
  std::error_code ignored;
  const bool alone = path.find(',') == std::string::npos || std::filesystem::exists(path, ignored);
  Table table{.source = path, .options = options, .tokenizer = tokenizer_for(options)};
  std::unordered_set<std::string> names;
  const auto add = [&](const std::string& file) {
    for (Column& column : read_file(file, alone, table)) {
      if (!names.insert(column.name).second) reject("{}: two arrays are named '{}'; rename one", path, column.name);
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
