#include "onnx/operators/heads.h"

#include "core/small_float.h"
#include "onnx/operators/common.h"
#include "ops/softmax.h"

namespace burnish::importer {

Value split_heads(const Value& x, int64_t heads) {
  if (x.rank() != 3 || heads < 1 || x.dim(2) % heads != 0) {
    reject("{} is not [batch, length, features] with {} heads", to_string(x.shape()), heads);
  }
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value join_heads(const Value& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value grouped_matmul(const Value& a, const Value& b) {
  if (a.rank() != 4 || b.rank() != 4 || b.dim(1) == 0 || a.dim(1) % b.dim(1) != 0) {
    reject("the heads of {} cannot share those of {}", to_string(a.shape()), to_string(b.shape()));
  }
  const Value stacked = reshape(a, {a.dim(0), b.dim(1), a.dim(1) / b.dim(1) * a.dim(2), a.dim(3)});
  return reshape(matmul(stacked, b), {a.dim(0), a.dim(1), a.dim(2), b.dim(3)});
}

Value attention_scores(const Value& queries, const Value& keys, double scale) {
  const double factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(queries.dim(-1)));
  return grouped_matmul(times(factor, widened(queries)), matrix_transpose(widened(keys)));
}

Value soft_capped(const Value& scores, double cap) { return cap > 0 ? cap * tanh(scores / cap) : scores; }

Value masked_softmax(const Value& scores) {
  if (!is_float(scores.dtype())) reject("attention needs floating-point numbers, not {}", scores.dtype());
  return softmax(clamp(scores, -largest_finite(scores.dtype()), kInfinity), -1);
}

Value weigh_values(const Value& weights, const Value& values) {
  return convert(grouped_matmul(weights, convert(values, weights.dtype())), values.dtype());
}

Value causal_mask(int64_t queries, int64_t keys, int64_t past) {
  return less_equal(iota(keys), expand_dims(iota(queries), 1) + static_cast<double>(past));
}

Value rotate(const Value& x, const Value& cosines, const Value& sines, bool interleaved) {
  const int64_t pairs = cosines.dim(-1);
  const Value first = slice(x, -1, 0, pairs, interleaved ? 2 : 1);
  const Value second = slice(x, -1, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  const Value c = broadcast_to(expand_dims(convert(cosines, x.dtype()), 1), first.shape());
  const Value s = broadcast_to(expand_dims(convert(sines, x.dtype()), 1), first.shape());
  Shape shape = x.shape();
  shape.back() = 2 * pairs;
  Value turned = reshape(stack({c * first - s * second, s * first + c * second}, interleaved ? -1 : -2), shape);
  if (shape == x.shape()) return turned;
  return concat({turned, slice(x, -1, 2 * pairs, x.dim(-1) - 2 * pairs)}, -1);
}

}  // namespace burnish::importer
