#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "backend/cpu/sparse/row_copy.h"

namespace burnish::cpu {

/// Finds the distinct columns of the rows of a b. It belongs to one thread.
/// Each function writes the columns to `found`, and perhaps one more, and gives their end.
template <class Index>
class RowFinder {
 public:
  RowFinder(const csr::Pattern& a, const csr::Pattern& b)
      : a_(a.view<Index>()), b_(b.view<Index>()), copy_(b), marks_(b.extent.columns), is_small_(is_small(b.extent)) {}

  /// Writes to `ends` how many columns there are up to the end of each row.
  Index* product_rows(int64_t begin, int64_t end, Index* const found, Index* ends) {
    if (is_small_)
      return b_.columns <= 64 ? by_bits<1>(begin, end, found, ends) : by_bits<kMostWords>(begin, end, found, ends);
    Index lists[2][kListLength];
    Index* list = lists[0];
    Model model{lists[1]};
    Index* next = found;
    MemberCursor member(begin, a_.rows, b_.rows);
    for (int64_t row = begin; row < end; ++row) {
      begin_row();
      Index* const start = next;
      const int64_t listed = list_row(row, b_.offsets + member.first_for(row), list, next);
      if (next != start) {
        next = keep_new(list, listed, next);
      } else if (model.fits(list, listed)) {
        next = model.write_shifted(list[0] - model.list[0], next);
      } else {
        next = keep_new(list, listed, next);
        list = std::exchange(model, {list, listed, start, next - start}).list;
      }
      *ends++ = static_cast<Index>(next - found);
    }
    return next;
  }

  Index* row_of_b(int64_t row, Index* found) {
    begin_row();
    return keep_new(b_.indices + b_.offsets[row], b_.offsets[row + 1] - b_.offsets[row], found);
  }

 private:
  // An earlier row's list, and its distinct columns. In a banded matrix or a stencil, most rows are the same but for
  // a shift, and vectors find that out faster than marks find the columns.
  struct Model {
    Index* list;
    int64_t listed = 0;
    const Index* columns = nullptr;
    int64_t count = 0;

    bool fits(const Index* other, int64_t other_listed) const {
      if (other_listed != listed || listed == 0) return false;
      const Index shift = other[0] - list[0];
      Index differences = 0;
      for (int64_t i = 0; i < listed; ++i) differences |= (other[i] - list[i]) ^ shift;
      return differences == 0;
    }

    Index* write_shifted(Index shift, Index* __restrict found) const {
      for (int64_t i = 0; i < count; ++i) found[i] = columns[i] + shift;
      return found + count;
    }
  };

  template <int64_t kWords>
  Index* by_bits(int64_t begin, int64_t end, Index* const found, Index* ends) {
    Index* next = found;
    MemberCursor member(begin, a_.rows, b_.rows);
    for (int64_t row = begin; row < end; ++row) {
      if (const int64_t first_row = member.first_for(row); first_row != bits_first_row_) set_bits(first_row, kWords);
      uint64_t words[kWords] = {};
      for (int64_t p = a_.offsets[row], last = a_.offsets[row + 1]; p < last; ++p) {
        for (int64_t word = 0; word < kWords; ++word) words[word] |= bits_[a_.indices[p] * kWords + word];
      }
      for (int64_t word = 0; word < kWords; ++word) {
        for (uint64_t bits = words[word]; bits != 0; bits &= bits - 1) *next++ = 64 * word + std::countr_zero(bits);
      }
      *ends++ = static_cast<Index>(next - found);
    }
    return next;
  }

  void set_bits(int64_t first_row, int64_t words) {
    bits_first_row_ = first_row;
    bits_.assign(b_.rows * words, 0);
    const Index* starts = b_.offsets + first_row;
    for (int64_t row = 0; row < b_.rows; ++row) {
      for (int64_t q = starts[row], last = starts[row + 1]; q < last; ++q) {
        const auto column = static_cast<uint64_t>(b_.indices[q]);
        bits_[row * words + column / 64] |= uint64_t{1} << column % 64;
      }
    }
  }

  void begin_row() {
    if (++mark_ != 0) return;
    std::ranges::fill(marks_, 0);
    mark_ = 1;
  }

  // Lists the columns of the rows of b that a row of a meets, and gives how many. What the list cannot take is
  // passed on to `found`, after all that came before it.
  int64_t list_row(int64_t row, const Index* starts, Index* list, Index*& found) {
    const Index* rows = a_.indices;
    const Index* columns = b_.indices;
    const RowCopy copy = copy_;
    int64_t listed = 0;
    for (int64_t p = a_.offsets[row], end = a_.offsets[row + 1]; p < end; ++p) {
      const int64_t first = starts[rows[p]];
      const int64_t count = starts[rows[p] + 1] - first;
      if (!copy.takes(first, count, listed)) [[unlikely]] {
        found = keep_new(columns + first, count, keep_new(list, std::exchange(listed, 0), found));
        continue;
      }
      for (int64_t q = 0, reach = copy.reach(count); q < reach; q = RowCopy::after(q)) {
        std::memcpy(list + listed + q, columns + first + q, kCopyStep * sizeof(Index));
      }
      listed += count;
    }
    return listed;
  }

  // With no branch, since whether a column is new cannot be predicted.
  [[gnu::noinline]] Index* keep_new(const Index* columns, int64_t count, Index* found) {
    uint16_t* marks = marks_.data();
    const uint16_t mark = mark_;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const Index column = columns[i];
      *found = column;
      found += std::exchange(marks[column], mark) != mark;
    }
    return found;
  }

  csr::View<Index> a_, b_;
  RowCopy copy_;
  std::vector<uint16_t> marks_;  // narrow, so that more of them stay in the cache
  uint16_t mark_ = 0;
  bool is_small_;
  std::vector<uint64_t> bits_;  // of the rows of one member of b
  int64_t bits_first_row_ = -1;
};

}  // namespace burnish::cpu
