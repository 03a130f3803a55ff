#include "burnish/random.h"

#include "api/access.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/random.h"

namespace burnish {
namespace {

// Each kind of draw has a stream of its own, so that two kinds are unrelated even with one key.
enum Stream : uint8_t { Uniform, Normal, Dropout };

ir::Value key_of(const Tensor& key) {
  if (!is_integer(key.dtype()) || key.size() != 1) {
    reject("a random key is one integer, not {}", to_string(Type{key.dtype(), key.shape()}));
  }
  return ir::convert(ir::reshape(api::value_of(key), {}), DType::UInt64);
}

}  // namespace

Tensor random_uniform(const Shape& shape, const Tensor& key) {
  return api::tensor_of(ir::random_uniform(key_of(key), Uniform, shape));
}

Tensor random_normal(const Shape& shape, const Tensor& key) {
  return api::tensor_of(ir::random_normal(key_of(key), Normal, shape));
}

Tensor dropout(const Tensor& x, double rate, const Tensor& key) {
  if (!(rate >= 0 && rate < 1)) reject("the rate of dropout must be at least 0 and less than 1, not {}", rate);
  if (!is_inexact(x.dtype())) reject("dropout takes floating-point numbers, not {}; use astype()", x.dtype());
  const ir::Value dropped = ir::less(ir::random_uniform(key_of(key), Dropout, x.shape()), rate);
  return api::tensor_of(ir::select(dropped, 0, api::value_of(x) * (1 / (1 - rate))));
}

}  // namespace burnish
