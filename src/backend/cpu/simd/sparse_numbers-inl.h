// Arithmetic on vectors of real numbers, or of complex ones whose parts alternate.
// Included once for each instruction set, so the guard toggles.
#if defined(BURNISH_SIMD_SPARSE_NUMBERS) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_SPARSE_NUMBERS
#undef BURNISH_SIMD_SPARSE_NUMBERS
#else
#define BURNISH_SIMD_SPARSE_NUMBERS
#endif

#include <complex>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {

/// A vector of at most `kMost` numbers of type T.
template <class T, size_t kMost = 64>
struct Numbers {
  using Real = decltype(std::real(T{}));
  static constexpr int64_t kParts = std::is_same_v<T, Real> ? 1 : 2;
  static constexpr bool kIsComplex = kParts == 2;
  static constexpr hn::CappedTag<Real, kMost * kParts> kD{};
  static constexpr int64_t kCount = hn::MaxLanes(kD) / kParts;
  using Vector = hn::Vec<decltype(kD)>;

  static HWY_INLINE Vector zeros() { return hn::Zero(kD); }
  static HWY_INLINE Vector load(const T* from) { return hn::LoadU(kD, reinterpret_cast<const Real*>(from)); }
  static HWY_INLINE void store(Vector x, T* to) { hn::StoreU(x, kD, reinterpret_cast<Real*>(to)); }
  static HWY_INLINE Vector load(const T* from, int64_t count) {
    return hn::LoadN(kD, reinterpret_cast<const Real*>(from), count * kParts);
  }
  static HWY_INLINE void store(Vector x, T* to, int64_t count) {
    hn::StoreN(x, kD, reinterpret_cast<Real*>(to), count * kParts);
  }

  /// Loads and shuffles, which are no slower than the gather instructions, and take any types.
  template <class Index>
  static HWY_INLINE Vector gather(const T* table, const Index* places) {
    if constexpr (kCount == 1) {
      return load(table + places[0]);
    } else {
      using Half = Numbers<T, kCount / 2>;
      return hn::Combine(kD, Half::gather(table, places + kCount / 2), Half::gather(table, places));
    }
  }

  /// One number that multiplies vectors.
  class Factor {
   public:
    HWY_INLINE explicit Factor(T number) : real_(hn::Set(kD, std::real(number))), imaginary_(real_) {
      if constexpr (kIsComplex) imaginary_ = hn::Set(kD, number.imag()) * hn::OddEven(hn::Set(kD, 1), hn::Set(kD, -1));
    }
    HWY_INLINE Vector times(Vector x) const { return with_crossed(x, real_ * x); }
    HWY_INLINE Vector times_plus(Vector x, Vector sum) const { return with_crossed(x, hn::MulAdd(real_, x, sum)); }

   private:
    HWY_INLINE Vector with_crossed(Vector x, Vector sum) const {
      if constexpr (kIsComplex) return hn::MulAdd(imaginary_, hn::Reverse2(kD, x), sum);
      return sum;
    }

    Vector real_, imaginary_;
  };

  /// A sum of products x y.
  class Dot {
   public:
    HWY_INLINE Dot() : straight_(zeros()), crossed_(zeros()) {}
    HWY_INLINE void add(Vector x, Vector y) {
      straight_ = hn::MulAdd(x, y, straight_);
      if constexpr (kIsComplex) crossed_ = hn::MulAdd(hn::Reverse2(kD, x), y, crossed_);
    }

    /// `sign` is -1 to take the conjugate of each y, else 1.
    HWY_INLINE T total(Real sign = 1) const {
      if constexpr (kIsComplex) {
        const Vector signs = hn::OddEven(hn::Set(kD, sign), hn::Set(kD, 1));
        const Vector straight = straight_ * signs;
        const Vector crossed = crossed_ * signs;
        return folded(hn::OddEven(crossed + hn::Reverse2(kD, crossed), straight - hn::Reverse2(kD, straight)));
      }
      return folded(straight_);
    }

   private:
    Vector straight_, crossed_;
  };

  /// The sum of a vector's numbers.
  static HWY_INLINE T folded(Vector x) {
    if constexpr (kCount == 1) {
      T total;
      store(x, &total);
      return total;
    } else {
      using Half = Numbers<T, kCount / 2>;
      return Half::folded(hn::LowerHalf(Half::kD, x) + hn::UpperHalf(Half::kD, x));
    }
  }
};

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
