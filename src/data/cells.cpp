#include "data/cells.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace burnish::data {

void Cells::add_number(double number) {
  has_numbers_ = true;
  values_.push_back(number);
}

void Cells::add_word(std::string_view word, int64_t line) {
  if (word.empty()) return add_fault("is empty; fill it in or remove the row", line);
  if (words_.empty()) {
    first_word_ = fmt::format("line {} holds {:?}, which is not a number; correct it, or remove the row or the column",
                              line, word.substr(0, 40));
  }
  const auto known = words_.find(word);
  values_.push_back(
      static_cast<double>(known != words_.end() ? known->second : words_.emplace(word, words_.size()).first->second));
}

void Cells::add_fault(std::string_view fault, int64_t line) {
  if (first_fault_.empty()) first_fault_ = fmt::format("line {} {}", line, fault);
}

Column Cells::finish(const Shape& row) && {
  Column column{.name = name_, .place = path_ + ", " + label_, .is_from_text = true};
  column.unreadable = first_fault_.empty() ? first_word_ : first_fault_;
  if (!first_fault_.empty() || (has_numbers_ && !words_.empty())) return column;

  std::vector<double> sorted_position(words_.size());
  for (const auto& [word, number] : words_) {
    sorted_position[number] = static_cast<double>(column.words.size());
    column.words.push_back(word);
  }
  if (!words_.empty()) {
    for (double& value : values_) value = sorted_position[static_cast<size_t>(value)];
  }
  const auto is_whole = [](double value) { return value == std::floor(value) && std::abs(value) <= 0x1p53; };
  Shape shape = row;
  shape.insert(shape.begin(), std::ssize(values_) / std::max<int64_t>(element_count(row), 1));
  const Array array =
      Array::of(shape, values_).converted(std::ranges::all_of(values_, is_whole) ? DType::Int64 : DType::Float64);
  values_ = std::vector<double>();
  column.type = array.type();
  column.bytes = array.storage();
  return column;
}

Column labels_from_words(const Column& column, const std::vector<std::string>& classes) {
  Axes positions;
  for (const std::string& word : column.words) {
    const auto found = std::ranges::find(classes, word);
    if (found == classes.end()) {
      reject("{}: the label {:?} is not among those of the training data, {}; correct it", column.place, word, classes);
    }
    positions.push_back(found - classes.begin());
  }
  const Array labels = Array(column.type, column.bytes).copy();
  for (int64_t& label : std::span(labels.data<int64_t>(), labels.size())) label = positions[label];
  Column result = Column::of(column.name, column.place, labels);
  result.words = classes;
  return result;
}

Column side_by_side(std::span<const Column* const> columns, DType dtype, std::string place) {
  for (const Column* column : columns) column->require_readable();
  const int64_t rows = columns[0]->rows();
  const Array transposed = Array::uninitialized({dtype, {std::ssize(columns), rows}});
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    if (columns[i]->type.shape != Shape{rows}) {
      reject("{}: it is {}, where one number for each of {} rows is needed; name an array after the model's input",
             columns[i]->place, to_string(columns[i]->type), rows);
    }
    transposed.rows(i, 1).assign(columns[i]->array());
  }
  Column result = Column::of("features", std::move(place), transposed.transposed({1, 0}));
  result.is_from_text = true;
  return result;
}

}  // namespace burnish::data
