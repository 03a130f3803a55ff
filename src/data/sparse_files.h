#pragma once

#include <string>

#include "core/sparse/pattern.h"

namespace burnish::data {

/// One sparse matrix. Its values have one of the four dtypes that such a matrix may hold.
struct StoredMatrix {
  csr::PatternPtr pattern;
  Array values;

  /// From trusted places, with a value for each.
  static StoredMatrix from_places(const csr::Extent& extent, const std::vector<int64_t>& rows,
                                  const std::vector<int64_t>& columns, const Array& values);
};

/// Reads Matrix Market or SciPy's .npz, told by the contents.
StoredMatrix read_sparse(const std::string& path);

/// Writes the format that the path's suffix names, atomically.
void write_sparse(const std::string& path, const StoredMatrix& matrix);

// The formats. The readers' messages leave out the path.
StoredMatrix read_matrix_market(std::string_view text);
void write_matrix_market(const std::string& path, const StoredMatrix& matrix);
struct Table;
StoredMatrix read_scipy_arrays(const Table& arrays);
void write_scipy_npz(const std::string& path, const StoredMatrix& matrix);

}  // namespace burnish::data
