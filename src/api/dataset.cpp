#include "burnish/dataset.h"

#include <algorithm>

#include "api/access.h"
#include "data/npz.h"

namespace burnish {

struct Dataset::State {
  data::Table table;
};

const data::Table& detail::Access::table(const Dataset& dataset) { return dataset.state_->table; }

Dataset Dataset::load(const std::string& path, const DatasetOptions& options) {
  return Dataset(std::make_shared<const State>(data::read_table(path, options)));
}

Dataset::Dataset(const TensorMap& arrays, const DatasetOptions& options) {
  data::Table table{.source = "the data set", .options = options};
  for (const auto& [name, tensor] : arrays) {
    table.columns.push_back(data::Column::of(name, "the array '" + name + "'", api::array_of(tensor)));
  }
  state_ = std::make_shared<const State>(std::move(table));
}

TensorMap Dataset::arrays() const {
  TensorMap arrays;
  for (const data::Column& column : state_->table.columns) {
    if (column.unreadable.empty()) arrays.emplace(column.name, api::tensor_of(column.array()));
  }
  return arrays;
}

std::vector<std::string> Dataset::files() const {
  const std::vector<data::Column>& columns = state_->table.columns;
  const auto images =
      std::ranges::find_if(columns, [](const data::Column& column) { return column.picture != nullptr; });
  std::vector<std::string> files(images == columns.end() ? 0 : images->rows());
  for (int64_t row = 0; row < std::ssize(files); ++row) files[row] = images->cell(row);
  return files;
}

void save_npz(const std::string& path, const TensorMap& arrays) {
  std::map<std::string, Array> contents;
  for (const auto& [name, tensor] : arrays) contents.emplace(name, api::array_of(tensor));
  data::write_npz(path, contents);
}

}  // namespace burnish
