#include "usage/colour.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

namespace usage {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && variable("TERM") != "dumb"; }

std::string painted(std::string_view text, Colour colour, std::FILE* stream) {
  if (!is_terminal(stream) || !variable("NO_COLOR").empty()) return std::string(text);
  return fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace usage
