#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace usage {

enum class Colour { Red = 31, Green = 32 };

/// False for a file, a pipe and a dumb terminal.
bool is_terminal(std::FILE* stream);

/// The text as it should go to the stream: in colour on a terminal, unless NO_COLOR is set.
std::string painted(std::string_view text, Colour colour, std::FILE* stream);

}  // namespace usage
