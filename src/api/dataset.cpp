#include "burnish/dataset.h"

#include "api/access.h"
#include "core/atomic_file.h"
#include "data/npz.h"

namespace burnish {

struct Dataset::State {
  data::Table table;
};

const data::Table& detail::Access::table(const Dataset& dataset) { return dataset.state_->table; }

Dataset Dataset::load(const std::string& path) {
  return Dataset(std::make_shared<const State>(data::read_table(path)));
}

Dataset::Dataset(const TensorMap& arrays) {
  data::Table table{"the data set"};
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

void save_npz(const std::string& path, const TensorMap& arrays) {
  std::map<std::string, Array> contents;
  for (const auto& [name, tensor] : arrays) contents.emplace(name, api::array_of(tensor));
  data::write_npz(path, contents);
}

void require_writable(const std::string& path) { const AtomicFile never_committed(path); }

}  // namespace burnish
