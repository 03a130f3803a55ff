#pragma once

#include <cstddef>
#include <memory>

namespace burnish {

/// A cache line, and the widest vector.
constexpr size_t kAlignment = 64;

/// Aligned, uninitialised host memory. A size that the machine cannot give is an Error that says how much was wanted.
std::shared_ptr<void> allocate_bytes(size_t bytes);

/// How many times this process has called allocate_bytes.
size_t allocation_count();

/// The sum of the sizes that it asked for.
size_t allocated_bytes();

}  // namespace burnish
