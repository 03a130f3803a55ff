#include "data/sparse_files.h"

#include <filesystem>

#include "core/errors.h"
#include "core/sparse/coordinates.h"
#include "data/bytes.h"
#include "data/npz.h"
#include "data/text.h"

namespace burnish::data {

StoredMatrix StoredMatrix::from_places(const csr::Extent& extent, const std::vector<int64_t>& rows,
                                       const std::vector<int64_t>& columns, const Array& values) {
  const auto [pattern, sources] = csr::from_places(extent, rows, columns);
  const Array sorted = Array::uninitialized({values.dtype(), {pattern->entries()}});
  const size_t width = size_of(values.dtype());
  for (int64_t entry = 0; entry < sorted.size(); ++entry) {
    std::memcpy(sorted.data() + entry * width, values.data() + sources.data<int64_t>()[entry] * width, width);
  }
  return {pattern, sorted};
}

StoredMatrix read_sparse(const std::string& path) {
  const Array bytes = read_bytes(path);
  const Table arrays{path, is_npz(bytes) ? read_npz(bytes, path) : std::vector<Column>()};
  // Only Matrix Market's comments can hold more than ASCII, and they are not read.
  const Array text = has_byte_order_mark(bytes) ? decoded_text(bytes, path) : bytes;
  try {
    return is_npz(bytes) ? read_scipy_arrays(arrays) : read_matrix_market(text_of(text));
  } catch (const InputError& error) {
    reject("{}: {}", path, error.what());
  }
}

void write_sparse(const std::string& path, const StoredMatrix& matrix) {
  const std::string suffix = std::filesystem::path(path).extension();
  if (same_word(suffix, ".npz")) return write_scipy_npz(path, matrix);
  if (same_word(suffix, ".mtx")) return write_matrix_market(path, matrix);
  reject("{}: a sparse matrix is saved as Matrix Market or in SciPy's format; end the name with .mtx or .npz", path);
}

}  // namespace burnish::data
