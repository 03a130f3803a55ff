#include "data/column.h"

#include <algorithm>

#include "core/errors.h"
#include "core/mapped_file.h"
#include "data/bytes.h"
#include "data/text.h"

namespace burnish::data {
namespace {

// Lists of numbers lose their fixed shape when another column of their file is ragged, so they may still have one.
Dense dense_from_lists(const Ragged& lists, const Column& column) {
  const auto width = std::ssize(lists.items(0));
  bool are_whole = true;
  for (int64_t row = 0; row < lists.rows; ++row) {
    const std::vector<std::string> items = lists.items(row);
    if (std::ssize(items) != width) {
      reject("{}: {} does not have the first line's shape, [{}]; pad the lists to one length", column.place,
             column.place_of(row), width);
    }
    for (const std::string& item : items) are_whole = are_whole && item.find_first_of(".eE") == std::string::npos;
  }
  Dense dense{{are_whole ? DType::Int64 : DType::Float64, {lists.rows, width}}};
  dense.decode = [lists, dtype = dense.type.dtype, width](int64_t first, int64_t count, std::byte* rows) {
    const Array values = Array::borrow({dtype, {count * width}}, rows);
    for (int64_t row = 0, next = 0; row < count; ++row) {
      for (const std::string& item : lists.items(first + row)) values.set(next++, parse_number(item).value_or(0));
    }
  };
  return dense;
}

}  // namespace

size_t Dense::row_bytes() const {
  return size_of(type.dtype) * (type.shape.empty() ? 1 : element_count(type.shape, 1, type.rank()));
}

void Dense::read(int64_t first, int64_t count, std::byte* rows) const {
  if (decode) return decode(first, count, rows);
  copy_unmapped(bytes, first * row_bytes(), count * row_bytes(), rows);
}

bool Dense::streams() const { return decode || is_large_file(bytes); }

Array Dense::array() const {
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.get()) % size_of(real_of(type.dtype)) == 0;
  if (!decode && is_aligned) return {type, bytes};
  const Array copy = Array::uninitialized(type);
  read(0, rows(), copy.data());
  return copy;
}

void Dense::for_each_chunk(const std::function<void(int64_t, const Array&)>& visit) const {
  constexpr int64_t kChunkElements = 16384;
  if (type.size() == 0) return;
  const int64_t width = type.size() / rows();
  const int64_t rows_at_once = std::min(ceil_div(kChunkElements, width), rows());
  const Array chunk = Array::uninitialized({type.dtype, {rows_at_once, width}});
  for (int64_t first = 0; first < rows(); first += rows_at_once) {
    const int64_t count = std::min(rows_at_once, rows() - first);
    read(first, count, chunk.data());
    visit(first, chunk.rows(0, count));
  }
}

void Dense::for_each_value(const std::function<void(int64_t, double)>& visit) const {
  for_each_chunk([&](int64_t first, const Array& chunk) {
    for (int64_t i = 0; i < chunk.size(); ++i) visit(first + i / chunk.shape()[1], chunk.get<double>(i));
  });
}

Dense Dense::rewritten(std::function<void(std::span<std::byte>)> change) const {
  Dense result = *this;
  result.bytes = nullptr;
  result.decode = [stored = *this, change = std::move(change)](int64_t first, int64_t count, std::byte* rows) {
    stored.read(first, count, rows);
    change({rows, count * stored.row_bytes()});
  };
  return result;
}

Dense Dense::with_bytes_swapped() const {
  return rewritten(
      [dtype = type.dtype](std::span<std::byte> stored) { swap_bytes(stored.data(), stored.size(), dtype); });
}

Column Column::of(std::string name, std::string place, const Array& array) {
  return {std::move(name), std::move(place), Dense::of(array)};
}

Column Column::of(std::string name, std::string place, std::vector<std::string> texts) {
  const auto shared = std::make_shared<const std::vector<std::string>>(std::move(texts));
  const Text text{std::ssize(*shared), [shared](int64_t row) { return (*shared)[row]; },
                  "it holds text, where numbers are needed"};
  return {std::move(name), std::move(place), text};
}

Dense Column::dense() const {
  if (const auto* numbers = as<Dense>()) return *numbers;
  if (const auto* lists = as<Ragged>(); lists != nullptr && lists->item == Ragged::Item::Number)
    return dense_from_lists(*lists, *this);
  if (const auto* text = as<Text>()) reject("{}: {}", place, text->first_word);
  if (const auto* unreadable = as<Unreadable>()) reject("{}: {}", place, unreadable->fault);
  reject("{}: it holds {}, where numbers are needed", place, contents());
}

RowText Column::texts() const {
  if (const auto* text = as<Text>()) return text->at;
  if (const auto* numbers = as<Dense>(); numbers != nullptr && numbers->cells.text && numbers->type.rank() == 1)
    return numbers->cells.text;
  if (const auto* unreadable = as<Unreadable>()) reject("{}: {}", place, unreadable->fault);
  reject("{}: it holds {}, where text is needed", place, contents());
}

int64_t Column::rows() const {
  if (const auto* numbers = as<Dense>()) return numbers->rows();
  if (const auto* lists = as<Ragged>()) return lists->rows;
  if (const auto* text = as<Text>()) return text->rows;
  if (const auto* images = as<Images>()) return images->rows;
  if (const auto* audio = as<Audio>()) return audio->rows;
  if (const auto* boxes = as<Boxes>()) return boxes->rows;
  reject("{}: {}", place, as<Unreadable>()->fault);
}

std::string Column::place_of(int64_t row) const {
  if (const auto* images = as<Images>(); images != nullptr && images->file)
    return fmt::format("{:?}", images->file(row));
  if (const auto* audio = as<Audio>(); audio != nullptr && audio->file) return fmt::format("{:?}", audio->file(row));
  return line ? fmt::format("line {}", line(row)) : fmt::format("row {} (rows count from 0)", row);
}

std::string Column::contents() const {
  if (const auto* numbers = as<Dense>()) return to_string(numbers->type);
  if (const auto* lists = as<Ragged>()) {
    using enum Ragged::Item;
    return lists->item == Number ? "lists of numbers" : lists->item == Word ? "lists of words" : "lists of objects";
  }
  if (as<Text>() != nullptr) return "text";
  if (as<Audio>() != nullptr) return "sound";
  if (as<Boxes>() != nullptr) return "boxes";
  return as<Images>() != nullptr ? "images" : "unreadable";
}

void require_few_columns(int64_t count, const std::string& place) {
  if (count <= kMostColumns) return;
  reject("{}: it has more than {} columns or arrays; save them as one array, with numpy.savez", place, kMostColumns);
}

}  // namespace burnish::data
