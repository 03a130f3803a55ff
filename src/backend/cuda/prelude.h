#pragma once

#include <string_view>

namespace burnish::cuda {

/// The types and functions that every generated kernel may use. It includes no header.
std::string_view prelude();

}  // namespace burnish::cuda
