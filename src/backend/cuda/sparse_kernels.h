#pragma once

#include "backend/cuda/kernels.h"

namespace burnish::cuda {

/// For the products of sparse matrices, in all four of their dtypes. Null for any other op.
Factory sparse_factory_for(const ir::Op& op);

}  // namespace burnish::cuda
