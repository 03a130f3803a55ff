#include "onnx/sparse_tensors.h"

#include <algorithm>
#include <optional>

#include "core/claims.h"
#include "core/errors.h"
#include "core/sparse/coordinates.h"
#include "graph/builder.h"
#include "ops/sparse/products.h"

namespace burnish::importer {
namespace {

using ir::Sparse;
using ir::Value;

bool is_matrix(const Shape& shape) { return shape.size() == 2 || shape.size() == 3; }

// Sparse matrices hold no narrow floats, and bools cannot be summed. Float32 holds them all exactly.
Value in_sparse_dtype(const Value& x) {
  return csr::is_value_dtype(x.dtype()) || is_integer(x.dtype()) ? x : convert(x, DType::Float32);
}

// The sparse matrix that a float tensor was spread from, with the transposes and casts since then.
std::optional<Sparse> sparse_form(const Value& x, int steps_left = 16) {
  if (steps_left == 0 || !is_inexact(x.dtype()) || !is_matrix(x.shape())) return std::nullopt;
  if (const auto* spread = x.made_by<ir::SparseToDense>()) return Sparse{spread->pattern, x.input(0), x.rank() == 3};
  const auto* transposition = x.made_by<ir::Transpose>();
  const bool swaps = transposition != nullptr && (x.rank() == 2 || transposition->order == Axes{0, 2, 1});
  const auto before =
      swaps || x.made_by<ir::Convert>() != nullptr ? sparse_form(x.input(0), steps_left - 1) : std::nullopt;
  if (!before) return std::nullopt;
  return swaps ? transpose(*before) : before->with(in_sparse_dtype(convert(before->values, x.dtype())));
}

// A batch of sparse matrices is not broadcast.
bool can_meet(const Sparse& sparse, const Value& dense) {
  if (sparse.is_batched && dense.rank() >= 3) return dense.rank() == 3 && dense.dim(0) == sparse.shape()[0];
  return dense.rank() > 0;
}

Value times_dense(const Sparse& a, const Value& b) {
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (b.rank() <= 3) return matmul(a, b);
  Shape shape = b.shape();
  shape[b.rank() - 2] = a.shape()[0];
  return reshape(matmul(a, reshape(b, {element_count(b.shape(), 0, b.rank() - 2), b.dim(-2), b.dim(-1)})), shape);
}

Value times_sparse(const Value& a, const Sparse& b) {
  if (b.is_batched) return a.rank() == 1 ? squeeze(matmul(expand_dims(a, 0), b), -2) : matmul(a, b);
  Shape shape = a.shape();
  shape.back() = b.shape()[1];
  return reshape(matmul(reshape(a, {element_count(a.shape(), 0, a.rank() - 1), a.dim(-1)}), b), shape);
}

// In row-major order.
Axes places_of(const Shape& values, const Shape& shape, const Array& indices) {
  const int64_t size = element_count(shape);
  const Shape lengths = indices.rank() == 1 ? Shape{size} : shape;
  if (values.size() != 1 || !is_integer(indices.dtype()) || lengths.empty() ||
      indices.size() != values[0] * std::ssize(lengths)) {
    reject("its indices {} do not match its values {}", to_string(indices.type()), to_string(values));
  }
  Axes places(values[0]);
  for (int64_t next = 0; int64_t& place : places) {
    for (const int64_t length : lengths)
      place = place * length + ir::checked_index(indices.get<int64_t>(next++), length);
  }
  return places;
}

// A tensor that is no matrix is one long row.
csr::Derived pattern_of(const Shape& values, const Shape& shape, const Array& indices) {
  const csr::Extent extent = is_matrix(shape) ? csr::Extent::of(shape) : csr::Extent{1, 1, element_count(shape)};
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  for (const int64_t place : places_of(values, shape, indices)) {
    rows.push_back(place / extent.columns);
    columns.push_back(place % extent.columns);
  }
  return csr::from_places(extent, rows, columns);
}

}  // namespace

void add_sparse_weight(GraphDef& graph, const std::string& name, size_t weight, const Shape& values, const Shape& shape,
                       const Array& indices) {
  places_of(values, shape, indices);
  const Name stored{name + " (sparse values)"};
  graph.weights.push_back({stored, weight});
  graph.nodes.push_back({.op = "Constant",
                         .opset = 1,
                         .inputs = {stored},
                         .outputs = {{name}},
                         .attributes = {{"sparse_shape", shape}, {"sparse_indices", indices}}});
}

Value spread_values(const Call& n) {
  const Shape shape = n.get_ints("sparse_shape");
  require_few_axes(std::ssize(shape));
  const auto [pattern, sources] = pattern_of(n[0].shape(), shape, n.get_tensor("sparse_indices"));
  const bool is_in_order = std::is_sorted(sources.data<int64_t>(), sources.data<int64_t>() + sources.size());
  const Value values = is_in_order ? n[0] : gather(n[0], ir::constant(sources), 0);
  return convert(ir::make<ir::SparseToDense>({in_sparse_dtype(values)}, pattern, shape), values.dtype());
}

Value product_of(const Value& a, const Value& b) {
  if (a.dtype() != b.dtype()) return matmul(a, b);
  if (const auto left = sparse_form(a); left && can_meet(*left, b)) {
    return convert(times_dense(*left, in_sparse_dtype(b)), a.dtype());
  }
  if (const auto right = sparse_form(b); right && can_meet(*right, a)) {
    return convert(times_sparse(in_sparse_dtype(a), *right), a.dtype());
  }
  return matmul(a, b);
}

}  // namespace burnish::importer
