#pragma once

#include <nanobind/nanobind.h>

#include "burnish/model.h"

namespace burnish::python {

/// Adds Tensor, which goes to and from DLPack arrays with no copy where the layout allows.
void bind_tensors(nanobind::module_& module);

/// Runs a model on a dict of dense NumPy arrays of common types, with no Tensor on the Python side, since that would
/// take longer than a tiny model does. Gives None for any other `inputs`. Outputs of rare types go through `convert`.
nanobind::object run_on_common_arrays(const Model& model, nanobind::handle inputs, nanobind::handle array_type,
                                      nanobind::handle convert);

}  // namespace burnish::python
