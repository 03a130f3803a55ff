#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/array.h"
#include "core/locks.h"

namespace burnish::csr {

/// How many matrices there are, and the size of each.
struct Extent {
  int64_t members = 1, rows = 0, columns = 0;

  /// Of a matrix, or of a batch of them. Rejects any other shape.
  static Extent of(const Shape& shape);

  int64_t all_rows() const { return members * rows; }
  bool operator==(const Extent&) const = default;
};

/// A pattern as plain data, for loops.
template <class Index>
struct View {
  const Index* offsets;
  const Index* indices;
  int64_t rows, columns, entries;
};

class Pattern;
using PatternPtr = std::shared_ptr<const Pattern>;

/// What was worked out from one pattern or two: another pattern, and an int64 for each entry of one of them.
struct Derived {
  PatternPtr pattern;
  Array map;
};

/// Where the entries of a batch of matrices are. It never changes, so ops, plans and threads share it.
///
/// The members' rows follow one another: row r of member m has the entries from offsets[m * rows + r] up to the next
/// offset. A row's columns may be in any order, and a repeated one stands for the sum of its entries.
class Pattern {
 public:
  /// Trusts its arrays, which are both int32 or both int64.
  Pattern(const Extent& extent, Array offsets, Array indices);

  /// Shares arrays that are both int32 or both int64, and converts other integers. Rejects what is no pattern.
  static PatternPtr checked(const Extent& extent, const Array& offsets, const Array& indices);

  int64_t entries() const { return indices.size(); }
  DType index_dtype() const { return indices.dtype(); }
  size_t bytes() const { return offsets.bytes() + indices.bytes(); }

  int64_t offset(int64_t row) const { return element(offsets, row); }
  int64_t column(int64_t entry) const { return element(indices, entry); }

  /// The row that holds an entry, counted through all members. For `entries()` it is `all_rows()`.
  int64_t row_of(int64_t entry) const;

  template <class Index>
  View<Index> view() const {
    return {offsets.data<Index>(), indices.data<Index>(), extent.rows, extent.columns, entries()};
  }

  /// Calls body(row, entry) for each entry in order, with rows counted through all members.
  template <class Body>
  void for_each_entry(const Body& body) const {
    for (int64_t row = 0, entry = 0; row < extent.all_rows(); ++row) {
      for (const int64_t end = offset(row + 1); entry < end; ++entry) body(row, entry);
    }
  }

  /// What `derive` gave when it was first asked for under this name. It is kept while this pattern and `other` live,
  /// so it must hold neither of them.
  Derived remembered(const std::string& name, const std::function<Derived()>& derive,
                     const PatternPtr& other = nullptr) const;

  const Extent extent;
  const Array offsets, indices;

  /// No other pattern of this process has it.
  const uint64_t id;

 private:
  struct Memo {
    std::string name;
    uint64_t other_id;
    std::weak_ptr<const Pattern> other;
    Derived derived;
  };

  static int64_t element(const Array& array, int64_t place) {
    return array.dtype() == DType::Int32 ? array.data<int32_t>()[place] : array.data<int64_t>()[place];
  }

  mutable Mutex mutex_;
  mutable std::vector<Memo> memos_;
};

/// Calls `body` with a zero of int32_t or int64_t.
template <class Body>
decltype(auto) with_index_type(DType dtype, const Body& body) {
  return dtype == DType::Int32 ? body(int32_t{}) : body(int64_t{});
}

/// Int32 if it can number these rows, columns and entries, else int64.
DType narrowest_index_dtype(const Extent& extent, int64_t entries);

/// True for the dtypes that a sparse matrix may hold.
inline bool is_value_dtype(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 || is_complex(dtype);
}

}  // namespace burnish::csr
