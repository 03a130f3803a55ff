#include "data/text_columns.h"

#include <algorithm>
#include <cctype>

#include "core/errors.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Columns = std::vector<const Column*>;

// Mostly letters, and several words to a cell. Labels, identifiers and dates are not.
bool looks_like_prose(const Column* column) {
  constexpr int64_t kRowsLookedAt = 64;
  constexpr int64_t kBytesInWideWord = 12;  // for scripts that put no spaces between words
  const int64_t rows = std::min(column->rows(), kRowsLookedAt);
  std::string sample;
  for (int64_t i = 0; i < rows; ++i) sample += trimmed(column->cell(i * column->rows() / rows));
  const int64_t wide = std::ranges::count_if(sample, [](unsigned char byte) { return byte >= 0x80; });
  const int64_t letters = wide + std::ranges::count_if(sample, [](unsigned char byte) { return std::isalpha(byte); });
  return 2 * letters >= std::ssize(sample) && std::ranges::count(sample, ' ') + wide / kBytesInWideWord >= rows;
}

bool has_usual_name(const Column* column) {
  return same_word(column->name, "text") || same_word(column->name, "sentence");
}

Columns those_that(bool (*test)(const Column*), Columns columns) {
  std::erase_if(columns, [&](const Column* column) { return !test(column); });
  return columns;
}

Columns named_columns(const Table& table) {
  Columns named;
  for (const std::string& name : table.options.text_columns) {
    const Column* column = table.find(name);
    if (column == nullptr || !column->cell || column->picture) {
      reject("{}: it has no column of text named '{}'; it holds {}", table.source, name, table.contents());
    }
    named.push_back(column);
  }
  return named;
}

}  // namespace

Columns find_text_columns(const Table& table, const Column* target, bool wants_pair) {
  if (!table.options.text_columns.empty()) return named_columns(table);
  Columns candidates;
  for (const Column& column : table.columns) {
    if (column.is_corpus) return {&column};
    if (column.has_text && &column != target) candidates.push_back(&column);
  }
  Columns usual = those_that(has_usual_name, candidates);
  const bool has_question = table.find("question") != nullptr;  // which goes with the sentence or the text
  if (usual.size() == 1 && !wants_pair && !has_question) return usual;
  Columns prose = those_that(looks_like_prose, candidates);
  return prose.size() >= (wants_pair ? 2U : 1U) ? prose : candidates;
}

}  // namespace burnish::data
