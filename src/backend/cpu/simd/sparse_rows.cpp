#include "backend/cpu/simd/sparse_rows.h"

#include <algorithm>
#include <utility>

#include "backend/cpu/simd/targets.h"
#include "backend/cpu/sparse/row_copy.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/sparse_rows.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/sparse_numbers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

template <class T, class Index>
HWY_NOINLINE void add_at(T* HWY_RESTRICT row, const Index* columns, const T* values, int64_t count) {
  using One = Numbers<T, 1>;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    T* sum = row + columns[i];
    One::store(One::load(sum) + One::load(values + i), sum);
  }
}

template <class T, class Index>
HWY_NOINLINE void add_multiple_at(T* HWY_RESTRICT row, const Index* columns, T number, const T* values, int64_t count) {
  using One = Numbers<T, 1>;
  const typename One::Factor factor(number);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    T* sum = row + columns[i];
    One::store(factor.times_plus(One::load(values + i), One::load(sum)), sum);
  }
}

template <class T, class Index>
HWY_INLINE void clear_at(T* HWY_RESTRICT row, const Index* columns, int64_t count) {
  using One = Numbers<T, 1>;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) One::store(One::zeros(), row + columns[i]);
}

// Moves a dense row's sums to the entries of a sparse one, and leaves zeros.
template <class T, class Index>
HWY_INLINE void take_from(T* HWY_RESTRICT row, const Index* columns, int64_t count, T* HWY_RESTRICT values) {
  using One = Numbers<T, 1>;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    T* sum = row + columns[i];
    One::store(One::load(sum), values + i);
    One::store(One::zeros(), sum);
  }
}

// Gustavson's algorithm. The products of short rows are first listed by vectors, and then summed in one loop.
template <class T, class Index>
void multiply_lists(const SparseOperands& operands, RowRange rows, void* workspace, void* result) {
  using Step = Numbers<T, kCopyStep>;
  const csr::View<Index> a = operands.a->view<Index>();
  const csr::View<Index> b = operands.b->view<Index>();
  const csr::View<Index> c = operands.c->view<Index>();
  const auto* a_values = static_cast<const T*>(operands.a_values);
  const auto* b_values = static_cast<const T*>(operands.b_values);
  auto* sums = static_cast<T*>(workspace);
  const RowCopy copy(*operands.b);
  const bool is_in_listed_order = operands.is_exact && !is_small(operands.b->extent);
  Index columns[kListLength];
  typename Step::Real parts[kListLength * Step::kParts];
  T* products = reinterpret_cast<T*>(parts);
  MemberCursor member(rows.begin, a.rows, b.rows);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Index* starts = b.offsets + member.first_for(row);
    const Index* c_columns = c.indices + c.offsets[row];
    const int64_t c_count = c.offsets[row + 1] - c.offsets[row];
    T* c_values = static_cast<T*>(result) + c.offsets[row];
    // Sums that fall outside a pattern are never read, but may since have come inside this row's.
    if (!operands.is_exact) clear_at(sums, c_columns, c_count);
    int64_t listed = 0;
    bool is_all_listed = is_in_listed_order;
    for (int64_t p = a.offsets[row], end = a.offsets[row + 1]; p < end; ++p) {
      const int64_t first = starts[a.indices[p]];
      const int64_t count = starts[a.indices[p] + 1] - first;
      if (!copy.takes(first, count, listed)) [[unlikely]] {
        add_at(sums, columns, products, std::exchange(listed, 0));
        add_multiple_at(sums, b.indices + first, a_values[p], b_values + first, count);
        is_all_listed = false;
        continue;
      }
      const typename Step::Factor factor(a_values[p]);
      for (int64_t q = 0, reach = copy.reach(count); q < reach; q = RowCopy::after(q)) {
        std::memcpy(columns + listed + q, b.indices + first + q, kCopyStep * sizeof(Index));
        unrolled<kCopyStep / Step::kCount>([&](int i) BURNISH_INLINE {
          const int64_t at = q + i * Step::kCount;
          Step::store(factor.times(Step::load(b_values + first + at)), products + listed + at);
        });
      }
      listed += count;
    }
    if (is_all_listed && listed == c_count) {
      std::copy_n(products, listed, c_values);  // no two products met
      continue;
    }
    add_at(sums, columns, products, listed);
    if (operands.is_exact) {
      take_from(sums, c_columns, c_count, c_values);
    } else {
      for (int64_t r = 0; r < c_count; ++r) c_values[r] = sums[c_columns[r]];
    }
  }
  if (!operands.is_exact) std::fill_n(sums, c.columns, T{});
}

// One row of b against a dense row g of the cotangent: gives its dot product with g, and adds a multiple of g to db.
template <bool kToA, bool kToB, class T, class Index>
HWY_INLINE T meet_row(const T* g, const Index* columns, int64_t count, const T* b, T a, T* db,
                      typename Numbers<T>::Real sign) {
  T total{};
  int64_t q = 0;
  const auto walk = [&]<class N>(N) BURNISH_INLINE {
    const typename N::Factor factor(a);
    typename N::Dot dot;
    for (; q + N::kCount <= count; q += N::kCount) {
      const auto cotangents = N::gather(g, columns + q);
      if constexpr (kToA) dot.add(cotangents, N::load(b + q));
      if constexpr (kToB) N::store(factor.times_plus(cotangents, N::load(db + q)), db + q);
    }
    if constexpr (kToA) total += dot.total(sign);
  };
  walk(Numbers<T, 4>());
  walk(Numbers<T, 1>());
  return total;
}

// Asks for all the rows of b that a row of a meets. In one loop with no branch their misses overlap, which they do not
// when each waits behind a mispredicted end of a row.
template <class T, class Index>
HWY_NOINLINE void prefetch_rows(const Index* rows, int64_t count, int64_t first_row, RowRange owned,
                                const csr::View<Index>& b, const T* values, const T* db) {
  for (int64_t p = 0; p < count; ++p) {
    const int64_t k = std::clamp<int64_t>(first_row + rows[p], owned.begin, owned.end - 1);
    for (const int64_t entry : {b.offsets[k], b.offsets[k + 1]}) {
      __builtin_prefetch(b.indices + entry);
      if (values != nullptr) __builtin_prefetch(values + entry);
      if (db != nullptr) __builtin_prefetch(db + entry);
    }
  }
}

template <bool kToA, bool kToB, class T, class Index>
void find_gradients(const SparseOperands& operands, RowRange rows, RowRange owned, T* g, T* da, T* db) {
  const csr::View<Index> a = operands.a->view<Index>();
  const csr::View<Index> b = operands.b->view<Index>();
  const csr::View<Index> c = operands.c->view<Index>();
  const auto* a_values = static_cast<const T*>(operands.a_values);
  const auto* b_values = static_cast<const T*>(operands.b_values);
  const typename Numbers<T>::Real sign = operands.conjugates ? -1 : 1;
  const auto owned_count = static_cast<uint64_t>(owned.end - owned.begin);
  MemberCursor member(rows.begin, a.rows, b.rows);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t first_row = member.first_for(row);
    const Index* c_columns = c.indices + c.offsets[row];
    const int64_t c_count = c.offsets[row + 1] - c.offsets[row];
    if (operands.is_scattered) {
      prefetch_rows(a.indices + a.offsets[row], a.offsets[row + 1] - a.offsets[row], first_row, owned, b, b_values, db);
    }
    bool is_spread = false;
    for (int64_t p = a.offsets[row], end = a.offsets[row + 1]; p < end; ++p) {
      const int64_t k = first_row + a.indices[p];
      if (static_cast<uint64_t>(k - owned.begin) >= owned_count) continue;
      if (!std::exchange(is_spread, true)) {
        add_at(g, c_columns, static_cast<const T*>(operands.c_values) + c.offsets[row], c_count);
      }
      T factor = kToB ? a_values[p] : T{};
      if constexpr (Numbers<T>::kIsComplex) factor = {factor.real(), sign * factor.imag()};
      const int64_t first = b.offsets[k];
      const T total =
          meet_row<kToA, kToB>(g, b.indices + first, b.offsets[k + 1] - first, kToA ? b_values + first : nullptr,
                               factor, kToB ? db + first : nullptr, sign);
      if constexpr (kToA) da[p] = total;
    }
    if (is_spread) clear_at(g, c_columns, c_count);
  }
}

template <class T, class Index>
void gradients(const SparseOperands& operands, RowRange rows, RowRange owned, void* workspace, void* da, void* db) {
  const auto find = db == nullptr   ? find_gradients<true, false, T, Index>
                    : da == nullptr ? find_gradients<false, true, T, Index>
                                    : find_gradients<true, true, T, Index>;
  find(operands, rows, owned, static_cast<T*>(workspace), static_cast<T*>(da), static_cast<T*>(db));
}

// The entries of one row, and the dense matrix whose rows they name.
template <class T, class Index>
struct RowTerms {
  const Index* columns;
  const T* values;
  int64_t count;
  const T* x;
  int64_t width;

  // Sums `kVectors` vectors of each named row, from column `at`. `ragged` is empty, or the length of a short vector.
  template <class N, int kVectors>
  HWY_INLINE void sum_into(T* y, int64_t at, auto... ragged) const {
    typename N::Vector sums[kVectors];
    unrolled<kVectors>([&](int i) BURNISH_INLINE { sums[i] = N::zeros(); });
    for (int64_t p = 0; p < count; ++p) {
      const typename N::Factor factor(values[p]);
      const T* from = x + columns[p] * width + at;
      unrolled<kVectors>([&](int i) BURNISH_INLINE {
        sums[i] = factor.times_plus(N::load(from + i * N::kCount, ragged...), sums[i]);
      });
    }
    unrolled<kVectors>([&](int i) BURNISH_INLINE { N::store(sums[i], y + at + i * N::kCount, ragged...); });
  }

  HWY_INLINE void sum_into(T* y) const {
    using N = Numbers<T>;
    int64_t at = 0;
    for (; at + 8 * N::kCount <= width; at += 8 * N::kCount) sum_into<N, 8>(y, at);
    if (at + 4 * N::kCount <= width) sum_into<N, 4>(y, std::exchange(at, at + 4 * N::kCount));
    if (at + 2 * N::kCount <= width) sum_into<N, 2>(y, std::exchange(at, at + 2 * N::kCount));
    if (at + N::kCount <= width) sum_into<N, 1>(y, std::exchange(at, at + N::kCount));
    if (at < width) sum_into<N, 1>(y, at, width - at);
  }
};

constexpr int64_t kSpreadBytes = 1 << 16;

// A small member of b is spread out, so that a row of the product is summed in registers.
template <class T, class Index>
void multiply_spread(const SparseOperands& operands, RowRange rows, void* workspace, void* result) {
  using Real = typename Numbers<T>::Real;
  const csr::View<Index> a = operands.a->view<Index>();
  const csr::View<Index> b = operands.b->view<Index>();
  const csr::View<Index> c = operands.c->view<Index>();
  const int64_t width = round_up(b.columns, Numbers<T>::kCount);
  HWY_ALIGN Real parts[kSpreadBytes / sizeof(Real)];
  T* const sums = reinterpret_cast<T*>(parts);
  T* const spread = sums + width;
  MemberCursor member(rows.begin, a.rows, b.rows);
  for (int64_t row = rows.begin, spread_row = -1; row < rows.end; ++row) {
    if (const int64_t first_row = member.first_for(row); std::exchange(spread_row, first_row) != first_row) {
      std::fill_n(parts + width * Numbers<T>::kParts, b.rows * width * Numbers<T>::kParts, Real{0});
      for (int64_t k = 0; k < b.rows; ++k) {
        const int64_t first = b.offsets[first_row + k];
        add_at(spread + k * width, b.indices + first, static_cast<const T*>(operands.b_values) + first,
               b.offsets[first_row + k + 1] - first);
      }
    }
    const int64_t first = a.offsets[row];
    const RowTerms<T, Index> terms{a.indices + first, static_cast<const T*>(operands.a_values) + first,
                                   a.offsets[row + 1] - first, spread, width};
    terms.sum_into(sums);
    // An infinity in a leaves no sum finite, since it also meets the zeros that stand for no entry.
    if (!std::isfinite(std::real(sums[0]))) [[unlikely]] {
      multiply_lists<T, Index>(operands, {row, row + 1}, workspace, result);
      continue;
    }
#pragma GCC unroll 4
    for (int64_t r = c.offsets[row]; r < c.offsets[row + 1]; ++r) static_cast<T*>(result)[r] = sums[c.indices[r]];
  }
}

template <class T, class Index>
void multiply(const SparseOperands& operands, RowRange rows, void* workspace, void* result) {
  constexpr int64_t kBytesPerEntry = 128;  // vectors add as many zeros in the time that one entry takes by itself
  const csr::Extent& extent = operands.b->extent;
  const int64_t row_bytes = round_up(extent.columns, Numbers<T>::kCount) * sizeof(T);
  const bool is_spread = is_small(extent) && (extent.rows + 1) * row_bytes <= kSpreadBytes &&
                         extent.all_rows() <= operands.a->entries() &&
                         extent.all_rows() * row_bytes <= kBytesPerEntry * operands.b->entries();
  (is_spread ? multiply_spread<T, Index> : multiply_lists<T, Index>)(operands, rows, workspace, result);
}

template <class T, class Index>
void times_dense(const DenseOperands& operands, RowRange rows, const void* x, const void* values, void* y) {
  const csr::View<Index> a = operands.pattern->view<Index>();
  const int64_t width = operands.width;
  MemberCursor member(rows.begin, a.rows, a.columns);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t first = a.offsets[row];
    const RowTerms<T, Index> terms{a.indices + first, static_cast<const T*>(values) + first, a.offsets[row + 1] - first,
                                   static_cast<const T*>(x) + member.first_for(row) * width, width};
    if (width == 1) {
      static_cast<T*>(y)[row] =
          meet_row<true, false, T>(terms.x, terms.columns, terms.count, terms.values, T{}, nullptr, 1);
    } else {
      terms.sum_into(static_cast<T*>(y) + row * width);
    }
  }
}

template <class T, class Index>
void sample(const DenseOperands& operands, RowRange rows, const void* x, const void* y, void* values) {
  using N = Numbers<T>;
  const csr::View<Index> a = operands.pattern->view<Index>();
  const int64_t width = operands.width;
  MemberCursor member(rows.begin, a.rows, a.columns);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const T* left = static_cast<const T*>(x) + row * width;
    const T* part = static_cast<const T*>(y) + member.first_for(row) * width;
    for (int64_t p = a.offsets[row], end = a.offsets[row + 1]; p < end; ++p) {
      const T* right = part + a.indices[p] * width;
      typename N::Dot dot;
      int64_t at = 0;
      for (; at + N::kCount <= width; at += N::kCount) dot.add(N::load(left + at), N::load(right + at));
      if (at < width) dot.add(N::load(left + at, width - at), N::load(right + at, width - at));
      static_cast<T*>(values)[p] = dot.total();
    }
  }
}

template <class T>
const SparseRoutines& routines_of(DType indices) {
  static constexpr SparseRoutines kNarrow{multiply<T, int32_t>, gradients<T, int32_t>, times_dense<T, int32_t>,
                                          sample<T, int32_t>};
  static constexpr SparseRoutines kWide{multiply<T, int64_t>, gradients<T, int64_t>, times_dense<T, int64_t>,
                                        sample<T, int64_t>};
  return indices == DType::Int32 ? kNarrow : kWide;
}

}  // namespace

const SparseRoutines& sparse_routines(DType values, DType indices) {
  if (values == DType::Float32) return routines_of<float>(indices);
  if (values == DType::Float64) return routines_of<double>(indices);
  if (values == DType::Complex64) return routines_of<std::complex<float>>(indices);
  return routines_of<std::complex<double>>(indices);
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(sparse_routines);
const SparseRoutines& sparse_routines(DType values, DType indices) {
  return HWY_DYNAMIC_DISPATCH(sparse_routines)(values, indices);
}

}  // namespace burnish::cpu::simd
#endif
