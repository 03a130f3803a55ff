#include "data/json_lines.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/cells.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Json = nlohmann::ordered_json;

// Deeper nesting is refused before it is parsed, since copying a JSON value recurses.
constexpr int kDeepest = 32;

Shape shape_of(const Json& value, size_t most) {
  Shape shape;
  size_t size = 1;
  for (const Json* inner = &value; inner->is_array() && !inner->empty(); inner = &inner->front()) {
    size *= inner->size();
    if (size > most) return {};  // the lists are ragged, which is found as they are read
    shape.push_back(static_cast<int64_t>(inner->size()));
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
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepest) reject("{}: line {} nests more than {} deep; flatten it", path, line, kDeepest);
    return true;
  };
  // Watching the depth makes parsing much slower.
  const bool may_be_deep = std::ranges::count(text, '[') + std::ranges::count(text, '{') > kDeepest;
  Json object = may_be_deep ? Json::parse(text, limit_depth, false) : Json::parse(text, nullptr, false);
  if (!object.is_object()) {
    reject(
        "{}: line {} is not one whole JSON object; JSON Lines has one on each line, with no NaN and no commas between",
        path, line);
  }
  return object;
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
    const size_t end =
        std::ranges::find_if(rest, [](char byte) { return byte == '\n' || byte == '\r'; }) - rest.begin();
    const std::string_view row = trimmed(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (row.empty()) continue;
    const Json object = parse_object(row, path, line);
    if (sheet.columns.empty()) {
      for (const auto& [key, value] : object.items()) {
        sheet.columns.emplace_back(key, fmt::format("{}, key '{}'", path, key), shape_of(value, row.size()));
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
