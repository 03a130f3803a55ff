#include "core/json_limits.h"

#include <fmt/format.h>

namespace burnish {
namespace {

constexpr size_t kLongest = size_t{256} << 20;
constexpr int64_t kDeepest = 32;
constexpr int64_t kMostValues = int64_t{1} << 23;

}  // namespace

std::optional<std::string> json_excess(std::string_view text) {
  if (text.size() > kLongest) return fmt::format("is longer than {} MiB", kLongest >> 20);
  int64_t depth = 0;
  int64_t values = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == '[' || letter == '{' || letter == ',') {
      if (letter != ',' && ++depth > kDeepest) return fmt::format("nests more than {} deep", kDeepest);
      if (++values > kMostValues) return fmt::format("holds more than {} values", kMostValues);
    }
  }
  return std::nullopt;
}

}  // namespace burnish
