#include "burnish/dataset.h"

#include <algorithm>

#include "api/access.h"
#include "core/errors.h"
#include "data/formats/arrow_table.h"
#include "data/npz.h"
#include "data/tokenizer/unicode.h"

namespace burnish {

struct Dataset::State {
  data::Table table;
};

const data::Table& detail::Access::table(const Dataset& dataset) { return dataset.state_->table; }

Dataset Dataset::load(const std::string& path, const DatasetOptions& options) {
  return Dataset(std::make_shared<const State>(data::read_table(path, options)));
}

Dataset::Dataset(const TensorMap& arrays, const DatasetOptions& options) : Dataset(of(arrays, {}, options)) {}

Dataset Dataset::of(const TensorMap& arrays, const TextMap& texts, const DatasetOptions& options) {
  data::Table table{.source = "the data set", .options = options};
  TextMap all_texts = texts;
  for (const auto& [name, tensor] : arrays) {
    if (texts.contains(name)) reject("the data set has both an array and texts named '{}'; rename one", name);
    if (tensor.dtype() != DType::String) {
      table.columns.push_back(data::Column::of(name, "the array '" + name + "'", api::array_of(tensor)));
    } else if (tensor.rank() > 0 && tensor.size() == tensor.shape()[0]) {
      all_texts[name] = tensor.to_strings();
    } else {
      reject("the array '{}' is {} of strings, where a column has one for each sample; give each column its own name",
             name, to_string(tensor.shape()));
    }
  }
  for (const auto& [name, rows] : all_texts) {
    for (size_t row = 0; row < rows.size(); ++row) {
      if (data::valid_utf8_length(rows[row]) < rows[row].size())
        reject("the texts '{}': row {} is not UTF-8; convert it", name, row);
    }
    table.columns.push_back(data::Column::of(name, "the texts '" + name + "'", rows));
  }
  table.set_ignored_aside();
  return Dataset(std::make_shared<const State>(std::move(table)));
}

Dataset Dataset::from_arrow(ArrowArrayStream& stream, const DatasetOptions& options) {
  data::Table table{.source = "the table", .options = options};
  data::ArrowTable rows(table.source);
  rows.append(stream, table.source);
  table.columns = rows.finish();
  table.set_ignored_aside();
  return Dataset(std::make_shared<const State>(std::move(table)));
}

TensorMap Dataset::arrays() const {
  TensorMap arrays;
  for (const data::Column& column : state_->table.part_for(data::Purpose::Predict).columns) {
    if (const auto* numbers = column.as<data::Dense>()) arrays.emplace(column.name, api::tensor_of(numbers->array()));
  }
  return arrays;
}

std::vector<std::string> Dataset::files() const {
  std::vector<std::string> files;
  for (const data::Column& column : state_->table.part_for(data::Purpose::Predict).columns) {
    const auto* images = column.as<data::Images>();
    const auto* audio = column.as<data::Audio>();
    const data::RowText file = images != nullptr ? images->file : audio != nullptr ? audio->file : nullptr;
    if (!file) continue;
    for (int64_t row = 0; row < column.rows(); ++row) files.push_back(file(row));
    break;
  }
  return files;
}

void save_npz(const std::string& path, const TensorMap& arrays) {
  std::map<std::string, Array> contents;
  for (const auto& [name, tensor] : arrays) contents.emplace(name, api::array_of(tensor));
  data::write_npz(path, contents);
}

}  // namespace burnish
