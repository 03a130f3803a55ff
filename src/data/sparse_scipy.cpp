// The .npz of SciPy's save_npz: `format` names a layout, and the other arrays are that layout's own.
#include "core/errors.h"
#include "core/sparse/coordinates.h"
#include "data/npz.h"
#include "data/sparse_files.h"

namespace burnish::data {
namespace {

const Column& column_named(const Table& arrays, std::string_view name) {
  if (const Column* column = arrays.find(name)) return *column;
  reject("it has no array '{}', so it is no sparse matrix; save one with scipy.sparse.save_npz", name);
}

Array array_named(const Table& arrays, std::string_view name, int64_t rank) {
  const Column& column = column_named(arrays, name);
  const auto* numbers = column.as<Dense>();
  if (numbers == nullptr || numbers->type.rank() != rank || (name != "data" && !is_integer(numbers->type.dtype))) {
    reject("its array '{}' is not {} of rank {}; save it again", name, name == "data" ? "numbers" : "integers", rank);
  }
  return numbers->array();
}

Array values_in(const Table& arrays, int64_t rank) {
  const Array values = array_named(arrays, "data", rank);
  return csr::is_value_dtype(values.dtype()) ? values : values.converted(DType::Float64);
}

void require_count(const Array& values, int64_t entries) {
  if (values.shape()[0] != entries)
    reject("it has {} values for {} entries; save it again", values.shape()[0], entries);
}

// The arrays are copied, since the file that they lie in may change.
StoredMatrix read_compressed(const Table& arrays, const csr::Extent& extent, int64_t value_rank = 1) {
  const auto pattern =
      csr::Pattern::checked(extent, array_named(arrays, "indptr", 1).copy(), array_named(arrays, "indices", 1).copy());
  const Array values = values_in(arrays, value_rank);
  require_count(values, pattern->entries());
  return {pattern, values.copy()};
}

StoredMatrix read_by_columns(const Table& arrays, const csr::Extent& extent) {
  const auto [flipped, values] = read_compressed(arrays, {1, extent.columns, extent.rows});
  return StoredMatrix::from_places(extent, flipped->indices.to_vector<int64_t>(),
                                   csr::entry_rows(*flipped).to_vector<int64_t>(), values);
}

StoredMatrix read_coordinates(const Table& arrays, const csr::Extent& extent) {
  const bool is_joined = arrays.find("coords") != nullptr;
  const auto places = [&](std::string_view name, int64_t axis, int64_t length) {
    const Array stored = is_joined ? array_named(arrays, "coords", 2).rows(axis, 1) : array_named(arrays, name, 1);
    std::vector<int64_t> found = stored.to_vector<int64_t>();
    for (const int64_t place : found) {
      if (place < 0 || place >= length)
        reject("it has an entry at {} {}, out of {}; save it again", name, place, length);
    }
    return found;
  };
  const std::vector<int64_t> rows = places("row", 0, extent.rows);
  const std::vector<int64_t> columns = places("col", 1, extent.columns);
  const Array values = values_in(arrays, 1);
  require_count(values, std::ssize(rows));
  require_count(values, std::ssize(columns));
  return StoredMatrix::from_places(extent, rows, columns, values);
}

StoredMatrix read_blocks(const Table& arrays, const csr::Extent& extent) {
  const Shape shape = array_named(arrays, "data", 3).shape();
  const int64_t height = shape[1];
  const int64_t width = shape[2];
  if (height == 0 || width == 0 || extent.rows % height != 0 || extent.columns % width != 0) {
    reject("its blocks of {} by {} do not tile its shape; save it again", height, width);
  }
  const StoredMatrix blocks = read_compressed(arrays, {1, extent.rows / height, extent.columns / width}, 3);
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  blocks.pattern->for_each_entry([&](int64_t row, int64_t block) {
    for (int64_t i = 0; i < height * width; ++i) {
      rows.push_back(row * height + i / width);
      columns.push_back(blocks.pattern->column(block) * width + i % width);
    }
  });
  return StoredMatrix::from_places(extent, rows, columns, blocks.values);
}

// Element j of a diagonal is in column j. Zeros only pad it, so they are no entries.
StoredMatrix read_diagonals(const Table& arrays, const csr::Extent& extent) {
  const std::vector<int64_t> offsets = array_named(arrays, "offsets", 1).to_vector<int64_t>();
  const Array diagonals = values_in(arrays, 2);
  require_count(diagonals, std::ssize(offsets));
  const int64_t length = diagonals.shape()[1];
  const Array values = Array::uninitialized({diagonals.dtype(), {diagonals.size()}});
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  for (int64_t place = 0; place < diagonals.size(); ++place) {
    const int64_t column = place % length;
    const int64_t offset = offsets[place / length];
    const auto value = diagonals.get<Complex>(place);
    if (column >= extent.columns || offset > column || offset <= column - extent.rows || value == Complex()) continue;
    values.set(std::ssize(rows), value);
    rows.push_back(column - offset);
    columns.push_back(column);
  }
  return StoredMatrix::from_places(extent, rows, columns, values);
}

}  // namespace

StoredMatrix read_scipy_arrays(const Table& arrays) {
  const auto* text = column_named(arrays, "format").as<Text>();
  const std::string format = text != nullptr && text->rows == 1 ? text->at(0) : "";
  const Array shape = array_named(arrays, "shape", 1);
  if (shape.size() != 2) reject("it holds a sparse array of rank {}; reshape it to a matrix", shape.size());
  const csr::Extent extent = csr::Extent::of(shape.to_vector<int64_t>());
  if (format == "csr") return read_compressed(arrays, extent);
  if (format == "csc") return read_by_columns(arrays, extent);
  if (format == "coo") return read_coordinates(arrays, extent);
  if (format == "bsr") return read_blocks(arrays, extent);
  if (format == "dia") return read_diagonals(arrays, extent);
  reject("its format is none of csr, csc, coo, bsr and dia; convert it with tocsr(), and save it again");
}

void write_scipy_npz(const std::string& path, const StoredMatrix& matrix) {
  const csr::Pattern& pattern = *matrix.pattern;
  const Array shape = Array::of<int64_t>({2}, {pattern.extent.rows, pattern.extent.columns});
  write_npz(path,
            {{"shape", shape}, {"indptr", pattern.offsets}, {"indices", pattern.indices}, {"data", matrix.values}},
            {{"format", "csr"}});
}

}  // namespace burnish::data
