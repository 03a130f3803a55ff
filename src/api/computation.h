#pragma once

#include "graph/node.h"

namespace burnish::api {

/// The contents of values, computed together by the tuned back end.
/// One that depends on the arguments of the function being traced is read through that trace.
Arrays contents_of(const ir::Values& values);

}  // namespace burnish::api
