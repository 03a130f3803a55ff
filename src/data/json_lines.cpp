#include "data/json_lines.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "core/errors.h"
#include "core/json_limits.h"
#include "data/bytes.h"
#include "data/cells.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Json = nlohmann::json;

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
  } else {
    cells.add_fault(fmt::format("holds {}, which is not a number; correct it or remove the line", value.type_name()),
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

void add_object(std::vector<Cells>& columns, const Json& object, int64_t line) {
  for (Cells& cells : columns) {
    const auto found = object.find(cells.name());
    if (found == object.end()) {
      cells.add_fault("lacks it; add it or remove the line", line);
    } else {
      add_value(cells, *found, 0, line);
    }
    if (found == object.end() || !(found->is_string() || found->is_number())) {
      cells.add_text_fault("has no text for it; add some or remove the line", line);
    }
  }
}

Sheet::CellReader cell_reader(const std::vector<Cells>& columns, const std::string& path) {
  std::vector<std::string> keys(columns.size());
  std::ranges::transform(columns, keys.begin(), &Cells::name);
  return [keys, path](std::string_view row, size_t column) -> std::string {
    const Json object = Json::parse(row, nullptr, false);
    if (!object.is_object()) reject("{}: it changed while it was in use; leave it as it is until the run ends", path);
    const Json value = object.value(keys[column], Json(""));
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
}

}  // namespace

std::vector<Column> read_json_lines(const Array& text, const std::string& path) {
  // Every line takes the room of the first, so a small file could otherwise fill the disk.
  constexpr int64_t kMostGrowth = 64, kSpareBytes = int64_t{64} << 20;
  Sheet sheet(text);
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
        sheet.columns.emplace_back(key, fmt::format("{}, key '{}'", path, key), shape_of(object[key]));
      }
    }
    if (sheet.columns.empty()) continue;
    add_object(sheet.columns, object, line);
    sheet.end_row(row);
    if (sheet.spooled_bytes() > kSpareBytes + kMostGrowth * text.size()) {
      reject("{}: the lines up to line {} hold far less than the first; give each the same keys and shapes", path,
             line);
    }
  }
  return sheet.finish(cell_reader(sheet.columns, path));
}

}  // namespace burnish::data
