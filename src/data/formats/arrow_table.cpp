#include "data/formats/arrow_table.h"

#include <fmt/ranges.h>

#include <cstring>
#include <unordered_set>

#include "core/errors.h"
#include "data/settings.h"
#include "data/text.h"

namespace burnish::data {
namespace {

template <class Exported>
struct Released : Exported {
  Released() : Exported{} {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    if (this->release != nullptr) this->release(this);
  }
};

// Metadata and a sheet's rows alike are texts, each behind its length.
std::string_view take_counted(const char*& next) {
  uint32_t size = 0;
  std::memcpy(&size, next, sizeof size);
  next += sizeof size + size;
  return {next - size, size};
}

// Hugging Face's description of each column. Absent if there is none.
data::Setting described_features(const ArrowSchema& schema, const std::string& source) {
  if (schema.metadata == nullptr) return {};
  int32_t entries = 0;
  std::memcpy(&entries, schema.metadata, sizeof entries);
  for (const char* next = schema.metadata + sizeof entries; entries > 0; --entries) {
    const std::string_view key = take_counted(next);
    const std::string_view value = take_counted(next);
    if (key == "huggingface") return Setting::parse(value, source + ", its metadata")["info"]["features"];
  }
  return {};
}

std::vector<std::string> class_names_in(const Setting& feature) {
  if (feature["feature"]) return class_names_in(feature["feature"]);
  if (feature.is_list() && feature.list().size() == 1) return class_names_in(feature.list()[0]);
  std::vector<std::string> names;
  if (!feature["_type"].is_text() || feature["_type"].text() != "ClassLabel") return names;
  for (const Setting& name : feature["names"].list()) names.push_back(name.text());
  return names;
}

// pandas adds its index as a column.
bool is_pandas_index(std::string_view name) {
  return name.empty() || name.starts_with("__index_level_") || name.starts_with("Unnamed: ");
}

// A column of nothing but nulls, or of whole numbers, may be one of numbers in the next file.
std::string layout_of(const ArrowSchema& schema, const Setting& features) {
  const ArrowKind kind = kind_of(schema);
  const std::string name = schema.name != nullptr ? schema.name : "";
  std::string text =
      fmt::format("{:?} {} {} (", name, kind <= ArrowKind::Text ? "" : schema.format, class_names_in(features));
  for (int64_t i = 0; i < schema.n_children; ++i) {
    const ArrowSchema& child = *schema.children[i];
    if (kind == ArrowKind::List) {
      text += fmt::to_string(static_cast<int>(kind_of(child)));
      text += child.n_children > 0 ? layout_of(child, {}) : "";
    } else if (!is_pandas_index(child.name)) {
      text += layout_of(child, features[child.name]);
    }
  }
  return text + ")";
}

std::string counted_cell(std::string_view row, size_t column) {
  const char* next = row.data();
  for (size_t i = 0; i < column; ++i) take_counted(next);
  return std::string(take_counted(next));
}

}  // namespace

void ArrowTable::add_columns(const ArrowSchema& schema) {
  require_few_columns(schema.n_children, source_);
  const Setting features = described_features(schema, source_);
  std::unordered_set<std::string> names;
  for (int64_t i = 0; i < schema.n_children; ++i) {
    const std::string name = schema.children[i]->name;
    if (!names.insert(name).second) reject("{}: two columns are named '{}'; rename one", source_, name);
    if (is_pandas_index(name)) continue;
    const ArrowColumn& column = columns_.emplace_back(*schema.children[i], class_names_in(features[name]));
    sheet_.columns.emplace_back(name, fmt::format("{}, column '{}'", source_, name), column.row()).counts_rows = true;
  }
}

void ArrowTable::add_row(const ArrowCell& row) {
  const int64_t start = texts_.size();
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string text = columns_[i].add(row[fields_[i]], rows_, sheet_.columns[i], bulk_);
    if (text.size() > kLongestRow)
      reject("{}: row {} (rows count from 0) has a cell of over {} MiB; split it", source_, rows_, kLongestRow >> 20);
    texts_.add(static_cast<uint32_t>(text.size()));
    texts_.write(text);
  }
  sheet_.end_row(start, texts_.size() - start, rows_++);
}

void ArrowTable::append(ArrowArrayStream& given, const std::string& place) {
  if (given.release == nullptr) reject("{}: its stream has been read already; make another", place);
  Released<ArrowArrayStream> stream;
  static_cast<ArrowArrayStream&>(stream) = given;
  given.release = nullptr;
  const auto require_success = [&](int status) {
    if (status == 0) return;
    const char* fault = stream.get_last_error(&stream);
    reject("{}: it cannot be read: {}; write it again", place, fault != nullptr ? fault : std::strerror(status));
  };
  Released<ArrowSchema> schema;
  require_success(stream.get_schema(&stream, &schema));
  if (kind_of(schema) != ArrowKind::Struct)
    reject("{}: it is one column, where a table is needed; put it in one", place);
  const std::string layout = layout_of(schema, described_features(schema, place));
  if (layout_.empty()) add_columns(schema);
  if (!layout_.empty() && layout != layout_)
    reject("{}: its columns are not those of the files before it; give the files of one data set", place);
  layout_ = layout;
  fields_.clear();
  for (int64_t i = 0; i < schema.n_children; ++i) {
    if (!is_pandas_index(schema.children[i]->name)) fields_.push_back(i);
  }
  while (true) {
    Released<ArrowArray> batch;
    require_success(stream.get_next(&stream, &batch));
    if (batch.release == nullptr) return;
    for (int64_t row = 0; row < batch.length && !columns_.empty(); ++row) add_row({schema, batch, row});
  }
}

std::vector<Column> ArrowTable::finish() {
  if (rows_ == 0) reject("{}: it has no rows of data; give at least one", source_);
  sheet_.set_text(texts_.finish());
  const Array bulk = bulk_.size() > 0 ? bulk_.finish() : Array();
  std::vector<Column> columns = sheet_.finish(counted_cell);
  for (size_t i = 0; i < columns.size(); ++i) columns_[i].finish(columns[i], bulk);
  return columns;
}

}  // namespace burnish::data
