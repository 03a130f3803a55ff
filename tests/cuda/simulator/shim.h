#pragma once

// Lets the host's compiler take generated kernels unchanged. It has only what both CUDA and HIP provide, and no
// standard header, so a kernel that needs anything else does not compile.
#include "block.h"

extern "C" {
SimulatedBlock* simulated_block;
}

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static  // blocks run one at a time
#define threadIdx (simulated_block->thread)
#define blockIdx (simulated_block->block)
#define blockDim (simulated_block->threads)
#define __syncthreads() simulated_block->wait_for_block()
#define __shfl_xor_sync(mask, value, difference, width) simulated_block->exchange(value, difference)
#define __umulhi(a, b) ((unsigned)((unsigned long long)(a) * (b) >> 32))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))

// clang-format off
#define UNARY(name) \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name) \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(sqrt) UNARY(erf) UNARY(erfc)
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(fmod)
    // clang-format on
