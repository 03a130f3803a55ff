#pragma once

#include "data/table.h"

namespace burnish::data {

/// The tokens of a whole file of plain text, as the column "text".
Column read_corpus(const Array& text, const std::string& path, const Tokenizer& tokenizer);

}  // namespace burnish::data
