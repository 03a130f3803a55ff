#include "data/formats/cells.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::data {
namespace {

enum RowPlace : uint8_t { kRowOffset, kRowSize, kRowLine, kRowPlaceValues };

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

int64_t place_in_text(const Array& grid, int64_t row, RowPlace which) {
  double value = 0;
  read_grid(grid, row, 1, which, 1, &value);
  return static_cast<int64_t>(value);
}

// Neighbouring columns of one file, which are read with one call for each row; or one column that is an array.
struct Neighbours {
  Dense first;
  Axes positions;

  void read_row(int64_t row, std::vector<double>& scratch, std::vector<double>& values) const {
    const Array& grid = first.cells.grid;
    if (!grid) {
      Complex element;
      first.read(row, 1, reinterpret_cast<std::byte*>(&element));
      return values.push_back(Array::borrow({first.type.dtype, {}}, &element).get<double>(0));
    }
    scratch.resize(grid.shape()[1]);
    copy_bytes(grid, row * scratch.size() * sizeof(double), scratch.size() * sizeof(double), scratch.data());
    for (const int64_t position : positions) values.push_back(scratch[position]);
  }
};

}  // namespace

void Cells::add_number(double number) {
  are_whole_ = are_whole_ && number == std::floor(number) && std::abs(number) <= 0x1p53;
  values_.push_back(number);
}

void Cells::add_word(std::string_view word, int64_t line) {
  if (word.empty() && first_gap_.empty()) first_gap_ = place_of(line) + " is empty; fill it in or remove the row";
  if (word.empty() || !first_word_.empty()) return;
  first_word_ = fmt::format("{} holds {:?}, which is not a number; correct it, or remove the row or the column",
                            place_of(line), word.substr(0, 40));
}

void Cells::add_fault(std::string_view fault, int64_t line) {
  if (first_fault_.empty()) first_fault_ = fmt::format("{} {}", place_of(line), fault);
}

void Cells::add_absence(std::string_view fault, int64_t line) {
  if (first_absence_.empty()) first_absence_ = fmt::format("{} {}", place_of(line), fault);
}

std::string Cells::place_of(int64_t line) const {
  return counts_rows ? fmt::format("row {} (rows count from 0)", line) : fmt::format("line {}", line);
}

Column Cells::finish(const Dense::Cells& cells) const {
  Column column = of_its_kind(cells);
  column.is_in_table = true;
  if (!counts_rows) column.line = [grid = cells.grid](int64_t row) { return place_in_text(grid, row, kRowLine); };
  if (!first_fault_.empty() || !row_.empty()) return column;
  column.values = {.type = {DType::Float64, {cells.grid.shape()[0]}}, .cells = cells};
  column.values->decode = [grid = cells.grid, position = cells.position](int64_t first, int64_t count,
                                                                         std::byte* bytes) {
    read_grid(grid, first, count, position, 1, reinterpret_cast<double*>(bytes));
  };
  return column;
}

Column Cells::of_its_kind(const Dense::Cells& cells) const {
  const int64_t rows = cells.grid.shape()[0];
  if (!first_fault_.empty() || !first_absence_.empty())
    return {name_, place_, Unreadable{first_fault_.empty() ? first_absence_ : first_fault_}};
  if (!first_word_.empty() && row_.empty()) return {name_, place_, Text{rows, cells.text, first_word_}};
  if (!first_word_.empty() || !first_gap_.empty())
    return {name_, place_, Unreadable{first_word_.empty() ? first_gap_ : first_word_}};

  Dense numbers{.type = {are_whole_ ? DType::Int64 : DType::Float64, row_}, .cells = cells};
  numbers.type.shape.insert(numbers.type.shape.begin(), rows);
  numbers.decode = [grid = cells.grid, position = cells.position, width = element_count(row_), whole = are_whole_](
                       int64_t first, int64_t count, std::byte* bytes) {
    auto* values = reinterpret_cast<double*>(bytes);
    read_grid(grid, first, count, position, width, values);
    for (int64_t i = 0; whole && i < count * width; ++i) {
      const auto number = static_cast<int64_t>(values[i]);
      std::memcpy(&values[i], &number, sizeof number);
    }
  };
  return {name_, place_, std::move(numbers)};
}

void Sheet::end_row(std::string_view row, int64_t line) {
  end_row(row.data() - text_.data<char>(), std::ssize(row), line);
}

void Sheet::end_row(int64_t offset, int64_t size, int64_t line) {
  values_ = {static_cast<double>(offset), static_cast<double>(size), static_cast<double>(line)};
  for (Cells& cells : columns) {
    cells.values_.resize(element_count(cells.row_), NAN);  // a cell that is no number adds no value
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
    const auto cell_text = [grid, text = text_, shared_reader, i](int64_t row) {
      std::array<double, kRowPlaceValues> place{};
      read_grid(grid, row, 1, 0, kRowPlaceValues, place.data());
      return (*shared_reader)(
          text_at(text, static_cast<int64_t>(place[kRowOffset]), static_cast<int64_t>(place[kRowSize])), i);
    };
    finished.push_back(columns[i].finish({cell_text, grid, position}));
  }
  return finished;
}

Dense side_by_side(std::span<const Column* const> columns, DType dtype) {
  const int64_t rows = columns[0]->rows();
  std::vector<Neighbours> parts;
  for (const Column* column : columns) {
    const Dense numbers = column->dense();
    if (numbers.type.size() != rows || numbers.rows() != rows) {
      reject("{}: it is {}, where one number for each of {} rows is needed; name an array after the model's input",
             column->place, to_string(numbers.type), rows);
    }
    const Array& grid = numbers.cells.grid;
    if (parts.empty() || !grid || parts.back().first.cells.grid.data() != grid.data()) parts.push_back({numbers});
    parts.back().positions.push_back(numbers.cells.position);
  }
  Dense matrix{{dtype == DType::Float32 ? dtype : DType::Float64, {rows, std::ssize(columns)}}};
  matrix.decode = [parts, is_single = dtype == DType::Float32](int64_t first, int64_t count, std::byte* bytes) {
    std::vector<double> scratch;
    std::vector<double> values;
    for (int64_t i = 0; i < count; ++i) {
      values.clear();
      for (const Neighbours& part : parts) part.read_row(first + i, scratch, values);
      if (is_single) {
        std::ranges::copy(values, reinterpret_cast<float*>(bytes) + i * std::ssize(values));
      } else {
        std::ranges::copy(values, reinterpret_cast<double*>(bytes) + i * std::ssize(values));
      }
    }
  };
  return matrix;
}

}  // namespace burnish::data
