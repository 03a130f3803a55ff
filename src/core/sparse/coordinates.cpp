#include "core/sparse/coordinates.h"

#include <numeric>

#include "core/available_memory.h"
#include "core/errors.h"

namespace burnish::csr {

Derived from_places(const Extent& extent, const std::vector<int64_t>& rows, const std::vector<int64_t>& columns) {
  const int64_t entries = std::ssize(rows);
  const DType dtype = narrowest_index_dtype(extent, entries);
  require_memory(static_cast<double>(extent.all_rows() * size_of(dtype)),
                 fmt::format("a sparse matrix of {} rows", extent.all_rows()));
  // One offset more than the pattern has, so that filling the rows moves each offset into its place.
  const Array offsets = Array::zeros({dtype, {extent.all_rows() + 2}});
  const Array indices = Array::uninitialized({dtype, {entries}});
  const Array sources = Array::uninitialized({DType::Int64, {entries}});
  with_index_type(dtype, [&]<class Index>(Index) {
    Index* next = offsets.data<Index>() + 1;
    for (const int64_t row : rows) ++next[row + 1];
    std::partial_sum(next, next + extent.all_rows() + 1, next);
    for (int64_t source = 0; source < entries; ++source) {
      const Index entry = next[rows[source]]++;
      indices.data<Index>()[entry] = static_cast<Index>(columns[source]);
      sources.data<int64_t>()[entry] = source;
    }
  });
  return {std::make_shared<const Pattern>(extent, offsets.rows(0, extent.all_rows() + 1), indices), sources};
}

Derived from_coordinates(const Shape& shape, const Array& coordinates) {
  const Extent extent = Extent::of(shape);
  const int64_t rank = std::ssize(shape);
  if (!is_integer(coordinates.dtype()) || coordinates.rank() != 2 || coordinates.shape()[1] != rank) {
    reject("coordinates in {} must be integers of the shape [entries,{}], not {}", to_string(shape), rank,
           to_string(coordinates.type()));
  }
  const Array wide = coordinates.converted(DType::Int64);
  std::vector<int64_t> rows(coordinates.shape()[0]);
  std::vector<int64_t> columns(rows.size());
  for (size_t entry = 0; entry < rows.size(); ++entry) {
    const int64_t* place = wide.data<int64_t>() + entry * rank;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (place[axis] >= 0 && place[axis] < shape[axis]) continue;
      reject("entry {} is at {}, which is out of range for the shape {}; coordinates count from 0", entry,
             to_string(Axes(place, place + rank)), to_string(shape));
    }
    rows[entry] = (rank == 3 ? place[0] * extent.rows : 0) + place[rank - 2];
    columns[entry] = place[rank - 1];
  }
  return from_places(extent, rows, columns);
}

PatternPtr nonzeros_of(const Array& dense) {
  const Extent extent = Extent::of(dense.shape());
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  for (int64_t place = 0; place < dense.size(); ++place) {
    if (dense.get<Complex>(place) == Complex()) continue;
    rows.push_back(place / extent.columns);
    columns.push_back(place % extent.columns);
  }
  return from_places(extent, rows, columns).pattern;
}

Array coordinates_of(const Pattern& pattern, int64_t rank) {
  Array coordinates = Array::uninitialized({DType::Int64, {pattern.entries(), rank}});
  auto* next = coordinates.data<int64_t>();
  pattern.for_each_entry([&](int64_t row, int64_t entry) {
    if (rank == 3) *next++ = row / pattern.extent.rows;
    *next++ = row % pattern.extent.rows;
    *next++ = pattern.column(entry);
  });
  return coordinates;
}

Array entry_rows(const Pattern& pattern) {
  const auto derive = [&] {
    const Array rows = Array::uninitialized({DType::Int64, {pattern.entries()}});
    pattern.for_each_entry([&](int64_t row, int64_t entry) { rows.data<int64_t>()[entry] = row; });
    return Derived{nullptr, rows};
  };
  return pattern.remembered("rows", derive).map;
}

Array dense_positions(const Pattern& pattern) {
  const auto derive = [&] {
    const Array positions = Array::uninitialized({DType::Int64, {pattern.entries()}});
    pattern.for_each_entry([&](int64_t row, int64_t entry) {
      positions.data<int64_t>()[entry] = row * pattern.extent.columns + pattern.column(entry);
    });
    return Derived{nullptr, positions};
  };
  return pattern.remembered("positions", derive).map;
}

}  // namespace burnish::csr
