#pragma once

#include <string>
#include <utility>
#include <vector>

#include "burnish/operations.h"

namespace burnish::detail {
struct MatrixAccess;
}

// Sparse matrices in compressed rows (CSR). Where the entries are is fixed. Their values are an ordinary tensor, so
// `grad`, `jvp` and `compile` work through all of this: pass the values, and put them back with `with_values`.
namespace burnish::sparse {

/// A matrix of the shape [rows, columns], or a batch [batch, rows, columns] whose members each have their own pattern.
/// It holds float32, float64, complex64 or complex128. It is immutable, copying one is cheap, and threads may share it.
///
/// The rows of a batch's members follow one another, and so do their entries. A row's columns may be in any order, and
/// a repeated one stands for the sum of its entries.
class BURNISH_API Matrix {
 public:
  /// Row r has the entries from `row_pointers[r]` up to `row_pointers[r + 1]`. In a batch, r counts through all the
  /// members. Indices that are both int32 or both int64 are shared, not copied.
  static Matrix from_csr(const Shape& shape, const Tensor& row_pointers, const Tensor& columns, const Tensor& values);

  /// `coordinates` is integers [entries, rank], in any order. The entries of a row keep theirs.
  static Matrix from_coo(const Shape& shape, const Tensor& coordinates, const Tensor& values);

  /// With an entry for each element that is not zero.
  static Matrix from_dense(const Tensor& dense);

  /// A batch of single matrices that have one shape and dtype.
  static Matrix stack(const std::vector<Matrix>& members);

  /// Reads a Matrix Market file, which may be gzipped, or one from SciPy's `save_npz`.
  static Matrix load(const std::string& path);

  /// Writes a single matrix atomically, to a path that ends in .mtx or .npz.
  void save(const std::string& path) const;

  const Shape& shape() const;
  DType dtype() const { return values().dtype(); }
  int64_t entries() const { return values().size(); }

  const Tensor& values() const;
  Tensor row_pointers() const;
  Tensor columns() const;

  /// int64 [entries, rank].
  Tensor coordinates() const;
  Tensor to_dense() const;
  Matrix member(int64_t index) const;

  /// The same pattern, and with it all that was worked out from it, such as the patterns of its products.
  Matrix with_values(const Tensor& values) const;

 private:
  friend struct detail::MatrixAccess;
  struct State;
  explicit Matrix(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// In an operation on two operands, a single matrix is shared across the other's batch.

BURNISH_API Matrix transpose(const Matrix& x);
BURNISH_API Matrix conj(const Matrix& x);

/// With an entry wherever either has one.
BURNISH_API Matrix add(const Matrix& a, const Matrix& b);

/// `factor` is a number, or a tensor of rank 0.
BURNISH_API Matrix scale(const Matrix& x, const Operand& factor);

/// Over the entries of each row: a place with no entry counts as minus infinity. Repeated columns become one.
BURNISH_API Matrix softmax(const Matrix& x);

/// The elements of `dense` at the entries of `pattern`.
BURNISH_API Matrix sample(const Tensor& dense, const Matrix& pattern);

/// What is done to each operand before it is multiplied. An adjoint is a conjugate transpose. One flag each, at most.
struct ProductOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  bool adjoint_a = false;
  bool adjoint_b = false;
};

/// It has an entry wherever a product falls, even if they cancel. Its columns are distinct, but not sorted.
BURNISH_API Matrix matmul(const Matrix& a, const Matrix& b, const ProductOptions& options = {});
BURNISH_API Tensor matmul(const Matrix& a, const Tensor& b, const ProductOptions& options = {});
BURNISH_API Tensor matmul(const Tensor& a, const Matrix& b, const ProductOptions& options = {});

/// The product of two dense operands, computed at the entries of `pattern` alone.
BURNISH_API Matrix sampled_matmul(const Tensor& a, const Tensor& b, const Matrix& pattern,
                                  const ProductOptions& options = {});

/// The gradients of `a` and `b`, each with its operand's pattern, for a cotangent of their product that has any
/// pattern. Unlike `vjp`, it does not need the product's own.
BURNISH_API std::pair<Matrix, Matrix> matmul_vjp(const Matrix& a, const Matrix& b, const Matrix& cotangent,
                                                 const ProductOptions& options = {});

}  // namespace burnish::sparse
