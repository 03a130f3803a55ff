#include "tasks/supervised/label_lists.h"

#include <algorithm>
#include <set>

#include "core/errors.h"
#include "data/spool.h"

namespace burnish::tasks {
namespace {

// pandas writes a list as ['a', 'b'].
std::vector<std::string> labels_of_row(const data::Column& column, int64_t row) {
  std::vector<std::string> labels;
  if (const auto* lists = column.as<data::Ragged>()) {
    labels = lists->items(row);
  } else {
    std::string cell = canonical_label(column.texts()(row));
    const bool is_bracketed = cell.starts_with('[') && cell.ends_with(']');
    if (is_bracketed)
      std::erase_if(cell, [](char letter) { return std::string_view("[]'\"").find(letter) != std::string_view::npos; });
    for (size_t begin = 0, end = 0; begin <= cell.size(); begin = end + 1) {
      end = std::min(cell.find_first_of(",;|", begin), cell.size());
      labels.push_back(cell.substr(begin, end - begin));
    }
  }
  for (std::string& label : labels) label = canonical_label(label);
  std::erase(labels, "");
  return labels;
}

}  // namespace

bool holds_label_lists(const data::Column& column, bool splits_text) {
  const auto* lists = column.as<data::Ragged>();
  if (lists == nullptr) return splits_text && column.as<data::Text>() != nullptr;
  if (lists->item != data::Ragged::Item::Number) return lists->item == data::Ragged::Item::Word;
  for (int64_t row = 1, first = std::ssize(lists->items(0)); row < lists->rows; ++row) {
    if (std::ssize(lists->items(row)) != first) return true;
  }
  return false;
}

bool joins_labels(const data::Column& column) {
  constexpr int64_t kRowsLookedAt = 2000;
  if (column.as<data::Text>() == nullptr) return false;
  std::set<std::string> names;
  std::set<std::vector<std::string>> cells;
  std::set<size_t> sizes;
  for (int64_t i = 0, count = std::min(column.rows(), kRowsLookedAt); i < count; ++i) {
    const std::vector<std::string> labels = labels_of_row(column, i * column.rows() / count);
    if (labels.empty()) continue;
    names.insert(labels.begin(), labels.end());
    sizes.insert(labels.size());
    cells.insert(labels);
  }
  return sizes.size() > 1 && cells.size() > names.size();
}

LabelSet labels_in_lists(const data::Column& column) {
  std::set<std::string> labels;
  for (int64_t row = 0; row < column.rows(); ++row)
    std::ranges::copy(labels_of_row(column, row), std::inserter(labels, labels.end()));
  return LabelSet::of({labels.begin(), labels.end()});
}

data::Dense flags_of_lists(const data::Column& column, const Classes& classes, std::string_view advice) {
  const auto match = classes.matcher();
  data::Spool all;
  for (int64_t row = 0; row < column.rows(); ++row) {
    std::string flags(classes.count, 0);
    for (const std::string& label : labels_of_row(column, row)) {
      const std::optional<int64_t> position = match(label);
      if (!position) {
        reject("{}: {} has the label {:?}, which is none of the model's {} classes; correct it{}", column.place,
               column.place_of(row), label, classes.count, advice);
      }
      flags[*position] = 1;
    }
    all.write(flags);
  }
  return {{DType::UInt8, {column.rows(), classes.count}}, all.finish().storage()};
}

}  // namespace burnish::tasks
