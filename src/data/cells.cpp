#include "data/cells.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

constexpr int64_t kRowPlaceValues = 2;  // an offset and a size

// Past this a column holds free text or identifiers, and remembering its words would take memory for every row.
constexpr size_t kMostWordBytes = size_t{2} << 20;
constexpr size_t kBytesBesideWord = 80;

// Reads `width` values from `position` on, in each of some rows of a grid.
void read_grid(const Array& grid, int64_t first, int64_t count, int64_t position, int64_t width, double* values) {
  constexpr int64_t kSpan = 8192;  // so many values are fetched at once, to save calls
  const int64_t stride = grid.shape()[1];
  const int64_t rows_at_once = std::max<int64_t>(kSpan / stride, 1);
  std::vector<double> span;
  for (int64_t done = 0; done < count; done += rows_at_once) {
    const int64_t rows = std::min(rows_at_once, count - done);
    span.resize((rows - 1) * stride + width);
    copy_bytes(grid, ((first + done) * stride + position) * sizeof(double), span.size() * sizeof(double), span.data());
    for (int64_t i = 0; i < rows; ++i) std::copy_n(&span[i * stride], width, values + (done + i) * width);
  }
}

}  // namespace

void Cells::add_number(double number) {
  has_numbers_ = true;
  are_whole_ = are_whole_ && number == std::floor(number) && std::abs(number) <= 0x1p53;
  values_.push_back(number);
}

void Cells::add_word(std::string_view word, int64_t line) {
  if (word.empty()) return add_fault("is empty; fill it in or remove the row", line);
  if (first_word_.empty()) {
    first_word_ = fmt::format("line {} holds {:?}, which is not a number; correct it, or remove the row or the column",
                              line, word.substr(0, 40));
  }
  if (valid_utf8_length(word) < word.size()) add_text_fault("is not UTF-8; save the file as UTF-8", line);
  if (word_bytes_ > kMostWordBytes) return;
  auto known = words_.find(word);
  if (known == words_.end()) {
    known = words_.emplace(word, words_.size()).first;
    word_bytes_ += word.size() + kBytesBesideWord;
  }
  values_.push_back(static_cast<double>(known->second));
  if (word_bytes_ > kMostWordBytes) words_.clear();
}

void Cells::add_fault(std::string_view fault, int64_t line) {
  if (first_fault_.empty()) first_fault_ = fmt::format("line {} {}", line, fault);
}

void Cells::add_text_fault(std::string_view fault, int64_t line) {
  if (first_text_fault_.empty()) first_text_fault_ = fmt::format("line {} {}", line, fault);
}

Column Cells::finish(const Array& grid, int64_t position) const {
  Column column{.name = name_, .place = place_, .type = {are_whole_ ? DType::Int64 : DType::Float64, row_}};
  column.type.shape.insert(column.type.shape.begin(), grid.shape()[0]);
  column.is_from_text = true;
  column.has_text = !first_word_.empty() && row_.empty();
  column.unreadable = first_fault_.empty() ? first_word_ : first_fault_;
  column.unreadable_as_text = first_text_fault_;
  if (!first_fault_.empty() || (!first_word_.empty() && (has_numbers_ || words_.empty()))) return column;

  Axes sorted_position(words_.size());
  for (const auto& [word, number] : words_) {
    sorted_position[number] = std::ssize(column.words);
    column.words.push_back(word);
  }
  column.grid = grid;
  column.position_in_grid = position;
  column.decode = [=, width = element_count(row_), whole = are_whole_](int64_t first, int64_t count, std::byte* rows) {
    auto* values = reinterpret_cast<double*>(rows);
    read_grid(grid, first, count, position, width, values);
    for (int64_t i = 0; whole && i < count * width; ++i) {
      const auto number = static_cast<int64_t>(values[i]);
      std::memcpy(&values[i], sorted_position.empty() ? &number : &sorted_position[number], sizeof number);
    }
  };
  return column;
}

void Sheet::end_row(std::string_view row) {
  values_ = {static_cast<double>(row.data() - text_.data<char>()), static_cast<double>(row.size())};
  for (Cells& cells : columns) {
    cells.values_.resize(element_count(cells.row_));  // a faulty cell adds no value
    values_.insert(values_.end(), cells.values_.begin(), cells.values_.end());
    cells.values_.clear();
  }
  grid_.write(values_.data(), values_.size() * sizeof(double));
  ++rows_;
}

std::vector<Column> Sheet::finish(const CellReader& read_cell) {
  const Array grid({DType::Float64, {rows_, std::ssize(values_)}}, grid_.finish().storage());
  const auto shared_reader = std::make_shared<const CellReader>(read_cell);
  std::vector<Column> finished;
  int64_t position = kRowPlaceValues;
  for (size_t i = 0; i < columns.size(); position += element_count(columns[i++].row_)) {
    finished.push_back(columns[i].finish(grid, position));
    finished.back().cell = [grid, text = text_, shared_reader, i](int64_t row) {
      std::array<double, kRowPlaceValues> place{};
      read_grid(grid, row, 1, 0, kRowPlaceValues, place.data());
      return (*shared_reader)(text_at(text, static_cast<int64_t>(place[0]), static_cast<int64_t>(place[1])), i);
    };
  }
  return finished;
}

Column labels_from_words(const Column& column, const std::vector<std::string>& classes) {
  if (!column.unreadable_as_text.empty()) reject("{}: {}", column.place, column.unreadable_as_text);
  std::map<std::string_view, int64_t> numbers;
  for (int64_t i = 0; i < std::ssize(classes); ++i) numbers.emplace(classes[i], i);
  Axes positions;
  for (const std::string& word : column.words) {
    const auto found = numbers.find(word);
    if (found == numbers.end()) {
      reject("{}: the label {:?} is not among those of the training data, {}; correct it", column.place, word, classes);
    }
    positions.push_back(found->second);
  }
  Column result{.name = column.name, .place = column.place, .type = column.type, .words = classes};
  result.decode = [column, positions](int64_t first, int64_t count, std::byte* rows) {
    column.read(first, count, rows);
    const size_t size = count * column.row_bytes() / sizeof(int64_t);
    for (int64_t& label : std::span(reinterpret_cast<int64_t*>(rows), size)) label = positions[label];
  };
  return result;
}

Column side_by_side(std::span<const Column* const> columns, DType dtype, std::string place) {
  struct Part {  // neighbours from one file
    Array grid;
    Axes positions;
  };
  for (const Column* column : columns) column->require_readable();
  const int64_t rows = columns[0]->rows();
  std::vector<Part> parts;
  for (const Column* column : columns) {
    if (column->type.shape != Shape{rows}) {
      reject("{}: it is {}, where one number for each of {} rows is needed; name an array after the model's input",
             column->place, to_string(column->type), rows);
    }
    if (parts.empty() || parts.back().grid.data() != column->grid.data()) parts.push_back({column->grid});
    parts.back().positions.push_back(column->position_in_grid);
  }
  Column result{.name = "features", .place = std::move(place), .is_from_text = true};
  result.type = {dtype == DType::Float32 ? dtype : DType::Float64, {rows, std::ssize(columns)}};
  result.decode = [parts, is_single = dtype == DType::Float32](int64_t first, int64_t count, std::byte* features) {
    std::vector<double> values;
    for (int64_t row = first, done = 0; row < first + count; ++row) {
      for (const auto& [grid, positions] : parts) {
        values.resize(grid.shape()[1]);
        copy_bytes(grid, row * values.size() * sizeof(double), values.size() * sizeof(double), values.data());
        for (const int64_t position : positions) {
          if (is_single) {
            reinterpret_cast<float*>(features)[done++] = static_cast<float>(values[position]);
          } else {
            reinterpret_cast<double*>(features)[done++] = values[position];
          }
        }
      }
    }
  };
  return result;
}

}  // namespace burnish::data
