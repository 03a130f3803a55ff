#pragma once

#include "data/column.h"
#include "data/tokenizer/tokenizer.h"

// Plain text files.
namespace burnish::feed {

/// Tokenizes a text of any length, a part at a time, with CRLF read as LF.
void tokenize_corpus(const Array& text, const data::Tokenizer& tokenizer,
                     const std::function<void(const data::TokenIds&)>& take);

/// The column "text", with a row for each line that is not blank.
data::Column lines_of(const Array& text, const std::string& path);

}  // namespace burnish::feed
