#include "feed/text_columns.h"

#include <algorithm>
#include <cctype>

#include "core/errors.h"
#include "data/text.h"

namespace burnish::feed {
namespace {

std::vector<std::string> some_cells(const data::Column* column) {
  constexpr int64_t kRowsLookedAt = 64;
  const data::Text& text = *column->as<data::Text>();
  std::vector<std::string> cells;
  for (int64_t i = 0, count = std::min(text.rows, kRowsLookedAt); i < count; ++i)
    cells.emplace_back(data::trimmed(text.at(i * text.rows / count)));
  return cells;
}

// Mostly letters, and several words to a cell. Labels, identifiers and dates are not.
bool looks_like_prose(const data::Column* column) {
  constexpr int64_t kBytesInWideWord = 12;  // for scripts that put no spaces between words
  const std::vector<std::string> cells = some_cells(column);
  std::string sample;
  for (const std::string& cell : cells) sample += cell;
  const int64_t wide = std::ranges::count_if(sample, [](unsigned char byte) { return byte >= 0x80; });
  const int64_t letters = wide + std::ranges::count_if(sample, [](unsigned char byte) { return std::isalpha(byte); });
  return 2 * letters >= std::ssize(sample) &&
         std::ranges::count(sample, ' ') + wide / kBytesInWideWord >= std::ssize(cells);
}

bool looks_like_identifier(const data::Column* column) {
  const auto has_digit_and_no_space = [](const std::string& cell) {
    return cell.find(' ') == std::string::npos && cell.find_first_of("0123456789") != std::string::npos;
  };
  return data::same_word(column->name, "id") || column->name.ends_with("_id") ||
         std::ranges::all_of(some_cells(column), has_digit_and_no_space);
}

// Data sets often spell their label out beside its number. As a text it would give the answer away.
bool spells_out_label(const data::Column* column) {
  const auto has = [&](std::string_view word) { return column->name.find(word) != std::string::npos; };
  return has("label") || has("class") || has("category") || has("intent");
}

bool has_usual_name(const data::Column* column) {
  return data::same_word(column->name, "text") || data::same_word(column->name, "sentence");
}

// Those that the options or the recipe name. Empty if neither decides.
Columns named_columns(const data::Table& table, const std::vector<std::string>& recorded) {
  const bool is_asked = !table.options.text_columns.empty();
  Columns named;
  for (const std::string& name : is_asked ? table.options.text_columns : recorded) {
    const data::Column* column = table.find(name);
    if (column == nullptr && !is_asked) return {};
    if (column == nullptr || column->as<data::Images>() != nullptr)
      reject("{}: it has no column of text named '{}'; it holds {}", table.source, name, table.contents());
    named.push_back(column);
  }
  return named;
}

// A column with a usual name that cannot be read is among them, so that its fault is reported.
Columns columns_of_words(const data::Table& table, const Columns& targets) {
  Columns candidates;
  for (const data::Column& column : table.columns) {
    if (std::ranges::count(targets, &column) > 0) continue;
    if (has_usual_name(&column) && column.as<data::Unreadable>() != nullptr) column.texts();
    if (column.as<data::Text>() != nullptr) candidates.push_back(&column);
  }
  return candidates;
}

}  // namespace

Columns find_text_columns(const data::Table& table, const Columns& targets, const std::vector<std::string>& recorded) {
  if (Columns named = named_columns(table, recorded); !named.empty()) return named;
  Columns prose = columns_of_words(table, targets);
  std::erase_if(prose, [](const data::Column* column) {
    return !has_usual_name(column) && (!looks_like_prose(column) || spells_out_label(column));
  });
  return prose.empty() ? all_text_columns(table, targets) : prose;
}

Columns all_text_columns(const data::Table& table, const Columns& targets, const std::vector<std::string>& recorded) {
  if (Columns named = named_columns(table, recorded); !named.empty()) return named;
  const Columns candidates = columns_of_words(table, targets);
  Columns texts = candidates;
  std::erase_if(texts, [](const data::Column* column) {
    return !has_usual_name(column) && (looks_like_identifier(column) || spells_out_label(column));
  });
  return texts.empty() ? candidates : texts;
}

std::string names_of(const Columns& columns) {
  std::string text;
  for (const data::Column* column : columns) text += fmt::format("{}'{}'", text.empty() ? "" : " and ", column->name);
  return text;
}

}  // namespace burnish::feed
