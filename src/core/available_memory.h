#pragma once

#include <string_view>

namespace burnish {

/// The bytes that this process could still fill: free memory and swap, capped by its cgroups and its address space.
double available_memory();

/// Sizes are floating-point, as those that do not fit can pass what 64 bits count. Small ones cost no look-up.
bool fits_in_memory(double bytes);

/// Ways to need less, for the message of a shortage.
constexpr std::string_view kWorkInParts = "work on a part at a time";
constexpr std::string_view kShrinkTheStep =
    "use a smaller --batch-size (in training, --accumulate keeps the step as large), or train fewer weights with "
    "--lora";

[[noreturn]] void reject_shortage(double bytes, std::string_view what, std::string_view advice);

/// Rejects a size that does not fit. A system that overcommits would grant it, and kill the process later.
void require_memory(double bytes, std::string_view what, std::string_view advice = kWorkInParts);

}  // namespace burnish
