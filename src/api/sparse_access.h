#pragma once

#include "burnish/sparse.h"
#include "ops/sparse/matrix.h"

namespace burnish::sparse {

/// The ways between the public matrix and the one in a graph.
struct MatrixAccess {
  static Matrix matrix(const ir::Sparse& x);
  static ir::Sparse inner(const Matrix& x);
};

}  // namespace burnish::sparse
