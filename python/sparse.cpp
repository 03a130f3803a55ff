// The sparse API. Each function gives its results computed, and releases the interpreter meanwhile.
#include "burnish/sparse.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "burnish/transforms.h"
#include "parts.h"

namespace burnish::python {
namespace {

using sparse::Matrix;
using sparse::ProductOptions;
using Either = std::variant<Tensor, Matrix>;

const Tensor& values_of(const Either& x) {
  const auto* matrix = std::get_if<Matrix>(&x);
  return matrix != nullptr ? matrix->values() : std::get<Tensor>(x);
}

std::string type_of(const Either& x) {
  const Shape shape = std::visit([](const auto& each) { return each.shape(); }, x);
  std::string lengths;
  for (const int64_t length : shape) lengths += (lengths.empty() ? "" : ",") + std::to_string(length);
  return std::string(name_of(values_of(x).dtype())) + "[" + lengths + "]";
}

Either with_values(const Either& like, const Tensor& values) {
  const auto* matrix = std::get_if<Matrix>(&like);
  return matrix != nullptr ? Either(matrix->with_values(values)) : Either(values);
}

Either computed(const Either& x) {
  compute({values_of(x)});
  return x;
}

Either product(const Either& a, const Either& b, const ProductOptions& options) {
  const auto* left = std::get_if<Matrix>(&a);
  const auto* right = std::get_if<Matrix>(&b);
  if (left != nullptr && right != nullptr) return sparse::matmul(*left, *right, options);
  if (left != nullptr) return sparse::matmul(*left, std::get<Tensor>(b), options);
  if (right != nullptr) return sparse::matmul(std::get<Tensor>(a), *right, options);
  throw InputError("both operands are dense; make one a SciPy sparse matrix, or use sampled_matmul");
}

// The cotangent as that of a product's values. Only the entries of a sparse product count.
Tensor cotangent_for(const Either& result, const Either& cotangent) {
  if (type_of(cotangent) != type_of(result)) {
    throw InputError("the cotangent is " + type_of(cotangent) + ", and the product " + type_of(result) +
                     "; they must agree");
  }
  const auto* given = std::get_if<Matrix>(&cotangent);
  const Tensor dense = given != nullptr ? given->to_dense() : std::get<Tensor>(cotangent);
  const auto* pattern = std::get_if<Matrix>(&result);
  return pattern != nullptr ? sparse::sample(dense, *pattern).values() : dense;
}

std::pair<Either, Either> gradients(const Either& a, const Either& b, const Either& cotangent,
                                    const ProductOptions& options) {
  Tensors found;
  if (const auto is_sparse = [](const Either& x) { return std::holds_alternative<Matrix>(x); };
      is_sparse(a) && is_sparse(b) && is_sparse(cotangent)) {
    const auto [da, db] =
        sparse::matmul_vjp(std::get<Matrix>(a), std::get<Matrix>(b), std::get<Matrix>(cotangent), options);
    found = {da.values(), db.values()};
  } else {
    const auto multiply = [&](const Tensors& values) {
      return Tensors{values_of(product(with_values(a, values[0]), with_values(b, values[1]), options))};
    };
    found = vjp(multiply, {values_of(a), values_of(b)}, {cotangent_for(product(a, b, options), cotangent)}).second;
  }
  compute(found);
  return {with_values(a, found[0]), with_values(b, found[1])};
}

}  // namespace

void bind_sparse(nb::module_& module) {
  nb::class_<Matrix>(module, "SparseMatrix")
      .def_static("from_csr", Matrix::from_csr, WithoutGil())
      .def_static("load", Matrix::load, WithoutGil())
      .def("save", &Matrix::save, WithoutGil())
      .def("shape", &Matrix::shape)
      .def("row_pointers", &Matrix::row_pointers)
      .def("columns", &Matrix::columns)
      .def("values", [](const Matrix& x) { return x.values(); });
  nb::class_<ProductOptions>(module, "ProductOptions").def(nb::init<bool, bool, bool, bool>());
  module.def(
      "sparse_matmul",
      [](const Either& a, const Either& b, const ProductOptions& options) { return computed(product(a, b, options)); },
      WithoutGil());
  module.def("sparse_matmul_vjp", gradients, WithoutGil());
  module.def(
      "sparse_sampled_matmul",
      [](const Tensor& a, const Tensor& b, const Matrix& pattern, const ProductOptions& options) {
        return computed(sparse::sampled_matmul(a, b, pattern, options));
      },
      WithoutGil());
  module.def("sparse_softmax", [](const Matrix& x) { return computed(sparse::softmax(x)); }, WithoutGil());
}

}  // namespace burnish::python
