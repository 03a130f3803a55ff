#pragma once

#include <fmt/format.h>

#include "burnish/error.h"

namespace burnish {

/// Throws an InputError: something that the caller can fix.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws an Error: a failure that is not the input's fault.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace burnish
