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
HWY_INLINE V polynomial(V x, const float (&coefficients)[kCount], float factor = 1) {
  V total = splat(coefficients[kCount - 1] * factor);
  unrolled<kCount - 1>(
      [&](int i) BURNISH_INLINE { total = hn::MulAdd(total, x, splat(coefficients[kCount - 2 - i] * factor)); });
  return total;
}

HWY_INLINE V keeping_nan(V x, V result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE V exp(V x) { return keeping_nan(x, hn::Exp(kTag, hn::Min(x, splat(89)))); }

// x = n ln 2 + rest, for a whole number n. `power` is 2^(n + kShift), which must be a normal number.
template <int kShift>
struct Reduced {
  V rest, power;

  HWY_INLINE explicit Reduced(V x) {
    constexpr float kLn2High = 0.693359375F;  // so few bits that its product with n is exact
    constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
    // Adding this rounds to a whole number, and leaves the power's biased exponent in the last bits.
    constexpr float kRounder = 0x1.8p23F + 127 + kShift;
    const V rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
    const V n = rounded - splat(kRounder);
    rest = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
    power = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded)));
  }

  // A minimax fit, with relative error 2e-8.
  HWY_INLINE V expm1_of_rest() const {
    constexpr float kFit[] = {0.499999981F, 0.166665432F, 0.0416672018F, 0.00836658053F, 0.00138825103F};
    return hn::MulAdd(rest * rest, polynomial(rest, kFit), rest);
  }
};

// For x from -120 to 50, and NaN.
HWY_INLINE V bounded_exp(V x) {
  // A minimax fit, with relative error 1e-7. It is scaled down, so that only the last product can be denormal.
  constexpr float kFit[] = {1, 0.999999705F, 0.499991461F, 0.166676401F, 0.0418983915F, 0.0082902296F};
  const Reduced<50> reduced(x);
  return polynomial(reduced.rest, kFit, 0x1p-50F) * reduced.power;
}

HWY_INLINE V exp_of_nonpositive(V x) { return bounded_exp(at_least(x, splat(-120))); }

// The same for the terms of a sum: what would be denormal is zero.
HWY_INLINE V exp_below_one(V x) {
  const Reduced<0> reduced(x);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.33F)),
                            hn::MulAdd(reduced.expm1_of_rest(), reduced.power, reduced.power));
}

// For x from -20 to 89. It is 2^n expm1(rest) + (2^n - 1), taken at half its size as n may be 128.
HWY_INLINE V bounded_expm1(V x) {
  const Reduced<-1> reduced(x);
  const V near = reduced.expm1_of_rest();
  const V half = hn::MulAdd(near, reduced.power, reduced.power - splat(0.5F));
  return hn::IfThenElse(hn::Eq(reduced.power, splat(0.5F)), near, half + half);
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
  const Reduced<0> reduced(splat(2) * at_most(hn::Abs(x), splat(10)));
  const V growth = hn::MulAdd(reduced.expm1_of_rest(), reduced.power, reduced.power - splat(1));
  return hn::CopySignToAbs(growth / (growth + splat(2)), x);
}

HWY_INLINE V sigmoid(V x) {
  const V power = exp_of_nonpositive(hn::Or(x, hn::SignBit(kTag)));
  return hn::IfNegativeThenElse(x, power, splat(1)) / (power + splat(1));
}

HWY_INLINE V softplus(V x) {
  // log(1 + e) = 2 atanh(s), with s = e / (2 + e) at most a third.
  constexpr float kSeries[] = {1, 1.0F / 3, 1.0F / 5, 1.0F / 7, 1.0F / 9, 1.0F / 11, 1.0F / 13};
  const V power = exp_of_nonpositive(hn::Or(x, hn::SignBit(kTag)));
  const V twice = power / hn::MulAdd(power, splat(0.5F), splat(1));
  return hn::MulAdd(twice, polynomial(twice * twice * splat(0.25F), kSeries), at_least(x, zero()));
}

// factor * erfc(z) exp(z * z), for z = scale * x >= 0. A minimax fit on [0, 11], with relative error 7e-8.
HWY_INLINE V scaled_erfc(V x, float scale = 1, float factor = 1) {
  constexpr float kFit[] = {0.225645893F,  0.226243171F, 0.203319997F,  0.187781038F, 0.0929444376F,
                            0.0688746135F, 0.100660629F, -0.148377025F, 0.0429073175F};
  const V t = splat(1) / hn::MulAdd(x, splat(0.4F * scale), splat(1));
  return t * polynomial(t, kFit, factor);
}

HWY_INLINE V erf(V x) {
  // erf(x) / x in powers of x * x, fitted on [0, 0.75], where 1 - erfc would cancel.
  constexpr float kFit[] = {1.12837917F, -0.376126242F, 0.112834623F, -0.0268392857F, 0.00512459058F, -0.00068276991F};
  const V z = hn::Abs(x);
  const V far = hn::NegMulAdd(scaled_erfc(z), exp_of_nonpositive(hn::Neg(z * z)), splat(1));
  return hn::IfThenElse(hn::Ge(z, splat(0.75F)), hn::CopySignToAbs(far, x), x * polynomial(x * x, kFit));
}

// The normal distribution beyond |x| has the mass `bell * ratio`.
struct NormalTail {
  V magnitude;  // of x, within the range where the density is not zero
  V bell;       // exp(-x * x / 2)
  V ratio;

  HWY_INLINE explicit NormalTail(V x)
      : magnitude(at_most(hn::Abs(x), splat(15))),
        bell(bounded_exp(magnitude * splat(-0.5F) * magnitude)),
        ratio(scaled_erfc(magnitude, 1 / std::numbers::sqrt2_v<float>, 0.5F)) {}
};

HWY_INLINE V gelu(V x) {
  const NormalTail tail(x);
  return hn::NegMulAdd(tail.magnitude * tail.ratio, tail.bell, at_least(x, zero()));
}

HWY_INLINE V gelu_slope(V x) {
  constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const NormalTail tail(x);
  const V on_left = hn::NegMulAdd(tail.magnitude, splat(kPeak), tail.ratio) * tail.bell;
  return hn::IfNegativeThenElse(x, on_left, splat(1) - on_left);
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
