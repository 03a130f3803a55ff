#pragma once

#include <nanobind/nanobind.h>

namespace burnish::python {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Each adds one part of the API to the module, after Tensor and Model.
void bind_checkpoints(nanobind::module_& module);
void bind_training(nanobind::module_& module);
void bind_sparse(nanobind::module_& module);

}  // namespace burnish::python
