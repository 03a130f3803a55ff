#include "core/sparse/pattern.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "core/errors.h"

namespace burnish::csr {
namespace {

std::atomic<uint64_t> last_id{0};

std::string row_name(const Extent& extent, int64_t row) {
  if (extent.members == 1) return fmt::format("row {}", row);
  return fmt::format("row {} of member {}", row % extent.rows, row / extent.rows);
}

// The checks first ask whether anything is wrong, in loops with no exit, which the compiler vectorises.
template <class Index>
void check_offsets(const Pattern& pattern) {
  const auto* offsets = pattern.offsets.data<Index>();
  const int64_t rows = pattern.extent.all_rows();
  if (offsets[0] != 0) reject("the row pointers start at {}; the first must be 0", offsets[0]);
  Index decreases = 0;
  for (int64_t row = 0; row < rows; ++row) decreases |= static_cast<Index>(offsets[row + 1] < offsets[row]);
  if (decreases != 0) {
    const Index* next = std::is_sorted_until(offsets, offsets + rows + 1);
    reject("the row pointers decrease at {}, from {} to {}; each must be the count of the entries before its row",
           row_name(pattern.extent, next - 1 - offsets), next[-1], next[0]);
  }
  if (offsets[rows] != pattern.entries()) {
    reject("the row pointers end at {}, but there are {} column indices; the two must agree", offsets[rows],
           pattern.entries());
  }
}

template <class Index>
void check_columns(const Pattern& pattern) {
  using Bits = std::make_unsigned_t<Index>;
  const auto [offsets, indices, rows, columns, entries] = pattern.view<Index>();
  const auto last = static_cast<Bits>(std::min<int64_t>(columns - 1, std::numeric_limits<Index>::max()));
  const auto signs = [last](Index column) { return static_cast<Bits>(column) | (last - static_cast<Bits>(column)); };
  Bits all_signs = 0;
  for (int64_t entry = 0; entry < entries; ++entry) all_signs |= signs(indices[entry]);
  if (static_cast<Index>(all_signs) >= 0) return;
  const Index* found =
      std::find_if(indices, indices + entries, [&](Index column) { return static_cast<Index>(signs(column)) < 0; });
  reject("{} has an entry in column {}, which is out of range for {} columns; they count from 0",
         row_name(pattern.extent, pattern.row_of(found - indices)), *found, columns);
}

}  // namespace

Extent Extent::of(const Shape& shape) {
  if (shape.size() < 2 || shape.size() > 3 || std::ranges::min(shape) < 0) {
    reject("a sparse matrix has the shape [rows,columns] or [batch,rows,columns], not {}", to_string(shape));
  }
  const Extent extent{shape.size() == 3 ? shape[0] : 1, shape[shape.size() - 2], shape.back()};
  // Rows and columns are each numbered through all members. Their product is never needed.
  element_count({extent.members, std::max(extent.rows, extent.columns)});
  return extent;
}

Pattern::Pattern(const Extent& extent, Array offsets, Array indices)
    : extent(extent), offsets(std::move(offsets)), indices(std::move(indices)), id(++last_id) {}

PatternPtr Pattern::checked(const Extent& extent, const Array& offsets, const Array& indices) {
  if (offsets.rank() != 1 || indices.rank() != 1 || !is_integer(offsets.dtype()) || !is_integer(indices.dtype())) {
    reject("row pointers and column indices must be vectors of integers, not {} and {}", to_string(offsets.type()),
           to_string(indices.type()));
  }
  if (offsets.size() != extent.all_rows() + 1) {
    reject("{} rows need {} row pointers, not {}", extent.all_rows(), extent.all_rows() + 1, offsets.size());
  }
  const DType dtype = offsets.dtype() == DType::Int32 && indices.dtype() == DType::Int32 ? DType::Int32 : DType::Int64;
  auto pattern = std::make_shared<const Pattern>(extent, offsets.converted(dtype), indices.converted(dtype));
  with_index_type(dtype, [&]<class Index>(Index) {
    check_offsets<Index>(*pattern);
    check_columns<Index>(*pattern);
  });
  return pattern;
}

int64_t Pattern::row_of(int64_t entry) const {
  return with_index_type(index_dtype(), [&]<class Index>(Index) {
    const auto* first = offsets.data<Index>();
    return std::upper_bound(first, first + offsets.size(), entry) - first - 1;
  });
}

Derived Pattern::remembered(const std::string& name, const std::function<Derived()>& derive,
                            const PatternPtr& other) const {
  const uint64_t other_id = other ? other->id : 0;
  const auto is_wanted = [&](const Memo& memo) { return memo.other_id == other_id && memo.name == name; };
  std::unique_lock lock(mutex_);
  std::erase_if(memos_, [](const Memo& memo) { return memo.other_id != 0 && memo.other.expired(); });
  if (const auto found = std::ranges::find_if(memos_, is_wanted); found != memos_.end()) return found->derived;
  lock.unlock();  // `derive` may ask this pattern, or another, for more
  Derived derived = derive();
  lock.lock();
  if (const auto found = std::ranges::find_if(memos_, is_wanted); found != memos_.end()) return found->derived;
  memos_.push_back({name, other_id, other, derived});
  return derived;
}

DType narrowest_index_dtype(const Extent& extent, int64_t entries) {
  const bool fits = std::max({extent.rows, extent.columns, entries}) <= std::numeric_limits<int32_t>::max();
  return fits ? DType::Int32 : DType::Int64;
}

}  // namespace burnish::csr
