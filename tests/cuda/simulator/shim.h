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
#ifdef __HIPCC_RTC__
inline float __shfl_xor(float value, int difference, int width = 64) {
  return simulated_block->exchange(value, difference, width);
}
#else
inline float __shfl_xor_sync(unsigned, float value, int difference, int width = 32) {
  return simulated_block->exchange(value, difference, width);
}
#endif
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
BINARY(fmod)
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
// clang-format on

// CUDA's may be two units off, but for its special cases. These are one unit too small.
template <class Bits, class T>
T one_unit_low(T exact) {
  const bool is_special = !__builtin_isnormal(exact) || fabs(exact) == 1;
  return is_special ? exact : __builtin_bit_cast(T, __builtin_bit_cast(Bits, exact) - 1);
}
inline float pow(float x, float y) { return one_unit_low<unsigned>(__builtin_powf(x, y)); }
inline double pow(double x, double y) { return one_unit_low<unsigned long long>(__builtin_pow(x, y)); }
