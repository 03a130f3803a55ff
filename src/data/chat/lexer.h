#pragma once

#include "data/chat/value.h"

namespace burnish::data::jinja {

enum class TokenKind { Data, PrintStart, TagStart, Close, Name, Constant, Sign, End };

struct Token {
  TokenKind kind;
  std::string text;  // of a name or a sign
  Value value;       // of data or a constant
  int line;
};

/// With white space trimmed as by Jinja's trim_blocks and lstrip_blocks. `line` follows the work, for a Fault.
std::vector<Token> tokens_of(std::string_view source, int& line);

}  // namespace burnish::data::jinja
