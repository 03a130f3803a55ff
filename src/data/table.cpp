#include "data/table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "core/mapped_file.h"
#include "data/text.h"

namespace burnish::data {

void Table::set_ignored_aside() {
  if (!splits.empty()) return;  // each does so when it is read
  for (const std::string& name : options.ignored_columns) {
    const auto found = std::ranges::find(columns, name, &Column::name);
    if (found == columns.end() && std::ranges::count(ignored, name, &Column::name) > 0) continue;
    if (found == columns.end())
      reject("{}: it has no column '{}' to ignore; it holds {}; correct --ignore-column", source, name, contents());
    ignored.push_back(std::move(*found));
    columns.erase(found);
  }
  if (columns.empty() && !ignored.empty()) reject("{}: all of its columns are ignored; leave some in", source);
}

const Column* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

const Column* Table::find_any(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    for (const Column& column : columns) {
      if (same_word(column.name, name)) return &column;
    }
  }
  return nullptr;
}

std::string Table::contents() const {
  constexpr size_t kMostListed = 12;
  if (columns.size() == 1 && columns[0].as<Images>() != nullptr) return "images in no folders of classes";
  std::string text;
  for (const Column& column : columns | std::views::take(kMostListed)) {
    text += fmt::format("{}'{}' {}", text.empty() ? "" : ", ", column.name,
                        column.as<Dense>() != nullptr ? column.contents() : "(" + column.contents() + ")");
  }
  if (columns.size() > kMostListed) text += fmt::format(" and {} more", columns.size() - kMostListed);
  return text.empty() ? "no arrays" : text;
}

Table Table::part_for(Purpose purpose) const {
  if (splits.empty()) {
    if (!options.split.empty()) reject("{}: it has no splits of its own; leave --split out", source);
    if (purpose != Purpose::Predict) return labelled_rows ? labelled_rows() : *this;
    // Any model may predict on pictures that have boxes.
    Table inputs = *this;
    std::erase_if(inputs.columns, [](const Column& column) { return column.as<Boxes>() != nullptr; });
    return inputs;
  }
  const char* usual = purpose == Purpose::Train ? "train" : splits.contains("validation") ? "validation" : "test";
  const auto chosen = splits.find(options.split.empty() ? usual : split_named(options.split));
  if (chosen == splits.end()) {
    reject("{}: it has no {} split; choose {} with --split", source, options.split.empty() ? usual : options.split,
           fmt::join(std::views::keys(splits), " or "));
  }
  Table part = chosen->second().part_for(purpose);
  part.notes.insert(part.notes.begin(), fmt::format("{}: its {} split is read", source, chosen->first));
  return part;
}

std::optional<Table> Table::validation_split() const {
  if (!splits.contains("validation") || split_named(options.split) == "validation") return std::nullopt;
  return splits.at("validation")().part_for(Purpose::Score);
}

void Table::require_unchanged() const {
  if (std::ranges::none_of(files, [](const Array& file) { return has_changed(file.storage()); })) return;
  reject("{}: it changed while it was in use; leave it as it is until the run ends", source);
}

std::string split_named(std::string_view word) {
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return same_word(word, name); });
  };
  if (is_any({"train", "training"})) return "train";
  if (is_any({"val", "valid", "validation", "dev"})) return "validation";
  return is_any({"test", "testing"}) ? "test" : "";
}

}  // namespace burnish::data
