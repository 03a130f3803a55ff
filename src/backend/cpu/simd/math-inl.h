// Included once for each instruction set, so the guard toggles.
#if defined(BURNISH_SIMD_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_MATH
#undef BURNISH_SIMD_MATH
#else
#define BURNISH_SIMD_MATH
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cfloat>
#include <numbers>

#include "backend/cpu/simd/vectors-inl.h"

// Highway's functions are right only within their stated ranges. These are right for every float.
HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {

template <size_t kCount>
HWY_INLINE V polynomial(V x, const float (&coefficients)[kCount]) {
  V total = splat(coefficients[kCount - 1]);
  unrolled<kCount - 1>([&](int i)
                           BURNISH_INLINE { total = hn::MulAdd(total, x, splat(coefficients[kCount - 2 - i])); });
  return total;
}

HWY_INLINE V keeping_nan(V x, V result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE V exp(V x) { return keeping_nan(x, hn::Exp(kTag, hn::Min(x, splat(89)))); }

constexpr float kLn2High = 0.693359375F;  // so few bits that its product with an exponent is exact
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

// For x <= 0, in half the instructions of `exp`. What would be denormal is zero.
HWY_INLINE V exp_below_one(V x) {
  // A minimax fit of exp(r) for |r| <= ln(2) / 2, with relative error 2e-9.
  constexpr float kFit[] = {1, 1, 0.49999994F, 0.166664287F, 0.0416680165F, 0.00837437063F, 0.00138434069F};
  // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  const V rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const V n = rounded - splat(kRounder);
  const V r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const V power = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.33F)), polynomial(r, kFit) * power);
}

// For x from -20 to 89. With x = n ln 2 + r it is 2^n expm1(r) + (2^n - 1), taken at half its size as n may be 128.
HWY_INLINE V bounded_expm1(V x) {
  constexpr float kSeries[] = {1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040};
  const hn::RebindToSigned<Tag> integers;
  const auto exponent = hn::NearestInt(x * splat(std::numbers::log2e_v<float>));
  const V n = hn::ConvertTo(kTag, exponent);
  const V r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const V near = hn::MulAdd(r * r, polynomial(r, kSeries), r);
  const V half_power = hn::BitCast(kTag, hn::ShiftLeft<23>(exponent + hn::Set(integers, 126)));
  const V half = hn::MulAdd(near, half_power, half_power - splat(0.5F));
  return hn::IfThenElse(hn::Eq(n, zero()), near, half + half);
}

HWY_INLINE V expm1(V x) { return keeping_nan(x, bounded_expm1(hn::Min(hn::Max(x, splat(-20)), splat(89)))); }

// `inner` is the logarithm of `x` wherever that is finite and positive.
HWY_INLINE V with_log_limits(V x, V inner) {
  const V outside =
      hn::IfThenElse(hn::Eq(x, zero()), splat(-INFINITY), hn::IfThenElse(hn::Lt(x, zero()), splat(NAN), x));
  return hn::IfThenElse(hn::And(hn::Gt(x, zero()), hn::Lt(x, splat(INFINITY))), inner, outside);
}

HWY_INLINE V log(V x) { return with_log_limits(x, hn::Log(kTag, x)); }

// The quotient undoes the rounding of 1 + x.
HWY_INLINE V log1p(V x) {
  const V sum = x + splat(1);
  const V inner = hn::Log(kTag, sum) * (x / (sum - splat(1)));
  return with_log_limits(sum, hn::IfThenElse(hn::Eq(sum, splat(1)), x, inner));
}

HWY_INLINE V tanh(V x) {
  const V power = bounded_expm1(splat(2) * hn::Min(hn::Abs(x), splat(10)));
  return keeping_nan(x, hn::CopySignToAbs(power / (power + splat(2)), x));
}

HWY_INLINE V sigmoid(V x) {
  const V power = hn::Exp(kTag, hn::Neg(hn::Abs(x)));
  return keeping_nan(x, hn::IfThenElse(hn::Lt(x, zero()), power, splat(1)) / (power + splat(1)));
}

HWY_INLINE V softplus(V x) {
  // log(1 + e) = 2 atanh(s), with s = e / (2 + e) at most a third.
  constexpr float kSeries[] = {1, 1.0F / 3, 1.0F / 5, 1.0F / 7, 1.0F / 9, 1.0F / 11, 1.0F / 13};
  const V power = hn::Exp(kTag, hn::Neg(hn::Abs(x)));
  const V twice = power / hn::MulAdd(power, splat(0.5F), splat(1));
  return hn::MulAdd(twice, polynomial(twice * twice * splat(0.25F), kSeries), at_least(x, zero()));
}

// erfc(z) exp(z * z) for z >= 0. A minimax fit on [0, 11], with relative error 7e-8.
HWY_INLINE V scaled_erfc(V z) {
  constexpr float kFit[] = {0.225645893F,  0.226243171F, 0.203319997F,  0.187781038F, 0.0929444376F,
                            0.0688746135F, 0.100660629F, -0.148377025F, 0.0429073175F};
  const V t = splat(1) / hn::MulAdd(z, splat(0.4F), splat(1));
  return t * polynomial(t, kFit);
}

HWY_INLINE V erf(V x) {
  // erf(x) / x in powers of x * x, fitted on [0, 0.75], where 1 - erfc would cancel.
  constexpr float kFit[] = {1.12837917F, -0.376126242F, 0.112834623F, -0.0268392857F, 0.00512459058F, -0.00068276991F};
  const V z = hn::Abs(x);
  const V far = hn::NegMulAdd(scaled_erfc(z), hn::Exp(kTag, hn::Neg(z * z)), splat(1));
  return hn::IfThenElse(hn::Ge(z, splat(0.75F)), hn::CopySignToAbs(far, x), x * polynomial(x * x, kFit));
}

struct Normal {
  V bounded;  // x, within the range where the density is not zero
  V bell;     // exp(-x * x / 2)
  V cdf;
};

HWY_INLINE Normal normal(V x) {
  const V magnitude = at_most(hn::Abs(x), splat(15));
  const V bell = hn::Exp(kTag, magnitude * magnitude * splat(-0.5F));
  const V tail = scaled_erfc(magnitude * splat(1 / std::numbers::sqrt2_v<float>)) * splat(0.5F) * bell;
  return {hn::CopySignToAbs(magnitude, x), bell, hn::IfThenElse(hn::Lt(x, zero()), tail, splat(1) - tail)};
}

HWY_INLINE V gelu(V x) { return at_least(x, splat(-FLT_MAX)) * normal(x).cdf; }

HWY_INLINE V gelu_slope(V x) {
  const Normal n = normal(x);
  return hn::MulAdd(n.bounded * n.bell, splat(std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>), n.cdf);
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
