#pragma once

#include "backend/backend.h"

namespace burnish::backend {

/// The offsets of the layout's lowest element and of the one after its highest. Both are zero if it is empty.
std::pair<int64_t, int64_t> span_of(const Layout& layout);

/// A dense host copy of what a kernel is given, on a device or, with none, on the host.
Array read_operand(const Device* device, const OperandSpec& spec, const void* pointer);
Arrays read_operands(const Device* device, const KernelRequest& request, const Arguments& arguments);

}  // namespace burnish::backend
