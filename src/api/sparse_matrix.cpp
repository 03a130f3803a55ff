#include "api/access.h"
#include "api/sparse_access.h"
#include "core/errors.h"
#include "core/sparse/coordinates.h"
#include "data/sparse_files.h"
#include "graph/leaves.h"

namespace burnish {

using api::array_of;
using api::tensor_of;
using api::value_of;
using detail::MatrixAccess;
using sparse::Matrix;

// The values are a tensor, so that they are computed once and then forget their history.
struct Matrix::State {
  csr::PatternPtr pattern;
  Shape shape;
  Tensor values;
};

Matrix MatrixAccess::matrix(const ir::Sparse& x) {
  return Matrix(std::make_shared<const Matrix::State>(x.pattern, x.shape(), tensor_of(x.values)));
}

ir::Sparse MatrixAccess::inner(const Matrix& x) {
  return {x.state_->pattern, value_of(x.values()), x.shape().size() == 3};
}

Matrix Matrix::from_csr(const Shape& shape, const Tensor& row_pointers, const Tensor& columns, const Tensor& values) {
  const auto pattern = csr::Pattern::checked(csr::Extent::of(shape), array_of(row_pointers), array_of(columns));
  return Matrix(std::make_shared<const State>(pattern, shape, values)).with_values(values);
}

Matrix Matrix::from_coo(const Shape& shape, const Tensor& coordinates, const Tensor& values) {
  const csr::Derived sorted = csr::from_coordinates(shape, array_of(coordinates));
  return MatrixAccess::matrix(ir::Sparse::reordered(sorted, value_of(values), shape.size() == 3));
}

Matrix Matrix::from_dense(const Tensor& dense) {
  const ir::Sparse places{csr::nonzeros_of(array_of(dense)), {}, dense.rank() == 3};
  return MatrixAccess::matrix(ir::sample(value_of(dense), places));
}

Matrix Matrix::stack(const std::vector<Matrix>& members) {
  std::vector<ir::Sparse> inner(members.size());
  std::ranges::transform(members, inner.begin(), MatrixAccess::inner);
  return MatrixAccess::matrix(ir::stack(inner));
}

Matrix Matrix::load(const std::string& path) {
  const auto [pattern, values] = data::read_sparse(path);
  return MatrixAccess::matrix({pattern, ir::constant(values)});
}

void Matrix::save(const std::string& path) const {
  if (shape().size() == 3) reject("{}: a file holds one sparse matrix, not a batch; save each member by itself", path);
  data::write_sparse(path, {state_->pattern, array_of(values())});
}

const Shape& Matrix::shape() const { return state_->shape; }
const Tensor& Matrix::values() const { return state_->values; }
Tensor Matrix::row_pointers() const { return tensor_of(state_->pattern->offsets); }
Tensor Matrix::columns() const { return tensor_of(state_->pattern->indices); }
Tensor Matrix::coordinates() const { return tensor_of(csr::coordinates_of(*state_->pattern, std::ssize(shape()))); }
Tensor Matrix::to_dense() const { return tensor_of(ir::to_dense(MatrixAccess::inner(*this))); }
Matrix Matrix::member(int64_t index) const {
  return MatrixAccess::matrix(ir::member_of(MatrixAccess::inner(*this), index));
}

Matrix Matrix::with_values(const Tensor& values) const {
  ir::require_values(value_of(values), *state_->pattern);
  return Matrix(std::make_shared<const State>(state_->pattern, shape(), values));
}

}  // namespace burnish
