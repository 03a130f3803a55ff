#include "backend/cpu/simd/functions.h"

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/functions.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE V truth(hn::Mask<Tag> mask) { return hn::IfThenElseZero(mask, splat(1)); }

template <ir::Fn kFn>
HWY_INLINE V value_of(const V* arguments) {
  using enum ir::Fn;
  const auto x = [&](int position) BURNISH_INLINE { return arguments[position]; };
  // clang-format off
  if constexpr (kFn == Neg) return hn::Neg(x(0));
  if constexpr (kFn == Abs) return hn::Abs(x(0));
  if constexpr (kFn == Sign) return hn::IfThenElse(hn::Gt(hn::Abs(x(0)), zero()), hn::CopySignToAbs(splat(1), x(0)), x(0));
  if constexpr (kFn == Floor) return hn::Floor(x(0));
  if constexpr (kFn == Ceil) return hn::Ceil(x(0));
  if constexpr (kFn == Round) return hn::Round(x(0));
  if constexpr (kFn == Exp) return exp(x(0));
  if constexpr (kFn == Expm1) return expm1(x(0));
  if constexpr (kFn == Log) return log(x(0));
  if constexpr (kFn == Log1p) return log1p(x(0));
  if constexpr (kFn == Sqrt) return hn::Sqrt(x(0));
  if constexpr (kFn == Tanh) return tanh(x(0));
  if constexpr (kFn == Erf) return erf(x(0));
  if constexpr (kFn == Sigmoid) return sigmoid(x(0));
  if constexpr (kFn == Softplus) return softplus(x(0));
  if constexpr (kFn == Gelu) return gelu(x(0));
  if constexpr (kFn == GeluSlope) return gelu_slope(x(0));
  if constexpr (kFn == Add) return x(0) + x(1);
  if constexpr (kFn == Sub) return x(0) - x(1);
  if constexpr (kFn == Mul || kFn == And) return x(0) * x(1);
  if constexpr (kFn == Div) return x(0) / x(1);
  if constexpr (kFn == Max || kFn == Or) return keeping_nan(x(1), at_least(x(0), x(1)));
  if constexpr (kFn == Min) return keeping_nan(x(1), at_most(x(0), x(1)));
  if constexpr (kFn == Xor) return truth(hn::Ne(x(0), x(1)));
  if constexpr (kFn == Equal) return truth(hn::Eq(x(0), x(1)));
  if constexpr (kFn == Less) return truth(hn::Lt(x(0), x(1)));
  if constexpr (kFn == LessEqual) return truth(hn::Le(x(0), x(1)));
  if constexpr (kFn == Scale) return hn::IfThenZeroElse(hn::Eq(x(0), zero()), x(0) * x(1));
  if constexpr (kFn == Select) return hn::IfThenElse(hn::Eq(x(0), zero()), x(2), x(1));
  if constexpr (kFn == Clamp) return keeping_nan(x(2), keeping_nan(x(1), Bounds{x(1), x(2)}.clamp(x(0))));
  // clang-format on
  if constexpr (kFn == Gate) {
    const auto below = hn::AndNot(hn::Eq(x(2), splat(-INFINITY)), hn::Le(x(1), x(2)));
    const auto above = hn::AndNot(hn::Eq(x(3), splat(INFINITY)), hn::Ge(x(1), x(3)));
    return hn::IfThenZeroElse(hn::Or(below, above), x(0));
  }
}

// A formula is a type, from which both its loop and its description follow.
template <size_t kOperand, bool kIsUniform = false>
struct Leaf {
  static Formula::Term term() { return {.operand = kOperand, .is_uniform = kIsUniform}; }
  static HWY_INLINE V value(const float* const* operands, const V* uniforms, int64_t i) {
    return kIsUniform ? uniforms[kOperand] : load(operands[kOperand] + i);
  }
};

template <ir::Fn kFn, class... Arguments>
struct Call {
  static Formula::Term term() { return {kFn, {Arguments::term()...}}; }
  static HWY_INLINE V value(const float* const* operands, const V* uniforms, int64_t i) {
    const V arguments[] = {Arguments::value(operands, uniforms, i)...};
    return value_of<kFn>(arguments);
  }
};

template <class Expression>
void over_block(const float* const* operands, float* result, int64_t count) {
  const float* copies[kMostBlockOperands];  // which no store can alias
  V uniforms[kMostBlockOperands];
  unrolled<kMostBlockOperands>([&](int k) BURNISH_INLINE { uniforms[k] = splat(*(copies[k] = operands[k])); });
  constexpr int kVectors = 4;
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    V values[kVectors];
    unrolled<kVectors>([&](int k) BURNISH_INLINE { values[k] = Expression::value(copies, uniforms, i + k * kLanes); });
    unrolled<kVectors>([&](int k) BURNISH_INLINE { store(values[k], result + i + k * kLanes); });
  }
  if constexpr (kVectors * kLanes > kMostLanes) {
    for (; i < count; i += kLanes) store(Expression::value(copies, uniforms, i), result + i);
  }
}

template <ir::Fn... kFns>
BlockFunction find_among(ir::Fn fn) {
  BlockFunction found = nullptr;
  ((found = fn == kFns ? over_block<Call<kFns, Leaf<0>, Leaf<1>, Leaf<2>, Leaf<3>>> : found), ...);
  return found;
}

BlockFunction block_function(ir::Fn fn) {
  using enum ir::Fn;
  return find_among<Neg, Abs, Sign, Floor, Ceil, Round, Exp, Expm1, Log, Log1p, Sqrt, Tanh, Erf, Sigmoid, Softplus,
                    Gelu, GeluSlope, Add, Sub, Mul, Div, Max, Min, And, Or, Xor, Equal, Less, LessEqual, Scale, Select,
                    Clamp, Gate>(fn);
}

template <class... Expressions>
std::vector<Formula> formulas_of() {
  return {{Expressions::term(), over_block<Expressions>}...};
}

// The common activations as exporters spell them, and their gradients as reverse mode does.
const std::vector<Formula>& formulas() {
  using enum ir::Fn;
  using X = Leaf<0>;
  using T = Leaf<1>;  // a cotangent, or a second factor
  using A = Leaf<2, true>;
  using B = Leaf<3, true>;
  using Low = Leaf<4, true>;
  using High = Leaf<5, true>;
  using Soft = Call<Sigmoid, X>;
  using Hard = Call<Clamp, Call<Add, Call<Mul, A, X>, B>, Low, High>;
  using SiluGradient =
      Call<Add, Call<Scale, T, Soft>, Call<Scale, Call<Scale, T, X>, Call<Mul, Soft, Call<Sub, A, Soft>>>>;
  using HardSwishGradient =
      Call<Add, Call<Scale, T, Hard>, Call<Scale, Call<Gate, Call<Scale, T, X>, Hard, Low, High>, A>>;
  using SigmoidGradient = Call<Scale, T, Call<Mul, X, Call<Sub, A, X>>>;
  using TanhGradient = Call<Scale, T, Call<Sub, A, Call<Mul, X, X>>>;
  using GeluGradient = Call<Scale, T, Call<GeluSlope, X>>;
  using LeakyRelu = Call<Select, Call<Less, A, X>, X, Call<Mul, B, X>>;
  static const std::vector<Formula> all =
      formulas_of<SiluGradient, HardSwishGradient, Call<Scale, Hard, T>, Call<Mul, Hard, T>, Hard, SigmoidGradient,
                  TanhGradient, GeluGradient, LeakyRelu, Call<Mul, Soft, T>, Call<Clamp, X, Low, High>,
                  Call<Gate, T, X, Low, High>>();
  return all;
}

void adam(const AdamScalars& scalars, const AdamArrays& arrays, int64_t begin, int64_t end) {
  const AdamScalars s = scalars;
  const AdamArrays a = arrays;
  for_each_vector(begin, end, [&](int64_t i, auto access) BURNISH_INLINE {
    V total = access.load(a.gradients[0] + i);
    for (int64_t replica = 1; replica < a.replicas; ++replica) total = total + access.load(a.gradients[replica] + i);
    const V weight = access.load(a.before[0] + i);
    const V gradient = hn::MulAdd(total, splat(s.gradient_scale), weight * splat(s.coupled_decay));
    const V mean = hn::MulAdd(access.load(a.before[1] + i), splat(s.beta1), gradient * splat(s.rest1));
    const V variance = hn::MulAdd(access.load(a.before[2] + i), splat(s.beta2), gradient * splat(s.rest2) * gradient);
    const V change =
        mean * splat(s.step_size) / hn::MulAdd(hn::Sqrt(variance), splat(s.deviation_scale), splat(s.epsilon));
    access.store(hn::MulSub(weight, splat(s.retention), change), a.after[0] + i);
    access.store(mean, a.after[1] + i);
    access.store(variance, a.after[2] + i);
  });
}

}  // namespace

const FunctionRoutines& function_routines() {
  static constexpr FunctionRoutines kRoutines{block_function, formulas, adam};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(function_routines);
const FunctionRoutines& function_routines() { return HWY_DYNAMIC_DISPATCH(function_routines)(); }

}  // namespace burnish::cpu::simd
#endif
