#include "api/access.h"
#include "api/sparse_access.h"
#include "backend/cpu/sparse/symbolic.h"
#include "core/errors.h"
#include "core/processors.h"
#include "core/sparse/rearrange.h"
#include "graph/builder.h"
#include "ops/sparse/products.h"
#include "ops/sparse/row_softmax.h"

namespace burnish::sparse {
namespace {

using api::tensor_of;
using api::value_of;

Matrix matrix_of(const ir::Sparse& x) { return detail::MatrixAccess::matrix(x); }
ir::Sparse inner(const Matrix& x) { return detail::MatrixAccess::inner(x); }

// What the options do to one operand.
class Form {
 public:
  static Form of_a(const ProductOptions& options) { return {options.transpose_a, options.adjoint_a, 'a'}; }
  static Form of_b(const ProductOptions& options) { return {options.transpose_b, options.adjoint_b, 'b'}; }

  ir::Sparse operator()(const Matrix& x) const {
    if (!transposes_) return inner(x);
    return ir::transpose(conjugates_ ? ir::conj(inner(x)) : inner(x));
  }

  ir::Value operator()(const Tensor& x) const {
    if (!transposes_ || x.rank() < 2) return value_of(x);  // the product rejects a vector
    return ir::matrix_transpose(conjugates_ ? ir::conj(value_of(x)) : value_of(x));
  }

  // The gradient of `x` from that of its form.
  Matrix pull_back(const Matrix& x, ir::Value gradient) const {
    if (transposes_) {
      const ir::Value sources = ir::constant(csr::transposed(inner(x).pattern).map);
      gradient = ir::scatter(ir::Fn::Add, conjugates_ ? ir::conj(gradient) : gradient, sources, 0, x.entries());
    }
    return x.with_values(tensor_of(gradient));
  }

 private:
  Form(bool transpose, bool adjoint, char name) : transposes_(transpose || adjoint), conjugates_(adjoint) {
    if (transpose && adjoint) {
      reject("transpose_{0} and adjoint_{0} are both set; an adjoint is already a transpose, so set only one", name);
    }
  }

  bool transposes_, conjugates_;
};

csr::PatternPtr symbolic(const csr::PatternPtr& a, const csr::PatternPtr& b, DType dtype) {
  return cpu::product_pattern(a, b, dtype, available_cores());
}

}  // namespace

Matrix transpose(const Matrix& x) { return matrix_of(ir::transpose(inner(x))); }
Matrix conj(const Matrix& x) { return matrix_of(ir::conj(inner(x))); }
Matrix add(const Matrix& a, const Matrix& b) { return matrix_of(ir::add(inner(a), inner(b))); }
Matrix softmax(const Matrix& x) { return matrix_of(ir::softmax(inner(x))); }

Matrix scale(const Matrix& x, const Operand& factor) {
  if (const auto& tensor = detail::Access::tensor_in(factor); tensor && tensor->rank() != 0) {
    reject("a sparse matrix is scaled by one number, not by {}; for one an entry, multiply its values()",
           to_string(tensor->shape()));
  }
  return x.with_values(x.values() * factor);
}

Matrix sample(const Tensor& dense, const Matrix& pattern) {
  return matrix_of(ir::sample(value_of(dense), inner(pattern)));
}

Matrix matmul(const Matrix& a, const Matrix& b, const ProductOptions& options) {
  return matrix_of(ir::matmul(Form::of_a(options)(a), Form::of_b(options)(b), symbolic));
}

Tensor matmul(const Matrix& a, const Tensor& b, const ProductOptions& options) {
  return tensor_of(ir::matmul(Form::of_a(options)(a), Form::of_b(options)(b)));
}

Tensor matmul(const Tensor& a, const Matrix& b, const ProductOptions& options) {
  return tensor_of(ir::matmul(Form::of_a(options)(a), Form::of_b(options)(b)));
}

Matrix sampled_matmul(const Tensor& a, const Tensor& b, const Matrix& pattern, const ProductOptions& options) {
  return matrix_of(ir::sampled_matmul(Form::of_a(options)(a), Form::of_b(options)(b), inner(pattern)));
}

std::pair<Matrix, Matrix> matmul_vjp(const Matrix& a, const Matrix& b, const Matrix& cotangent,
                                     const ProductOptions& options) {
  const Form form_a = Form::of_a(options);
  const Form form_b = Form::of_b(options);
  const auto [da, db] = ir::matmul_gradients(form_a(a), form_b(b), inner(cotangent));
  return {form_a.pull_back(a, da), form_b.pull_back(b, db)};
}

}  // namespace burnish::sparse
