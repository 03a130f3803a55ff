#pragma once

#include <nanobind/nanobind.h>

namespace burnish::python {

// Each adds one part of the API to the module, after Tensor and Model.
void bind_checkpoints(nanobind::module_& module);
void bind_command_parts(nanobind::module_& module);
void bind_sparse(nanobind::module_& module);

}  // namespace burnish::python
