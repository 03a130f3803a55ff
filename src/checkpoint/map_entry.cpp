#include <charconv>
#include <optional>

#include "burnish/checkpoint.h"
#include "core/errors.h"

namespace burnish {
namespace {

// Absent unless the text is whole numbers with commas between.
std::optional<Axes> axes_in(std::string_view text) {
  Axes axes;
  for (const char *next = text.data(), *end = next + text.size();; ++next) {
    const auto [stop, error] = std::from_chars(next, end, axes.emplace_back());
    if (error != std::errc() || (stop != end && *stop != ',')) return std::nullopt;
    if (stop == end) return axes;
    next = stop;
  }
}

}  // namespace

Assignment::Assignment(std::string from, std::string to, Axes permutation)
    : from(std::move(from)), to{std::move(to)}, permutation(std::move(permutation)) {}

Assignment Assignment::parse(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    reject("'{}' is no map entry; write FROM=TO, or FROM=TO@1,0 to permute the axes", text);
  }
  const std::string to = text.substr(equals + 1);
  const size_t mark = to.rfind('@');
  const auto axes = mark == std::string::npos ? std::nullopt : axes_in(to.substr(mark + 1));
  return {text.substr(0, equals), axes ? to.substr(0, mark) : to, axes.value_or(Axes{})};
}

}  // namespace burnish
