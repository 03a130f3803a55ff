#include "ops/sparse/matrix.h"

#include "core/available_memory.h"
#include "core/errors.h"
#include "core/sparse/coordinates.h"
#include "core/sparse/rearrange.h"
#include "graph/builder.h"

namespace burnish::ir {
namespace {

void require_dense_room(const Type& type) {
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const int64_t length : type.shape) bytes *= static_cast<double>(length);
  require_memory(bytes, fmt::format("the dense form of a sparse {}", to_string(type)));
}

Sparse summed_into(const csr::Derived& merged, const Value& values, bool is_batched) {
  return {merged.pattern, scatter(Fn::Add, values, constant(merged.map), 0, merged.pattern->entries()), is_batched};
}

}  // namespace

void require_values(const Value& values, const csr::Pattern& pattern) {
  const int64_t entries = pattern.entries();
  if (!csr::is_value_dtype(values.dtype())) {
    reject("a sparse matrix holds float32, float64, complex64 or complex128, not {}; convert it with astype()",
           values.dtype());
  }
  if (values.shape() != Shape{entries}) {
    reject("a sparse matrix of {} entries needs a vector of as many values, not {}", entries, to_string(values.type()));
  }
}

Sparse Sparse::with(Value other_values) const {
  require_values(other_values, *pattern);
  return {pattern, std::move(other_values), is_batched};
}

Sparse Sparse::reordered(const csr::Derived& sorted, const Value& values, bool is_batched) {
  require_values(values, *sorted.pattern);
  return {sorted.pattern, gather(values, constant(sorted.map), 0), is_batched};
}

Shape Sparse::shape() const {
  const auto [members, rows, columns] = pattern->extent;
  return is_batched ? Shape{members, rows, columns} : Shape{rows, columns};
}

Values SparseToDense::decompose(const Values& inputs) const {
  require_dense_room({inputs[0].dtype(), shape});
  const Value positions = constant(csr::dense_positions(*pattern));
  return {reshape(scatter(Fn::Add, inputs[0], positions, 0, element_count(shape)), shape)};
}

Value to_dense(const Sparse& x) {
  require_dense_room(x.type());
  return make<SparseToDense>({x.values}, x.pattern, x.shape());
}

Sparse sample(const Value& dense, const Sparse& like) {
  if (dense.shape() != like.shape()) {
    reject("cannot sample {} at a pattern of the shape {}; the shapes must agree", to_string(dense.type()),
           to_string(like.shape()));
  }
  return like.with(gather(reshape(dense, {dense.size()}), constant(csr::dense_positions(*like.pattern)), 0));
}

Sparse transpose(const Sparse& x) { return Sparse::reordered(csr::transposed(x.pattern), x.values, x.is_batched); }
Sparse conj(const Sparse& x) { return x.with(conj(x.values)); }
Sparse merge_repeats(const Sparse& x) { return summed_into(csr::merged(x.pattern), x.values, x.is_batched); }

Sparse share_across(const Sparse& x, int64_t members) {
  if (x.is_batched) return x;
  const Value copies = broadcast_to(x.values, {members, x.values.size()});
  return {csr::repeated(x.pattern, members), reshape(copies, {copies.size()}), true};
}

Sparse add(const Sparse& a, const Sparse& b) {
  const Shape batch = common_batch(a.type(), b.type());
  if (a.is_batched != b.is_batched) return add(share_across(a, batch[0]), share_across(b, batch[0]));
  if (a.shape() != b.shape()) {
    reject("cannot add the sparse matrices {} and {}; the shapes must agree", to_string(a.type()), to_string(b.type()));
  }
  if (a.pattern == b.pattern) return a.with(a.values + b.values);
  return summed_into(csr::merged(a.pattern, b.pattern), concat({a.values, b.values}, 0), a.is_batched);
}

Sparse stack(const std::vector<Sparse>& members) {
  if (members.empty()) reject("a batch takes its shape from its members, so it needs at least one");
  std::vector<csr::PatternPtr> patterns;
  Values values;
  for (const Sparse& member : members) {
    if (member.is_batched || member.type() != members[0].type()) {
      reject("member {} is {}, and the first is {}; a batch's members are single matrices of one dtype and shape",
             patterns.size(), to_string(member.type()), to_string(members[0].type()));
    }
    patterns.push_back(member.pattern);
    values.push_back(member.values);
  }
  return {csr::joined(patterns, patterns[0]->extent.rows, patterns[0]->extent.columns), concat(values, 0), true};
}

Sparse member_of(const Sparse& batch, int64_t member) {
  if (!batch.is_batched) reject("the sparse matrix {} is no batch, so it has no members", to_string(batch.type()));
  member = checked_index(member, batch.pattern->extent.members);
  const csr::PatternPtr pattern = csr::member_of(*batch.pattern, member);
  const int64_t first = batch.pattern->offset(member * pattern->extent.rows);
  return {pattern, slice(batch.values, 0, first, pattern->entries())};
}

Shape common_batch(const Type& a, const Type& b) {
  const auto operands = [&] { return fmt::format("the operands are {} and {}", to_string(a), to_string(b)); };
  if (std::min(a.rank(), b.rank()) < 2 || std::max(a.rank(), b.rank()) > 3) {
    reject("{}; each must be a matrix, or a batch of matrices", operands());
  }
  if (a.dtype != b.dtype) reject("{}; their dtypes must agree, so convert one with astype()", operands());
  if (a.rank() == 3 && b.rank() == 3 && a.shape[0] != b.shape[0]) {
    reject("{}; their batches must be of one length, or one must be a single matrix", operands());
  }
  if (a.rank() == 3) return {a.shape[0]};
  return {b.shape.begin(), b.shape.end() - 2};
}

}  // namespace burnish::ir
