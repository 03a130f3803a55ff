#pragma once

#include <nanobind/nanobind.h>

namespace burnish::python {

/// Adds Tensor, which goes to and from DLPack arrays with no copy where the layout allows.
void bind_tensors(nanobind::module_& module);

}  // namespace burnish::python
