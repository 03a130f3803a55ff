#include "data/formats/json_lines.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "core/errors.h"
#include "core/json_limits.h"
#include "data/bytes.h"
#include "data/formats/cells.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Json = nlohmann::json;

// Lists of numbers are spooled for as long as each column's have one length. One that differs starts the reading again.
struct LengthsDiffer : std::exception {};

// How many values there are at this depth of lists.
size_t count_at(const Json& value, size_t depth) {
  if (depth == 0) return 1;
  if (!value.is_array()) return 0;
  if (depth == 1) return value.size();
  size_t count = 0;
  for (const Json& element : value) count += count_at(element, depth - 1);
  return count;
}

// From the first list at each depth. Ragged lists, which could claim far more than they hold, are found as they are
// read.
Shape shape_of(const Json& value) {
  constexpr size_t kMostRagged = 4;
  Shape shape;
  size_t size = 1;
  for (const Json* inner = &value; inner->is_array() && !inner->empty(); inner = &inner->front()) {
    size *= inner->size();
    shape.push_back(std::ssize(*inner));
    if (size / kMostRagged > count_at(value, shape.size())) return {};
  }
  return shape;
}

void add_value(Cells& cells, const Json& value, size_t axis, int64_t line) {
  const bool wants_list = axis < cells.row().size();
  if (cells.row().size() == 1 && wants_list && value.is_array() && std::cmp_not_equal(value.size(), cells.row()[0]))
    throw LengthsDiffer();
  if (value.is_array() != wants_list || (wants_list && std::cmp_not_equal(value.size(), cells.row()[axis]))) {
    cells.add_fault(
        fmt::format("does not have the first line's shape, {}; pad the lists to one length", to_string(cells.row())),
        line);
  } else if (wants_list) {
    for (const Json& element : value) add_value(cells, element, axis + 1, line);
  } else if (value.is_number()) {
    cells.add_number(value.get<double>());
  } else if (value.is_boolean()) {
    cells.add_number(value.get<bool>() ? 1 : 0);
  } else if (value.is_string()) {
    const std::string_view word = trimmed(value.get_ref<const std::string&>());
    const auto number = parse_number(word);
    number ? cells.add_number(*number) : cells.add_word(word, line);
  } else if (value.is_null()) {
    cells.add_absence("holds null, which is neither a number nor text; correct it or remove the line", line);
  } else {
    cells.add_fault(
        fmt::format("holds {}, which is neither a number nor text; correct it or remove the line", value.type_name()),
        line);
  }
}

Json parse_object(std::string_view text, const std::string& path, int64_t line) {
  if (const auto excess = json_excess(text)) reject("{}: line {} {}; flatten or split it", path, line, *excess);
  Json object = Json::parse(text, nullptr, false);
  if (!object.is_object()) {
    reject(
        "{}: line {} is not one whole JSON object; JSON Lines has one on each line, with no NaN and no commas between",
        path, line);
  }
  return object;
}

// As they are written. An object that kept their order would take quadratic time to build.
std::vector<std::string> keys_in(std::string_view object) {
  std::vector<std::string> keys;
  std::unordered_set<std::string> seen;
  std::ignore = Json::parse(object, [&](int depth, Json::parse_event_t event, const Json& parsed) {
    const auto* key = depth == 1 && event == Json::parse_event_t::key ? parsed.get_ptr<const std::string*>() : nullptr;
    if (key != nullptr && seen.insert(*key).second) keys.push_back(*key);
    return depth == 0;
  });
  return keys;
}

// A column whose lists are read from the file when they are needed.
struct ListColumn {
  std::optional<Ragged::Item> item;

  void add(Cells& cells, const Json& value, int64_t line) {
    if (!value.is_array()) return cells.add_fault("holds no list, as the first line does; correct it", line);
    cells.add_number(0);
    for (const Json& element : value) {
      using enum Ragged::Item;
      const Ragged::Item kind = element.is_object() ? Record : element.is_string() ? Word : Number;
      if (element.is_null() || element.is_array() || item.value_or(kind) != kind)
        return cells.add_fault("has a list of mixed kinds; give only numbers, only words or only objects", line);
      item = kind;
    }
  }
};

using ListColumns = std::map<size_t, ListColumn>;

void add_object(std::vector<Cells>& columns, ListColumns& lists, const Json& object, int64_t line) {
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto found = object.find(columns[i].name());
    if (found == object.end()) {
      columns[i].add_absence("lacks it; add it or remove the line", line);
    } else if (lists.contains(i)) {
      lists[i].add(columns[i], *found, line);
    } else {
      add_value(columns[i], *found, 0, line);
    }
  }
}

bool is_ragged(const Json& value, bool lengths_differ) {
  if (!value.is_array() || (!value.empty() && value.front().is_array())) return false;
  return lengths_differ || value.empty() || value.front().is_string() || value.front().is_object();
}

Ragged lists_in(const Dense& placeholder, const std::string& key, Ragged::Item item) {
  const auto items = [key, whole_row = placeholder.cells.text](int64_t row) {
    const Json object = Json::parse(whole_row(row));
    std::vector<std::string> texts;
    for (const Json& element : object.value(key, Json::array()))
      texts.push_back(element.is_string() ? element.get<std::string>() : element.dump());
    return texts;
  };
  return {placeholder.rows(), item, items, placeholder.cells.text};
}

// For a column of lists it gives the whole row.
Sheet::CellReader cell_reader(const std::vector<Cells>& columns, const ListColumns& lists, const std::string& path) {
  std::vector<std::string> keys(columns.size());
  std::ranges::transform(columns, keys.begin(), &Cells::name);
  return [keys, lists, path](std::string_view row, size_t column) -> std::string {
    const Json object = Json::parse(row, nullptr, false);
    if (!object.is_object()) reject("{}: it changed while it was in use; leave it as it is until the run ends", path);
    if (lists.contains(column)) return std::string(row);
    const Json value = object.value(keys[column], Json(""));
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
}

std::vector<Column> read_objects(const Array& text, const std::string& path, bool lengths_differ) {
  // Every line takes the room of the first, so a small file could otherwise fill the disk.
  constexpr int64_t kMostGrowth = 64, kSpareBytes = int64_t{64} << 20;
  Sheet sheet(text);
  ListColumns lists;
  Scan scan(text);
  std::string_view rest = text_of(text);
  for (int64_t line = 1; !rest.empty(); ++line, scan.reach(std::to_address(rest.begin()))) {
    const std::string_view start = rest.substr(0, kLongestRow + 1);
    const size_t end =
        std::ranges::find_if(start, [](char byte) { return byte == '\n' || byte == '\r'; }) - start.begin();
    if (end > kLongestRow) reject("{}: line {} is longer than {} MiB; split it", path, line, kLongestRow >> 20);
    const std::string_view row = trimmed(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (row.empty()) continue;
    const Json object = parse_object(row, path, line);
    if (sheet.columns.empty()) {
      require_few_columns(std::ssize(object), path);
      for (const std::string& key : keys_in(row)) {
        const bool is_list = is_ragged(object[key], lengths_differ);
        if (is_list) lists[sheet.columns.size()];
        sheet.columns.emplace_back(key, fmt::format("{}, key '{}'", path, key),
                                   is_list ? Shape() : shape_of(object[key]));
      }
    }
    if (sheet.columns.empty()) continue;
    add_object(sheet.columns, lists, object, line);
    sheet.end_row(row, line);
    if (sheet.spooled_bytes() > kSpareBytes + kMostGrowth * text.size()) {
      reject("{}: the lines up to line {} hold far less than the first; give each the same keys and shapes", path,
             line);
    }
  }
  std::vector<Column> columns = sheet.finish(cell_reader(sheet.columns, lists, path));
  for (const auto& [position, list] : lists) {
    columns[position].values.reset();
    if (const auto* placeholder = columns[position].as<Dense>())
      columns[position].kind = lists_in(*placeholder, columns[position].name, list.item.value_or(Ragged::Item::Word));
  }
  return columns;
}

}  // namespace

std::vector<Column> read_json_lines(const Array& text, const std::string& path) {
  try {
    return read_objects(text, path, false);
  } catch (const LengthsDiffer&) {
    return read_objects(text, path, true);
  }
}

}  // namespace burnish::data
