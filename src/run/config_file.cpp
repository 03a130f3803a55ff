#include <toml++/toml.h>
#include <algorithm>

#include "burnish/detail/option.h"
#include "core/errors.h"
#include "data/bytes.h"
#include "data/text.h"

namespace burnish::detail::options {
namespace {

std::string value_text(const toml::node& value, const Given& entry) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* whole = value.as_integer()) return fmt::to_string(whole->get());
  if (const auto* number = value.as_floating_point()) return fmt::to_string(number->get());
  if (const auto* truth = value.as_boolean()) return fmt::to_string(truth->get());
  reject("{}: '{}' must be a number, a text in quotes, true or false, or a list of those; correct it", entry.place,
         entry.name);
}

void add_entries(const toml::table& table, const std::string& section, const std::string& path,
                 std::vector<std::pair<uint32_t, Given>>& entries) {
  for (const auto& [key, value] : table) {
    const uint32_t line = key.source().begin.line;
    Given entry{std::string(key.str()), {}, fmt::format("{}: line {}", path, line), section};
    if (const auto* inner = value.as_table()) {
      add_entries(*inner, section.empty() ? entry.name : section + "." + entry.name, path, entries);
      continue;
    }
    if (const auto* list = value.as_array()) {
      for (const toml::node& item : *list) entry.values.push_back(value_text(item, entry));
    } else {
      entry.values = {value_text(value, entry)};
    }
    if (!entry.values.empty()) entries.emplace_back(line, std::move(entry));
  }
}

}  // namespace

std::vector<Given> read_config(const std::string& path) {
  constexpr int64_t kLongest = 1 << 20;
  const Array bytes = data::read_bytes(path);
  if (bytes.size() > kLongest) reject("{}: it is longer than 1 MiB, so it is no file of options; check the path", path);
  std::vector<std::pair<uint32_t, Given>> entries;
  try {
    add_entries(toml::parse(data::text_of(data::decoded_text(bytes, "", path))), "", path, entries);
  } catch (const toml::parse_error& error) {
    reject("{}: line {} is not TOML ({}); write it as in: batch-size = 64, or loss = \"mse\"", path,
           error.source().begin.line, error.description());
  }
  std::ranges::stable_sort(entries, {}, &std::pair<uint32_t, Given>::first);
  std::vector<Given> in_order;
  in_order.reserve(entries.size());
  for (auto& [line, entry] : entries) in_order.push_back(std::move(entry));
  return in_order;
}

}  // namespace burnish::detail::options
