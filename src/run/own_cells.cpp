#include "run/own_cells.h"

#include <algorithm>

#include "feed/features.h"
#include "feed/text_columns.h"

namespace burnish::run {
namespace {

struct OwnColumn {
  std::string name;
  data::RowText text;
  bool holds_numbers;

  // A number that would not be written back the same stays text, since 007 is not the identifier 7.
  Answer at(int64_t row) const {
    std::string cell = text(row);
    const int64_t number = std::strtoll(cell.c_str(), nullptr, 10);
    return holds_numbers && std::to_string(number) == cell ? Answer{number} : Answer{std::move(cell)};
  }
};

// Null for a column of lists or pictures.
data::RowText cells_as_text(const data::Column& column, int64_t rows) {
  if (column.values) return column.values->rows() == rows ? column.values->cells.text : nullptr;
  if (const auto* text = column.as<data::Text>()) return text->rows == rows ? text->at : nullptr;
  const auto* numbers = column.as<data::Dense>();
  if (numbers == nullptr || numbers->type.shape != Shape{rows} || !is_integer(numbers->type.dtype)) return nullptr;
  return [all = numbers->array()](int64_t row) { return std::to_string(all.get<int64_t>(row)); };
}

std::vector<OwnColumn> own_columns(const tasks::Pipeline& pipeline, const feed::Loader& loader) {
  const data::Table& table = loader.table;
  const tasks::Recipe& recipe = pipeline.recipe();
  const auto is_feature = [&](const std::string& name) {
    return std::ranges::any_of(recipe.inputs.columns,
                               [&](const auto& input) { return std::ranges::count(input.second, name) > 0; });
  };
  feed::Columns shown, targets;
  for (const data::Column& column : table.columns) {
    const bool is_target = std::ranges::count(recipe.targets, column.name) > 0;
    if (is_target) targets.push_back(&column);
    if (!is_target && feed::is_identifier_name(column.name) && !is_feature(column.name)) shown.push_back(&column);
  }
  for (const data::Column& column : table.ignored) shown.push_back(&column);
  if (recipe.inputs.text && pipeline.task().answers_need_their_text())
    std::ranges::copy(feed::find_text_columns(table, targets, recipe.inputs.text->columns), std::back_inserter(shown));
  std::vector<OwnColumn> columns;
  for (const data::Column* column : shown) {
    if (data::RowText text = cells_as_text(*column, loader.size()))
      columns.push_back({column->name, std::move(text), column->as<data::Dense>() != nullptr});
  }
  return columns;
}

}  // namespace

TakeAnswer beside_own_cells(const tasks::Pipeline& pipeline, const feed::Loader& loader, const TakeAnswer& take) {
  std::vector<OwnColumn> columns = loader.table.plain_text ? std::vector<OwnColumn>() : own_columns(pipeline, loader);
  if (columns.empty()) return take;
  return [columns = std::move(columns), take, row = int64_t{0}](const Answer& answer) mutable {
    const auto& given = std::get<Answer::Fields>(answer.value);
    Answer::Fields fields;
    for (const OwnColumn& column : columns) {
      const std::string& name = column.name;
      if (std::ranges::count(given, name, &Answer::Field::name) +
              std::ranges::count(fields, name, &Answer::Field::name) ==
          0)
        fields.push_back({name, column.at(row)});
    }
    fields.insert(fields.end(), given.begin(), given.end());
    ++row;
    take({std::move(fields)});
  };
}

}  // namespace burnish::run
