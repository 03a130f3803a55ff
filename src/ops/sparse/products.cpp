#include "ops/sparse/products.h"

#include "core/available_memory.h"
#include "core/errors.h"
#include "core/sparse/rearrange.h"
#include "graph/builder.h"
#include "graph/sparse/dense_products.h"
#include "graph/sparse/sparse_product.h"

namespace burnish::ir {
namespace {

// A batch times a single matrix is one tall matrix times it.
Sparse stacked(const Sparse& x) { return {csr::stacked(x.pattern), x.values}; }

// The left operand as it meets the right one, member by member.
Sparse facing(const Sparse& a, const Sparse& b) {
  return b.is_batched ? share_across(a, b.pattern->extent.members) : stacked(a);
}

Value with_members_stacked(const Value& x) {
  return reshape(x, {element_count(x.shape(), 0, x.rank() - 1), x.dim(-1)});
}

Type dense_product_type(const Type& a, const Type& b) {
  Type result = product_type(a, b);
  require_memory(static_cast<double>(result.bytes()), fmt::format("the product {}", to_string(result)));
  return result;
}

void require_product(const Sparse& given, const Type& product, std::string_view role) {
  if (given.shape() == product.shape) return;
  reject("the {} has the shape {}, and the product {}; they must agree", role, to_string(given.shape()),
         to_string(product.shape));
}

}  // namespace

Type product_type(const Type& a, const Type& b) {
  Shape shape = common_batch(a, b);
  if (a.shape.back() != b.shape[b.rank() - 2]) {
    reject("cannot multiply {} by {}, as they are after any transposes: {} columns do not meet {} rows", to_string(a),
           to_string(b), a.shape.back(), b.shape[b.rank() - 2]);
  }
  shape.insert(shape.end(), {a.shape[a.rank() - 2], b.shape.back()});
  return {a.dtype, shape};
}

Sparse matmul(const Sparse& a, const Sparse& b, const Symbolic& symbolic) {
  const Type type = product_type(a.type(), b.type());
  const Sparse left = facing(a, b);
  const ProductPatterns patterns{left.pattern, b.pattern, symbolic(left.pattern, b.pattern, type.dtype), true};
  return {csr::unstacked(patterns.c, csr::Extent::of(type.shape)),
          make<SparseProduct>({left.values, b.values}, SparseProduct::Direction::ToC, patterns), type.rank() == 3};
}

Value matmul(const Sparse& a, const Value& b) {
  const Shape shape = dense_product_type(a.type(), b.type()).shape;
  if (!a.is_batched && b.rank() == 3) {
    // The members side by side: one wide product, whose gradient sums over them as it goes.
    const Value wide = reshape(transpose(b, {1, 0, 2}), {b.dim(1), b.dim(0) * b.dim(2)});
    return transpose(reshape(matmul(a, wide), {shape[1], shape[0], shape[2]}), {1, 0, 2});
  }
  const csr::PatternPtr pattern = b.rank() == 3 ? a.pattern : csr::stacked(a.pattern);
  return reshape(make<SparseTimesDense>({with_members_stacked(b), a.values}, pattern), shape);
}

Value matmul(const Value& a, const Sparse& b) {
  dense_product_type(a.type(), b.type());
  return matrix_transpose(matmul(transpose(b), matrix_transpose(a)));
}

Sparse sampled_matmul(const Value& a, const Value& b, const Sparse& like) {
  Type type = product_type(a.type(), b.type());
  if (type.rank() == 2 && like.is_batched) type.shape.insert(type.shape.begin(), like.shape()[0]);
  const Sparse places = type.rank() == 3 ? share_across(like, type.shape[0]) : like;
  require_product(places, type, "pattern");
  Shape rows = type.shape;
  rows.back() = a.dim(-1);
  const Values operands{with_members_stacked(broadcast_to(a, rows)), with_members_stacked(matrix_transpose(b))};
  return places.with(make<SampledProduct>(operands, b.rank() == 3 ? places.pattern : csr::stacked(places.pattern)));
}

std::pair<Value, Value> matmul_gradients(const Sparse& a, const Sparse& b, const Sparse& cotangent) {
  const Type type = product_type(a.type(), b.type());
  require_product(cotangent, type, "cotangent");
  if (cotangent.values.dtype() != type.dtype) {
    reject("the cotangent is {}, and the product {}; convert it with astype()", cotangent.values.dtype(), type.dtype);
  }
  const Sparse left = facing(a, b);
  const ProductPatterns patterns{left.pattern, b.pattern, (b.is_batched ? cotangent : stacked(cotangent)).pattern};
  const Values gradients = ir::apply(std::make_shared<const SparseProductBackward>(patterns, is_complex(type.dtype)),
                                     {left.values, b.values, cotangent.values});
  if (a.is_batched || !b.is_batched) return {gradients[0], gradients[1]};
  return {sum(reshape(gradients[0], {type.shape[0], a.values.size()}), {0}), gradients[1]};
}

}  // namespace burnish::ir
