#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace burnish {

/// Which limit a JSON text passes, such as "nests more than 32 deep". Ask before parsing it: a parsed value takes up to
/// a hundred times the memory of its text, and copying one recurses.
std::optional<std::string> json_excess(std::string_view text);

}  // namespace burnish
