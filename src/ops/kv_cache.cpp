#include "ops/kv_cache.h"

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {
namespace {

void require_cache_operands(const Types& inputs, int64_t axis, int64_t cache_axis, size_t cache) {
  const Type& other = inputs[1 - cache];
  if (other.rank() != 3 || inputs[cache].rank() != 3 || other.dtype != inputs[cache].dtype ||
      other.shape[0] != inputs[cache].shape[0] || other.shape[axis] != inputs[cache].shape[cache_axis] ||
      inputs[2] != Type{DType::Int64, {}})
    fail("{} does not fit a cache of {}", to_string(other), to_string(inputs[cache]));
}

}  // namespace

Types WriteToCache::infer(const Types& inputs) const {
  require_cache_operands(inputs, 2, 2, 0);
  return {inputs[0]};
}

Values WriteToCache::decompose(const Values& inputs) const {
  const Value offsets = iota(inputs[0].dim(1)) - inputs[2];
  const Value nearest = clamp(offsets, 0, static_cast<double>(inputs[1].dim(1) - 1));
  return {select(expand_dims(equal(offsets, nearest), 1), gather(inputs[1], nearest, 1), inputs[0])};
}

Types TimesCache::infer(const Types& inputs) const {
  require_cache_operands(inputs, 2, transposed ? 2 : 1, 1);
  return {{inputs[0].dtype, {inputs[0].shape[0], inputs[0].shape[1], inputs[1].shape[transposed ? 1 : 2]}}};
}

Values TimesCache::decompose(const Values& inputs) const {
  const Value used = select(expand_dims(less(iota(inputs[1].dim(1)), inputs[2]), 1), inputs[1], 0);
  return {matmul(inputs[0], transposed ? matrix_transpose(used) : used)};
}

}  // namespace burnish::ir
