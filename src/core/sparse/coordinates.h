#pragma once

#include "core/sparse/pattern.h"

// Patterns to and from lists of places.
namespace burnish::csr {

/// The pattern of these entries, whose rows count through all members, and for each of its entries the one given.
/// Those of a row keep their order. The places are trusted.
Derived from_places(const Extent& extent, const std::vector<int64_t>& rows, const std::vector<int64_t>& columns);

/// The same from integers [entries, rank] that index `shape`. Rejects those out of range.
Derived from_coordinates(const Shape& shape, const Array& coordinates);

/// The pattern of the elements that are not zero.
PatternPtr nonzeros_of(const Array& dense);

/// int64 [entries, rank]. The rank is 3 if the member is wanted, else 2.
Array coordinates_of(const Pattern& pattern, int64_t rank);

/// For each entry, its row counted through all members.
Array entry_rows(const Pattern& pattern);

/// For each entry, its place among the elements of the dense form.
Array dense_positions(const Pattern& pattern);

}  // namespace burnish::csr
