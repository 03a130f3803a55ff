#include "backend/cpu/simd/rows.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

using ir::Fn;

template <Fn kFn>
constexpr float kIdentity = kFn == Fn::Add   ? 0
                            : kFn == Fn::Mul ? 1
                            : kFn == Fn::Max ? -INFINITY
                                             : INFINITY;

template <Fn kFn>
HWY_INLINE V combine(V a, V b) {
  if constexpr (kFn == Fn::Add) return a + b;
  if constexpr (kFn == Fn::Mul) return a * b;
  if constexpr (kFn == Fn::Max) return keeping_nan(b, at_least(a, b));
  if constexpr (kFn == Fn::Min) return keeping_nan(b, at_most(a, b));
}

template <Fn kFn>
HWY_INLINE float across_lanes(V x) {
  if constexpr (kFn == Fn::Add) return hn::ReduceSum(kTag, x);
  float lanes[kLanes];
  store(x, lanes);
  V total = splat(lanes[0]);
  for (int64_t lane = 1; lane < kLanes; ++lane) total = combine<kFn>(total, splat(lanes[lane]));
  return hn::GetLane(total);
}

// Folds term(index, access) over a row. Partial results of blocks keep the error of a long sum small.
template <Fn kFn, class Term>
HWY_INLINE float fold(int64_t length, const Term& term) {
  constexpr int64_t kBlock = 256 * kLanes;
  const V identity = splat(kIdentity<kFn>);
  V total = identity;
  for (int64_t begin = 0; begin < length; begin += kBlock) {
    const int64_t end = std::min(length, begin + kBlock);
    V even = identity;
    V odd = identity;
    int64_t i = begin;
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      even = combine<kFn>(even, term(i, Whole{}));
      odd = combine<kFn>(odd, term(i + kLanes, Whole{}));
    }
    for_each_vector(i, end, [&](int64_t k, auto access) BURNISH_INLINE {
      even = combine<kFn>(even, access.padded(term(k, access), identity));
    });
    total = combine<kFn>(total, combine<kFn>(even, odd));
  }
  return across_lanes<kFn>(total);
}

template <Fn kFn>
HWY_INLINE float fold_row(const float* x, int64_t length) {
  return fold<kFn>(length, [&](int64_t i, auto access) BURNISH_INLINE { return access.load(x + i); });
}

template <Fn kFn>
void fold_columns(const float* x, int64_t rows, int64_t row_stride, int64_t columns, float* y) {
  constexpr int64_t kBand = 8;
  std::fill_n(y, columns, kIdentity<kFn>);
  for (int64_t row = 0; row < rows; row += kBand, x += kBand * row_stride) {
    for_each_vector(0, columns, [&](int64_t i, auto access) BURNISH_INLINE {
      V band = access.load(x + i);
      for (int64_t r = 1; r < std::min(kBand, rows - row); ++r)
        band = combine<kFn>(band, access.load(x + r * row_stride + i));
      access.store(combine<kFn>(access.load(y + i), band), y + i);
    });
  }
}

template <class Body>
HWY_INLINE void with_reduction(Fn fn, const Body& body) {
  if (fn == Fn::Add) body.template operator()<Fn::Add>();
  if (fn == Fn::Mul) body.template operator()<Fn::Mul>();
  if (fn == Fn::Max) body.template operator()<Fn::Max>();
  if (fn == Fn::Min) body.template operator()<Fn::Min>();
}

void reduce_rows(Fn fn, const float* x, int64_t rows, int64_t length, float* y) {
  with_reduction(fn, [&]<Fn kFn>() {
    for (int64_t row = 0; row < rows; ++row) y[row] = fold_row<kFn>(x + row * length, length);
  });
}

void reduce_columns(Fn fn, const float* x, int64_t rows, int64_t row_stride, int64_t columns, float* y) {
  with_reduction(fn, [&]<Fn kFn>() { fold_columns<kFn>(x, rows, row_stride, columns, y); });
}

void scale(float* x, float factor, int64_t length) {
  for_each_vector(0, length, [&](int64_t i, auto access) BURNISH_INLINE {
    access.store(access.load(x + i) * splat(factor), x + i);
  });
}

// Calls body(load), where load(index, access) gives a vector of the row.
template <class Body>
HWY_INLINE auto with_loads(StridedRow row, const Body& body) {
  if (row.step == 0) return body([same = splat(*row.data)](int64_t, auto) BURNISH_INLINE { return same; });
  return body([data = row.data](int64_t i, auto access) BURNISH_INLINE { return access.load(data + i); });
}

bool is_loadable(StridedRow row) { return row.step == 0 || row.step == 1; }

// In every lane. A NaN need not win: it spoils the sum of the powers.
template <class Term>
HWY_INLINE V highest_of(int64_t length, const Term& term) {
  V even = splat(-INFINITY), odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    even = hn::Max(even, term(i, Whole{}));
    odd = hn::Max(odd, term(i + kLanes, Whole{}));
  }
  for_each_vector(i, length, [&](int64_t k, auto access) BURNISH_INLINE {
    even = hn::Max(even, access.padded(term(k, access), even));
  });
  return hn::MaxOfLanes(kTag, hn::Max(even, odd));
}

Powers exponentiate(float* x, StridedRow factor, StridedRow bias, int64_t length) {
  constexpr float kOne = 1, kZero = 0;
  if (!is_loadable(factor) || !is_loadable(bias)) {
    for (int64_t i = 0; i < length; ++i) x[i] = x[i] * factor.data[i * factor.step] + bias.data[i * bias.step];
    factor = {&kOne, 0};
    bias = {&kZero, 0};
  }
  const V highest = with_loads(factor, [&](const auto& factor_at) BURNISH_INLINE {
    return with_loads(bias, [&](const auto& bias_at) BURNISH_INLINE {
      return highest_of(length, [&](int64_t i, auto access) BURNISH_INLINE {
        const V score = hn::MulAdd(access.load(x + i), factor_at(i, access), bias_at(i, access));
        access.store(score, x + i);
        return score;
      });
    });
  });
  return {hn::GetLane(highest), fold<Fn::Add>(length, [&](int64_t i, auto access) BURNISH_INLINE {
            const V power = exp_below_one(access.load(x + i) - highest);
            access.store(power, x + i);
            return power;
          })};
}

void pull_back_powers(float* powers, float inverse_sum, StridedRow factor, int64_t length, float* dy, float* dbias) {
  constexpr float kOne = 1;
  const V mean = splat(fold<Fn::Add>(length, [&](int64_t i, auto access) BURNISH_INLINE {
    const V weight = access.load(powers + i) * splat(inverse_sum);
    access.store(weight, powers + i);
    return weight * access.load(dy + i);
  }));
  with_loads(is_loadable(factor) ? factor : StridedRow{&kOne, 0}, [&](const auto& factor_at) BURNISH_INLINE {
    for_each_vector(0, length, [&](int64_t i, auto access) BURNISH_INLINE {
      const V cotangent = access.load(powers + i) * (access.load(dy + i) - mean);
      if (dbias != nullptr) access.store(cotangent, dbias + i);
      access.store(cotangent * factor_at(i, access), dy + i);
    });
  });
  for (int64_t i = 0; !is_loadable(factor) && i < length; ++i) dy[i] *= factor.data[i * factor.step];
}

void softmax(bool logarithm, const float* x, int64_t length, float* y) {
  const V highest = highest_of(length, [&](int64_t i, auto access) BURNISH_INLINE { return access.load(x + i); });
  const float total = fold<Fn::Add>(length, [&](int64_t i, auto access) BURNISH_INLINE {
    const V shifted = access.load(x + i) - highest;
    const V power = exp_below_one(shifted);
    access.store(logarithm ? shifted : power, y + i);
    return power;
  });
  const V factor = splat(logarithm ? 1 : 1 / total);
  const V offset = splat(logarithm ? -std::log(total) : 0);
  for_each_vector(0, length, [&](int64_t i, auto access) BURNISH_INLINE {
    access.store(hn::MulAdd(access.load(y + i), factor, offset), y + i);
  });
}

void softmax_backward(bool logarithm, const float* y, const float* dy, int64_t length, float* dx) {
  const V total = splat(fold<Fn::Add>(length, [&](int64_t i, auto access) BURNISH_INLINE {
    return logarithm ? access.load(dy + i) : access.load(dy + i) * access.load(y + i);
  }));
  for_each_vector(0, length, [&](int64_t i, auto access) BURNISH_INLINE {
    const V result = access.load(y + i);
    const V cotangent = access.load(dy + i);
    access.store(logarithm ? hn::NegMulAdd(exp(result), total, cotangent) : result * (cotangent - total), dx + i);
  });
}

void layer_norm(const NormRow& row, const float* bias, float epsilon, float* y, float& mean, float& inverse_deviation) {
  const float* x = row.x;
  const float* scale = row.scale;
  const auto count = static_cast<float>(row.length);
  mean = fold_row<Fn::Add>(x, row.length) / count;
  const V centre = splat(mean);
  const float squares = fold<Fn::Add>(row.length, [&](int64_t i, auto access) BURNISH_INLINE {
    const V centred = access.load(x + i) - centre;
    return centred * centred;
  });
  inverse_deviation = 1 / std::sqrt(squares / count + epsilon);
  const V inverse = splat(inverse_deviation);
  for_each_vector(0, row.length, [&](int64_t i, auto access) BURNISH_INLINE {
    access.store(hn::MulAdd((access.load(x + i) - centre) * inverse, access.load(scale + i), access.load(bias + i)),
                 y + i);
  });
}

void layer_norm_backward(const NormRow& row, float mean, float inverse_deviation, const float* dy, float* dx,
                         float* dscale, float* dbias) {
  const float* x = row.x;
  const float* scale = row.scale;
  const V centre = splat(mean);
  const V inverse = splat(inverse_deviation);
  V plain = zero();
  V weighted = zero();
  // Past a ragged end the cotangent loads as zero, so it adds nothing.
  for_each_vector(0, row.length, [&](int64_t i, auto access) BURNISH_INLINE {
    const V normal = (access.load(x + i) - centre) * inverse;
    const V cotangent = access.load(dy + i);
    const V scaled = cotangent * access.load(scale + i);
    plain = plain + scaled;
    weighted = hn::MulAdd(scaled, normal, weighted);
    access.store(hn::MulAdd(cotangent, normal, access.load(dscale + i)), dscale + i);
    access.store(access.load(dbias + i) + cotangent, dbias + i);
  });
  const V count = splat(static_cast<float>(row.length));
  plain = hn::SumOfLanes(kTag, plain) / count;
  weighted = hn::SumOfLanes(kTag, weighted) / count;
  for_each_vector(0, row.length, [&](int64_t i, auto access) BURNISH_INLINE {
    const V normal = (access.load(x + i) - centre) * inverse;
    const V scaled = hn::MulSub(access.load(dy + i), access.load(scale + i), plain);
    access.store(hn::NegMulAdd(normal, weighted, scaled) * inverse, dx + i);
  });
}

}  // namespace

const RowRoutines& row_routines() {
  static constexpr RowRoutines kRoutines{reduce_rows,      reduce_columns,   scale,
                                         exponentiate,     pull_back_powers, softmax,
                                         softmax_backward, layer_norm,       layer_norm_backward};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(row_routines);
const RowRoutines& row_routines() { return HWY_DYNAMIC_DISPATCH(row_routines)(); }

}  // namespace burnish::cpu::simd
#endif
