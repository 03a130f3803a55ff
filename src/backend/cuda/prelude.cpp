#include "backend/cuda/prelude.h"

namespace burnish::cuda {
namespace {

// The formulas follow those of graph/functions.cpp, and the conversions those of core/array.cpp.
constexpr std::string_view kPrelude = R"(
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
#define DEVICE static __device__ __forceinline__

// Elements that move in one instruction.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};
template <int N, class T>
DEVICE Pack<T, N> pack_at(const T* first) { return *(const Pack<T, N>*)first; }
template <int N, class T>
DEVICE void put_pack(T* first, const Pack<T, N>& pack) { *(Pack<T, N>*)first = pack; }

// The same where memory holds another type than registers do.
template <class T, int N, class Stored>
DEVICE Pack<T, N> load_as(const Stored* first) {
  const Pack<Stored, N> stored = pack_at<N>(first);
  Pack<T, N> pack;
  for (int lane = 0; lane < N; ++lane) pack.at[lane] = stored.at[lane];
  return pack;
}
template <int N, class T, class Stored>
DEVICE void store(Stored* first, const Pack<T, N>& pack) {
  Pack<Stored, N> stored;
  for (int lane = 0; lane < N; ++lane) stored.at[lane] = pack.at[lane];
  put_pack(first, stored);
}

template <class T, int N>
struct Table {
  T at[N];
};

// Divides a number that is not negative by multiplying, since a GPU has no instruction for it.
struct Divisor {
  int value;
  u32 multiplier, shift;
};
DEVICE int operator/(int n, const Divisor& d) { return (int)((__umulhi((u32)n, d.multiplier) + (u32)n) >> d.shift); }
DEVICE int operator%(int n, const Divisor& d) { return n - n / d * d.value; }
DEVICE int operator*(int n, const Divisor& d) { return n * d.value; }
DEVICE bool is_within(int n, int length) { return (u32)n < (u32)length; }
DEVICE bool is_within(int n, const Divisor& length) { return (u32)n < (u32)length.value; }

DEVICE int thread_number() { return (int)(blockIdx.x * blockDim.x + threadIdx.x); }
DEVICE float infinity() { return __uint_as_float(0x7F800000u); }

template <class T>
DEVICE T larger(T a, T b) { return b != b || a < b ? b : a; }
template <class T>
DEVICE T smaller(T a, T b) { return b != b || b < a ? b : a; }
template <class T>
DEVICE T sign_of(T x) { return x > 0 ? (T)1 : x < (T)0 ? (T)-1 : x; }

template <class T>
DEVICE T logistic(T x) {
  const T e = exp(-fabs(x));
  return (x >= 0 ? (T)1 : e) / (1 + e);
}
template <class T>
DEVICE T softplus(T x) { return (x > 0 ? x : (T)0) + log1p(exp(-fabs(x))); }
template <class T>
DEVICE T normal_cdf(T x) { return erfc(x * (T)-0.70710678118654752440) * (T)0.5; }
template <class T>
DEVICE T gelu(T x) { return x == -infinity() ? (T)0 : x * normal_cdf(x); }
template <class T>
DEVICE T gelu_slope(T x) {
  return normal_cdf(x) + (fabs(x) == infinity() ? (T)0 : x * (T)0.39894228040143267794 * exp(x * x * (T)-0.5));
}
template <class T>
DEVICE T gate(T tangent, T y, T low, T high) {
  return (low != -infinity() && y <= low) || (high != infinity() && y >= high) ? (T)0 : tangent;
}

DEVICE i64 quotient(i64 a, i64 b) { return b == 0 ? 0 : b == -1 ? (i64)(0 - (u64)a) : a / b; }
DEVICE u64 quotient(u64 a, u64 b) { return b == 0 ? 0 : a / b; }
DEVICE i64 left_over(i64 a, i64 b) { return b == 0 || b == -1 ? 0 : a % b; }
DEVICE u64 left_over(u64 a, u64 b) { return b == 0 ? 0 : a % b; }
DEVICE u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}
DEVICE i64 power(i64 base, i64 exponent) {
  return exponent < 0 && base != 1 && base != -1 ? 0 : (i64)power((u64)base, (u64)exponent);
}

// A GPU's pow may be two units off, and a conversion would then take 3 to the power 1 for 2. So a whole number's power
// is computed in integers where it is whole too.
template <class T>
DEVICE T real_power(T base, T exponent) {
  const T rough = pow(base, exponent);
  if (base != rint(base) || !(exponent > 0 && fabs(base) > 1 && fabs(base) < (T)9e18 && fabs(rough) < (T)9e18)) return rough;
  for (; exponent != rint(exponent); exponent *= 2) {
    const T root = rint(sqrt(base));
    if ((i64)root * (i64)root != (i64)base) return rough;
    base = root;
  }
  return (T)power((i64)base, (i64)exponent);
}

// Kernels are compiled with no other fusing of products into sums.
DEVICE float plus_product(float total, float a, float b) { return fma(a, b, total); }
DEVICE double plus_product(double total, double a, double b) { return fma(a, b, total); }
DEVICE u64 plus_product(u64 total, u64 a, u64 b) { return total + a * b; }

// The bits of the integer that a float converts to, in a type whose largest value is `most`.
DEVICE u64 to_integer(double x, u64 most) {
  if (x != x) return 0;
  if (x <= -9223372036854775808.0) return 1ull << 63;
  if (x < 9223372036854775808.0) return (u64)(i64)x;
  return most == ~0ull && x < 18446744073709551616.0 ? (u64)x : most;
}

// Rounding to odd first makes a second, coarser rounding exact.
DEVICE float to_odd(float x) { return x; }
DEVICE float to_odd(double x) {
  const float nearest = (float)x;
  if ((double)nearest == x || x != x) return nearest;
  return __uint_as_float((__float_as_uint(nearest) - (fabs((double)nearest) > fabs(x) ? 1 : 0)) | 1);
}
DEVICE u16 float16_bits(float x) {
  const u32 sign = __float_as_uint(x) >> 16 & 0x8000, bits = __float_as_uint(x) & 0x7FFFFFFF;
  if (x != x) return (u16)(sign | 0x7E00);
  if (fabs(x) >= 65520.0f) return (u16)(sign | 0x7C00);
  if (fabs(x) < 6.103515625e-5f) return (u16)(sign | (u32)rint(fabs(x) * 16777216.0f));
  return (u16)(sign | (bits - 0x38000000 + 0xFFF + (bits >> 13 & 1)) >> 13);
}
DEVICE float float16_value(u32 bits) {
  const u32 exponent = bits >> 10 & 31, fraction = bits & 1023;
  const u32 magnitude = exponent == 0 ? __float_as_uint((float)fraction * 5.9604644775390625e-8f)
                                      : (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  return __uint_as_float((bits & 0x8000) << 16 | magnitude);
}
DEVICE u16 bfloat16_bits(float x) {
  const u32 bits = __float_as_uint(x);
  return (u16)(x != x ? (bits >> 16 & 0x8000) | 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}
DEVICE float bfloat16_value(u32 bits) { return __uint_as_float(bits << 16); }

// A bfloat16 in memory, which is read and written as a float.
struct b16 {
  u16 bits;
  __device__ operator float() const { return bfloat16_value(bits); }
  __device__ void operator=(float x) { bits = bfloat16_bits(x); }
};

DEVICE void report_fault(i64 value, i64* fault, int site) {
  if (fault[0] != 0 && fault[0] != site) return;
  fault[1] = value;
  fault[0] = site;
}

// An index in [0, length), or -1 for one out of range, which is reported to the host.
DEVICE i64 checked_index(i64 index, i64 length, i64* fault, int site) {
  if (index >= -length && index < length) return index < 0 ? index + length : index;
  report_fault(index, fault, site);
  return -1;
}

// Among 32 threads, which are a warp on NVIDIA's GPUs and half of a wavefront on AMD's.
DEVICE float from_lane(float x, int difference) {
#if defined(__HIPCC_RTC__) || defined(__HIP__)
  return __shfl_xor(x, difference, 32);
#else
  return __shfl_xor_sync(0xFFFFFFFFu, x, difference, 32);
#endif
}

// The sum or the largest over a team, for each of its threads. A team is 32 threads or the whole block.
template <int kTeam, bool kLargest = false>
DEVICE float across_team(float x) {
  for (int difference = 16; difference > 0; difference /= 2) {
    const float other = from_lane(x, difference);
    x = kLargest ? larger(x, other) : x + other;
  }
  if (kTeam == 32) return x;
  __shared__ float parts[32];
  __syncthreads();
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = x;
  __syncthreads();
  x = parts[0];
  for (int part = 1; part < kTeam / 32; ++part) x = kLargest ? larger(x, parts[part]) : x + parts[part];
  return x;
}
)";

}  // namespace

std::string_view prelude() { return kPrelude; }

}  // namespace burnish::cuda
