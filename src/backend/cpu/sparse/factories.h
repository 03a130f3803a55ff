#pragma once

#include "backend/cpu/kernels.h"

namespace burnish::cpu {

// These take the four dtypes of a sparse matrix, and give null for operands that are not dense.
KernelPtr make_sparse_product(const KernelRequest& request);
KernelPtr make_sparse_dense_product(const KernelRequest& request);

// Gather and Scatter with Add, on a vector of values, and Conj.
KernelPtr make_entry_gather(const KernelRequest& request);
KernelPtr make_entry_sum(const KernelRequest& request);
KernelPtr make_conjugate(const KernelRequest& request);

/// Float32 only.
KernelPtr make_sparse_softmax(const KernelRequest& request);

}  // namespace burnish::cpu
