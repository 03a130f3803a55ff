#include "backend/cpu/simd/widening.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/widening.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE auto load_narrow(const T* from, Whole) {
  return hn::LoadU(hn::Rebind<T, Tag>(), from);
}

template <class T>
HWY_INLINE auto load_narrow(const T* from, Ragged access) {
  return hn::LoadN(hn::Rebind<T, Tag>(), from, access.count);
}

void widen_bfloat16(const uint16_t* from, int64_t count, float* to) {
  for_each_vector(0, count, [&](int64_t i, auto access) BURNISH_INLINE {
    const auto words = hn::PromoteTo(hn::RebindToUnsigned<Tag>(), load_narrow(from + i, access));
    access.store(hn::BitCast(kTag, hn::ShiftLeft<16>(words)), to + i);
  });
}

void widen_float16(const uint16_t* from, int64_t count, float* to) {
  for_each_vector(0, count, [&](int64_t i, auto access) BURNISH_INLINE {
    const auto halves = load_narrow(from + i, access);
    V wide = hn::PromoteTo(kTag, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), halves));
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2
    // Without F16C, Highway takes infinity and NaN for large numbers.
    wide = hn::IfThenElse(hn::Ge(hn::Abs(wide), splat(65536)), hn::Or(wide, splat(INFINITY)), wide);
#endif
    access.store(wide, to + i);
  });
}

// `levels` and `to` begin at the column `begin`.
template <class Level>
void widen_bytes(const LevelRow& row, const Level* levels, int64_t begin, int64_t end, float* to) {
  const auto level_at = [&](int64_t i, auto access) BURNISH_INLINE {
    return hn::ConvertTo(kTag, hn::PromoteTo(hn::RebindToSigned<Tag>(), load_narrow(levels + i, access)));
  };
  const float *scales = row.scales, *zero_points = row.zero_points;
  const int64_t scale_step = row.scale_step, zero_point_step = row.zero_point_step, block = row.block;
  if (block == 1) {
    return for_each_vector(0, end - begin, [&](int64_t i, auto access) BURNISH_INLINE {
      const V zero_point = zero_point_step == 0 ? splat(*zero_points) : access.load(zero_points + begin + i);
      const V scale = scale_step == 0 ? splat(*scales) : access.load(scales + begin + i);
      access.store((level_at(i, access) - zero_point) * scale, to + i);
    });
  }
  for (int64_t entry = begin / block, first = begin; first < end; ++entry, first = entry * block) {
    const V zero_point = splat(zero_points[entry * zero_point_step]), scale = splat(scales[entry * scale_step]);
    for_each_vector(first - begin, std::min((entry + 1) * block, end) - begin,
                    [&](int64_t i, auto access)
                        BURNISH_INLINE { access.store((level_at(i, access) - zero_point) * scale, to + i); });
  }
}

void split_nibbles(const uint8_t* bytes, int64_t count, uint8_t* nibbles) {
  constexpr hn::FixedTag<uint8_t, 16> kBytes;
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const auto both = hn::LoadU(kBytes, bytes + i);
    hn::StoreInterleaved2(hn::And(both, hn::Set(kBytes, 15)), hn::ShiftRight<4>(both), kBytes, nibbles + 2 * i);
  }
  for (; i < count; ++i) {
    nibbles[2 * i] = bytes[i] & 15;
    nibbles[2 * i + 1] = bytes[i] >> 4;
  }
}

void widen_levels(const LevelRow& row, float* to) {
  if (row.is_signed)
    return widen_bytes(row, reinterpret_cast<const int8_t*>(row.bytes) + row.begin, row.begin, row.end, to);
  if (!row.has_nibbles) return widen_bytes(row, row.bytes + row.begin, row.begin, row.end, to);
  constexpr int64_t kStretch = 2048;
  uint8_t nibbles[kStretch + 2];
  for (int64_t begin = row.begin; begin < row.end; begin += kStretch, to += kStretch) {
    const int64_t end = std::min(begin + kStretch, row.end);
    split_nibbles(row.bytes + begin / 2, (end + 1) / 2 - begin / 2, nibbles);
    widen_bytes(row, nibbles + begin % 2, begin, end, to);
  }
}

}  // namespace

const WideningRoutines& widening_routines() {
  static constexpr WideningRoutines kRoutines{widen_float16, widen_bfloat16, widen_levels};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(widening_routines);
const WideningRoutines& widening_routines() { return HWY_DYNAMIC_DISPATCH(widening_routines)(); }

}  // namespace burnish::cpu::simd
#endif
