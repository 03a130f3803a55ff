#pragma once

#include <string_view>

#include "burnish/export.h"

namespace burnish {

/// The library's, such as "0.1.0".
BURNISH_API std::string_view version();

}  // namespace burnish
