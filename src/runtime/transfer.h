#pragma once

#include "runtime/function.h"

// Arrays on devices. With a target on the CPU, all of this is host memory.
namespace burnish::runtime {

/// Null for the CPU.
const Device* device_of(const Target& target);

Array uninitialized_on(const Device* device, const Type& type);

/// These share the bytes if they are already there.
Array to_device(const Array& array, const Device* device);
Array to_host(const Array& array);

/// Copies between two arrays of one type, wherever each is. A copy to a device is queued behind the work before it,
/// and a copy from one waits for that work. Either way, `from` may be changed on return.
void transfer(const Array& to, const Array& from);

/// Replaces `replicas[r][i]` by its sum over `r`. Each replica is on a GPU of its own, in float32 or float64.
void all_reduce(const std::vector<Arrays>& replicas);

}  // namespace burnish::runtime
