#pragma once

#include <algorithm>

#include "core/sparse/pattern.h"

// What the symbolic and the numeric loops of a product share.
namespace burnish::cpu {

constexpr int64_t kCopyStep = 8;
constexpr int64_t kListLength = 1024;

/// The rows of a small right operand fit in a few words of bits, from which the product's columns come out sorted.
/// With any other they are in the order in which products first fall on them.
constexpr int64_t kMostWords = 4;
inline bool is_small(const csr::Extent& b) { return b.columns <= 64 * kMostWords && b.rows <= 1024; }

/// How the short rows of a right operand are copied to a list. A loop that ends where the row does is mispredicted
/// about once a row, which costs more than the row. So a copy goes as far as most rows need, in whole steps, and the
/// next one overwrites the excess.
class RowCopy {
 public:
  explicit RowCopy(const csr::Pattern& b)
      : usual_(std::clamp(b.entries() * 3 / 2 / std::max<int64_t>(b.extent.all_rows(), 1), kCopyStep, kLongest / 2)),
        last_first_(b.entries() - kLongest) {}

  /// False for a row that is long, or whose copy could pass the end of the matrix or of the list.
  bool takes(int64_t first, int64_t count, int64_t listed) const {
    return count <= kLongest && first <= last_first_ && listed <= kListLength - kLongest;
  }

  /// Where the copy of a row of `count` entries ends.
  int64_t reach(int64_t count) const { return std::max(count, usual_); }

  /// The step after `place`. It is hidden from the compiler, which would make the loop one slow string instruction.
  static int64_t after(int64_t place) {
    asm("" : "+r"(place));
    return place + kCopyStep;
  }

 private:
  static constexpr int64_t kLongest = 64;
  int64_t usual_, last_first_;
};

/// For the rows of a batch in order: the first row of the same member in another operand. It divides only once.
class MemberCursor {
 public:
  MemberCursor(int64_t first_row, int64_t rows, int64_t other_rows) : rows_(rows), other_rows_(other_rows) {
    const int64_t member = rows == 0 ? 0 : first_row / rows;
    end_ = (member + 1) * rows;
    first_ = member * other_rows;
  }

  int64_t first_for(int64_t row) {
    if (row == end_) {
      end_ += rows_;
      first_ += other_rows_;
    }
    return first_;
  }

 private:
  int64_t rows_, other_rows_, end_, first_;
};

}  // namespace burnish::cpu
