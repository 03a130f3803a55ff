#pragma once

#include "data/column.h"

// CoNLL: a word on each line with its tags, and a blank line after each sentence.
namespace burnish::data {

/// By the file's suffix, or else because its first lines all end in an entity's tag or in O.
bool is_conll(const Array& text, const std::string& path);

/// A row for each sentence: the lists `tokens` and `tags`, and `columnN` for any other field. A file of words alone has
/// only the first.
std::vector<Column> read_conll(const Array& text, const std::string& path);

}  // namespace burnish::data
