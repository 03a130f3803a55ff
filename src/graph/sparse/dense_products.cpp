#include "graph/sparse/dense_products.h"

#include "core/errors.h"
#include "core/sparse/rearrange.h"
#include "graph/indexing.h"
#include "graph/leaves.h"

namespace burnish::ir {
namespace {

// The row of the dense operand that an entry's column names.
int64_t dense_row(const csr::Pattern& pattern, int64_t row, int64_t entry) {
  return row / pattern.extent.rows * pattern.extent.columns + pattern.column(entry);
}

// Through the transposed pattern, so that threads still own whole rows of the result.
Value transpose_times(const csr::PatternPtr& pattern, const Value& values, const Value& x) {
  const auto [flipped, sources] = csr::transposed(pattern);
  return make<SparseTimesDense>({x, gather(values, constant(sources), 0)}, flipped);
}

void require_types(const Op& op, const Types& inputs, const Shape& first, const Shape& second) {
  const DType dtype = inputs[0].dtype;
  if (!csr::is_value_dtype(dtype) || inputs != Types{{dtype, first}, {dtype, second}}) {
    reject("{} does not take {} and {}", op.name(), to_string(inputs[0]), to_string(inputs[1]));
  }
}

int64_t width_of(const Type& dense) { return dense.rank() == 2 ? dense.shape[1] : 0; }

}  // namespace

Types SparseTimesDense::infer(const Types& inputs) const {
  const csr::Extent& extent = pattern->extent;
  const int64_t width = width_of(inputs[0]);
  require_types(*this, inputs, {extent.members * extent.columns, width}, {pattern->entries()});
  return {{inputs[0].dtype, {extent.all_rows(), width}}};
}

void SparseTimesDense::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const int64_t width = outputs[0].shape()[1];
  with_wide_type(outputs[0].dtype(), [&]<class Wide>(Wide) {
    std::vector<Wide> totals;
    for (int64_t row = 0; row < pattern->extent.all_rows(); ++row) {
      totals.assign(width, Wide{});
      for (int64_t entry = pattern->offset(row); entry < pattern->offset(row + 1); ++entry) {
        const int64_t first = dense_row(*pattern, row, entry) * width;
        for (int64_t j = 0; j < width; ++j) totals[j] += inputs[1].get<Wide>(entry) * inputs[0].get<Wide>(first + j);
      }
      for (int64_t j = 0; j < width; ++j) outputs[0].set(row * width + j, totals[j]);
    }
  });
}

Value SparseTimesDense::adjoint(size_t position, const Value& other, const Value& cotangent) const {
  return position == 0 ? transpose_times(pattern, other, cotangent) : make<SampledProduct>({cotangent, other}, pattern);
}

Types SampledProduct::infer(const Types& inputs) const {
  const csr::Extent& extent = pattern->extent;
  const int64_t width = width_of(inputs[0]);
  require_types(*this, inputs, {extent.all_rows(), width}, {extent.members * extent.columns, width});
  return {{inputs[0].dtype, {pattern->entries()}}};
}

void SampledProduct::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  const int64_t width = inputs[0].shape()[1];
  with_wide_type(outputs[0].dtype(), [&]<class Wide>(Wide) {
    pattern->for_each_entry([&](int64_t row, int64_t entry) {
      const int64_t first = dense_row(*pattern, row, entry) * width;
      Wide total{};
      for (int64_t j = 0; j < width; ++j)
        total += inputs[0].get<Wide>(row * width + j) * inputs[1].get<Wide>(first + j);
      outputs[0].set(entry, total);
    });
  });
}

Value SampledProduct::adjoint(size_t position, const Value& other, const Value& cotangent) const {
  return position == 0 ? make<SparseTimesDense>({other, cotangent}, pattern)
                       : transpose_times(pattern, cotangent, other);
}

}  // namespace burnish::ir
