#pragma once

#include <string_view>

// A model's want of memory, told with how much it needs and how to need less.
namespace burnish {

[[noreturn]] void reject_shortage(double bytes, std::string_view what);

/// Rejects `bytes` more than the process holds now, if they do not fit.
void require_room(double bytes, std::string_view what);

}  // namespace burnish
