#pragma once

#include "burnish/sparse.h"
#include "ops/sparse/matrix.h"

namespace burnish::detail {

/// The ways between the public matrix and the one in a graph.
struct MatrixAccess {
  static sparse::Matrix matrix(const ir::Sparse& x);
  static ir::Sparse inner(const sparse::Matrix& x);
};

}  // namespace burnish::detail
