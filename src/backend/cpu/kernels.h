#pragma once

#include <algorithm>

#include "backend/backend.h"
#include "backend/cpu/instruction_set.h"

namespace burnish::cpu {

using backend::Arguments;
using backend::Kernel;
using backend::KernelPtr;
using backend::KernelRequest;
using backend::OperandSpec;

// Each makes the kernel for one family of float32 ops, or gives null for layouts that it cannot read.
KernelPtr make_map(const KernelRequest& request);
KernelPtr make_reduce(const KernelRequest& request);
KernelPtr make_matmul(const KernelRequest& request, Bf16Unit unit);
KernelPtr make_convolution(const KernelRequest& request, Bf16Unit unit);
KernelPtr make_attention(const KernelRequest& request, Bf16Unit unit);
KernelPtr make_vocabulary_loss(const KernelRequest& request, Bf16Unit unit);
KernelPtr make_pooling(const KernelRequest& request);
KernelPtr make_softmax(const KernelRequest& request);
KernelPtr make_layer_norm(const KernelRequest& request);
KernelPtr make_scatter(const KernelRequest& request);
KernelPtr make_adam(const KernelRequest& request);
KernelPtr make_times_blocks(const KernelRequest& request);
KernelPtr make_write_to_cache(const KernelRequest& request);
KernelPtr make_times_cache(const KernelRequest& request);

/// An element-wise function of int64 operands.
KernelPtr make_integer_map(const KernelRequest& request);

// These take every dtype.
KernelPtr make_copy(const KernelRequest& request);
KernelPtr make_gather(const KernelRequest& request);
KernelPtr make_reference(const KernelRequest& request);

/// True if every operand from `first` on is dense.
inline bool all_dense(const KernelRequest& request, size_t first = 0) {
  return std::all_of(request.inputs.begin() + static_cast<int64_t>(first), request.inputs.end(),
                     [](const OperandSpec& input) { return input.layout.is_dense(); });
}

/// How many of the request's threads are worth waking for this many elements of light work.
inline int threads_for(const KernelRequest& request, int64_t elements) {
  constexpr int64_t kElementsPerThread = 8192;
  return static_cast<int>(std::clamp<int64_t>(elements / kElementsPerThread, 1, request.threads));
}

template <class T>
const T* op_as(const KernelRequest& request) {
  return dynamic_cast<const T*>(request.op.get());
}

}  // namespace burnish::cpu
