#pragma once

#include "burnish/tensor.h"
#include "graph/node.h"

namespace burnish::api {

/// The contents of values, computed together by the tuned back end.
/// One that depends on the arguments of the function being traced is read through that trace.
Arrays contents_of(const ir::Values& values);

/// Computes the tensors if need be, and gives each wherever it is.
Arrays arrays_in_place(const Tensors& tensors);

}  // namespace burnish::api
