#include "core/sparse/rearrange.h"

#include <algorithm>
#include <numeric>

#include "core/available_memory.h"
#include "core/errors.h"

namespace burnish::csr {
namespace {

DType index_dtype_like(const Pattern& source, const Extent& extent, int64_t entries) {
  return source.index_dtype() == DType::Int64 ? DType::Int64 : narrowest_index_dtype(extent, entries);
}

PatternPtr with_extent(const Pattern& pattern, const Extent& extent) {
  return std::make_shared<const Pattern>(extent, pattern.offsets, pattern.indices);
}

// A counting sort by column. With one offset too many, filling the rows moves each offset into its place.
template <class Index>
Derived transpose_entries(const Pattern& pattern, const Extent& extent) {
  const Array offsets = Array::zeros({dtype_of<Index>(), {extent.all_rows() + 2}});
  const Array indices = Array::uninitialized({dtype_of<Index>(), {pattern.entries()}});
  const Array sources = Array::uninitialized({DType::Int64, {pattern.entries()}});
  const View<Index> from = pattern.view<Index>();
  for (int64_t member = 0; member < extent.members; ++member) {
    const Index* starts = from.offsets + member * from.rows;
    Index* next = offsets.data<Index>() + 1 + member * extent.rows;
    for (int64_t entry = starts[0]; entry < starts[from.rows]; ++entry) ++next[from.indices[entry] + 1];
    std::partial_sum(next, next + extent.rows + 1, next);
    for (int64_t row = 0; row < from.rows; ++row) {
      for (int64_t source = starts[row], end = starts[row + 1]; source < end; ++source) {
        const Index entry = next[from.indices[source]]++;
        indices.data<Index>()[entry] = static_cast<Index>(row);
        sources.data<int64_t>()[entry] = source;
      }
    }
  }
  return {std::make_shared<const Pattern>(extent, offsets.rows(0, extent.all_rows() + 1), indices), sources};
}

template <class Index>
Derived merge_entries(const Pattern& a, const Pattern* b, int64_t most) {
  const Array offsets = Array::zeros({dtype_of<Index>(), {a.extent.all_rows() + 1}});
  const Array indices = Array::uninitialized({dtype_of<Index>(), {most}});
  const Array targets = Array::uninitialized({DType::Int64, {most}});
  std::vector<std::pair<int64_t, int64_t>> row_entries;  // column and source
  const auto collect = [&](const Pattern& pattern, int64_t row, int64_t first_source) {
    for (int64_t entry = pattern.offset(row); entry < pattern.offset(row + 1); ++entry) {
      row_entries.emplace_back(pattern.column(entry), first_source + entry);
    }
  };
  Index count = 0;
  for (int64_t row = 0; row < a.extent.all_rows(); ++row) {
    row_entries.clear();
    collect(a, row, 0);
    if (b != nullptr) collect(*b, row, a.entries());
    std::ranges::sort(row_entries);
    for (size_t i = 0; i < row_entries.size(); ++i) {
      const auto [column, source] = row_entries[i];
      if (i == 0 || column != row_entries[i - 1].first) indices.data<Index>()[count++] = static_cast<Index>(column);
      targets.data<int64_t>()[source] = count - 1;
    }
    offsets.data<Index>()[row + 1] = count;
  }
  return {std::make_shared<const Pattern>(a.extent, offsets, indices.rows(0, count)), targets};
}

}  // namespace

Derived transposed(const PatternPtr& pattern) {
  return pattern->remembered("transposed", [&] {
    const Extent extent{pattern->extent.members, pattern->extent.columns, pattern->extent.rows};
    const DType dtype = index_dtype_like(*pattern, extent, pattern->entries());
    require_memory(static_cast<double>(extent.all_rows() * size_of(dtype)),
                   fmt::format("a transpose of {} rows", extent.all_rows()));
    const PatternPtr source = dtype == DType::Int64 ? widened(pattern) : pattern;
    return with_index_type(dtype, [&]<class Index>(Index) { return transpose_entries<Index>(*source, extent); });
  });
}

Derived merged(const PatternPtr& a, const PatternPtr& b) {
  const auto derive = [&] {
    const int64_t most = a->entries() + (b ? b->entries() : 0);
    const DType dtype = index_dtype_like(b && b->index_dtype() == DType::Int64 ? *b : *a, a->extent, most);
    return with_index_type(dtype, [&]<class Index>(Index) { return merge_entries<Index>(*a, b.get(), most); });
  };
  return a->remembered("merged", derive, b);
}

PatternPtr stacked(const PatternPtr& pattern) {
  if (pattern->extent.members == 1) return pattern;
  const Extent extent{1, pattern->extent.all_rows(), pattern->extent.columns};
  return pattern->remembered("stacked", [&] { return Derived{with_extent(*pattern, extent)}; }).pattern;
}

PatternPtr unstacked(const PatternPtr& pattern, const Extent& extent) {
  if (pattern->extent == extent) return pattern;
  const std::string name = fmt::format("{} members of {} rows", extent.members, extent.rows);
  return pattern->remembered(name, [&] { return Derived{with_extent(*pattern, extent)}; }).pattern;
}

PatternPtr joined(const std::vector<PatternPtr>& parts, int64_t rows, int64_t columns) {
  Extent extent{0, rows, columns};
  int64_t entries = 0;
  bool is_wide = false;
  for (const PatternPtr& part : parts) {
    extent.members += part->extent.members;
    entries += part->entries();
    is_wide = is_wide || part->index_dtype() == DType::Int64;
  }
  const DType dtype = is_wide ? DType::Int64 : narrowest_index_dtype(extent, entries);
  require_memory(static_cast<double>(extent.all_rows() + entries) * static_cast<double>(size_of(dtype)),
                 fmt::format("a batch of {} sparse matrices", extent.members));
  const Array offsets = Array::zeros({dtype, {extent.all_rows() + 1}});
  const Array indices = Array::uninitialized({dtype, {entries}});
  with_index_type(dtype, [&]<class Index>(Index) {
    Index* last = offsets.data<Index>();
    for (const PatternPtr& part : parts) {
      const Index before = *last;
      indices.rows(before, part->entries()).assign(part->indices);
      for (int64_t row = 1; row <= part->extent.all_rows(); ++row) *++last = before + part->offset(row);
    }
  });
  return std::make_shared<const Pattern>(extent, offsets, indices);
}

PatternPtr repeated(const PatternPtr& pattern, int64_t times) {
  const auto derive = [&] {
    return Derived{joined(std::vector(times, pattern), pattern->extent.rows, pattern->extent.columns)};
  };
  return pattern->remembered(fmt::format("{} times", times), derive).pattern;
}

PatternPtr member_of(const Pattern& pattern, int64_t member) {
  const auto derive = [&] {
    const Extent extent{1, pattern.extent.rows, pattern.extent.columns};
    const int64_t first = pattern.offset(member * extent.rows);
    const int64_t end = pattern.offset((member + 1) * extent.rows);
    const Array offsets = pattern.offsets.rows(member * extent.rows, extent.rows + 1).copy();
    with_index_type(offsets.dtype(), [&]<class Index>(Index) {
      for (int64_t row = 0; row <= extent.rows; ++row) offsets.data<Index>()[row] -= first;
    });
    return Derived{std::make_shared<const Pattern>(extent, offsets, pattern.indices.rows(first, end - first))};
  };
  return pattern.remembered(fmt::format("member {}", member), derive).pattern;
}

PatternPtr widened(const PatternPtr& pattern) {
  if (pattern->index_dtype() == DType::Int64) return pattern;
  const auto wide = [](const Array& narrow) {
    Array result = Array::uninitialized({DType::Int64, narrow.shape()});
    std::copy_n(narrow.data<int32_t>(), narrow.size(), result.data<int64_t>());
    return result;
  };
  const auto derive = [&] {
    return Derived{std::make_shared<const Pattern>(pattern->extent, wide(pattern->offsets), wide(pattern->indices))};
  };
  return pattern->remembered("widened", derive).pattern;
}

bool is_too_wide(const Pattern& pattern) {
  constexpr int64_t kNegligible = 1 << 18;
  return pattern.extent.columns > std::max(kNegligible, 2 * (pattern.entries() + pattern.extent.all_rows()));
}

std::vector<int64_t> used_columns(const std::vector<PatternPtr>& patterns) {
  std::vector<int64_t> used;
  for (const PatternPtr& pattern : patterns) {
    for (int64_t entry = 0; entry < pattern->entries(); ++entry) used.push_back(pattern->column(entry));
  }
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  return used;
}

PatternPtr compacted(const Pattern& pattern, const std::vector<int64_t>& used) {
  const Array indices = Array::uninitialized(pattern.indices.type());
  for (int64_t entry = 0; entry < pattern.entries(); ++entry) {
    indices.set<int64_t>(entry, std::ranges::lower_bound(used, pattern.column(entry)) - used.begin());
  }
  const Extent extent{pattern.extent.members, pattern.extent.rows, std::ssize(used)};
  return std::make_shared<const Pattern>(extent, pattern.offsets, indices);
}

}  // namespace burnish::csr
