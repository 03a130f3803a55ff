#include "data/json_lines.h"

#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "data/cells.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Json = nlohmann::ordered_json;

// Deeper nesting is refused before it is parsed, since copying a JSON value recurses.
constexpr int kDeepest = 32;

struct Field {
  std::string key;
  Shape shape;
  Cells cells;
};

Shape shape_of(const Json& value) {
  Shape shape;
  for (const Json* inner = &value; inner->is_array() && !inner->empty(); inner = &inner->front()) {
    shape.push_back(static_cast<int64_t>(inner->size()));
  }
  return shape;
}

void add_value(Field& field, const Json& value, size_t axis, int64_t line) {
  const bool wants_list = axis < field.shape.size();
  if (value.is_array() != wants_list || (wants_list && std::cmp_not_equal(value.size(), field.shape[axis]))) {
    field.cells.add_fault(
        fmt::format("does not have the first line's shape, {}; pad the lists to one length", to_string(field.shape)),
        line);
  } else if (wants_list) {
    for (const Json& element : value) add_value(field, element, axis + 1, line);
  } else if (value.is_number()) {
    field.cells.add_number(value.get<double>());
  } else if (value.is_boolean()) {
    field.cells.add_number(value.get<bool>() ? 1 : 0);
  } else if (value.is_string()) {
    const std::string_view word = trimmed(value.get_ref<const std::string&>());
    const auto number = parse_number(word);
    number ? field.cells.add_number(*number) : field.cells.add_word(word, line);
  } else {
    field.cells.add_fault(
        fmt::format("holds {}, which is not a number; correct it or remove the line", value.type_name()), line);
  }
}

Json parse_object(std::string_view text, const std::string& path, int64_t line) {
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepest) reject("{}: line {} nests more than {} deep; flatten it", path, line, kDeepest);
    return true;
  };
  Json object = Json::parse(text, limit_depth, false);
  if (!object.is_object()) {
    reject(
        "{}: line {} is not one whole JSON object; JSON Lines has one on each line, with no NaN and no commas between",
        path, line);
  }
  return object;
}

}  // namespace

std::vector<Column> read_json_lines(std::string_view text, const std::string& path) {
  std::vector<Field> fields;
  for (int64_t line = 1; !text.empty(); ++line) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view row = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (row.empty()) continue;
    const Json object = parse_object(row, path, line);
    if (fields.empty()) {
      for (const auto& [key, value] : object.items()) {
        fields.push_back({key, shape_of(value), Cells(key, path, "key '" + key + "'")});
      }
    }
    for (Field& field : fields) {
      const auto found = object.find(field.key);
      if (found == object.end()) {
        field.cells.add_fault("lacks it; add it or remove the line", line);
      } else {
        add_value(field, *found, 0, line);
      }
    }
  }
  std::vector<Column> columns;
  columns.reserve(fields.size());
  for (Field& field : fields) columns.push_back(std::move(field.cells).finish(field.shape));
  return columns;
}

}  // namespace burnish::data
