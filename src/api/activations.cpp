#include "burnish/activations.h"

#include "api/access.h"
#include "burnish/random.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "ops/activations.h"
#include "ops/softmax.h"

namespace burnish {
namespace {

using api::tensor_of;
using ir::Value;

// With integers, the fractions in these formulas would silently become zeros.
Value floats(const Tensor& x) {
  if (!is_float(x.dtype())) reject("an activation takes floating-point numbers, not {}; use astype()", x.dtype());
  return api::value_of(x);
}

}  // namespace

Tensor relu(const Tensor& x) { return tensor_of(ir::relu(floats(x))); }
Tensor relu6(const Tensor& x) { return tensor_of(ir::clamp(floats(x), 0, 6)); }
Tensor leaky_relu(const Tensor& x, double slope) { return tensor_of(ir::leaky_relu(floats(x), slope)); }
Tensor prelu(const Tensor& x, const Tensor& slope) { return tensor_of(ir::prelu(floats(x), floats(slope))); }

Tensor rrelu(const Tensor& x, const std::optional<Tensor>& key, double lower, double upper) {
  if (!(lower <= upper)) reject("the lower slope, {}, is above the upper, {}", lower, upper);
  if (!key) return leaky_relu(x, (lower + upper) / 2);
  const Value draws = ir::convert(api::value_of(random_uniform(x.shape(), *key)), x.dtype());
  return tensor_of(ir::prelu(floats(x), lower + (upper - lower) * draws));
}

Tensor threshold(const Tensor& x, double limit, double otherwise) {
  return tensor_of(ir::select(ir::less_equal(floats(x), limit), otherwise, floats(x)));
}

Tensor soft_shrink(const Tensor& x, double lambda) { return tensor_of(ir::shrink(floats(x), lambda, lambda)); }
Tensor elu(const Tensor& x, double alpha) { return tensor_of(ir::elu(floats(x), alpha)); }
Tensor selu(const Tensor& x, double alpha, double gamma) { return tensor_of(ir::selu(floats(x), alpha, gamma)); }
Tensor gelu(const Tensor& x) { return tensor_of(ir::gelu(floats(x))); }
Tensor silu(const Tensor& x) { return tensor_of(ir::swish(floats(x))); }
Tensor sigmoid(const Tensor& x) { return tensor_of(ir::sigmoid(floats(x))); }
Tensor log_sigmoid(const Tensor& x) { return tensor_of(-ir::softplus(-floats(x))); }

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) {
  return tensor_of(ir::hard_sigmoid(floats(x), alpha, beta));
}

Tensor scaled_tanh(const Tensor& x, double alpha, double beta) { return tensor_of(alpha * ir::tanh(beta * floats(x))); }

Tensor softplus(const Tensor& x, double beta) {
  if (beta == 0) reject("softplus divides by beta, which cannot be zero");
  return beta == 1 ? tensor_of(ir::softplus(floats(x))) : parametric_softplus(x, 1 / beta, beta);
}

Tensor parametric_softplus(const Tensor& x, double alpha, double beta) {
  return tensor_of(alpha * ir::softplus(beta * floats(x)));
}

Tensor softsign(const Tensor& x) { return tensor_of(ir::softsign(floats(x))); }

Tensor glu(const Tensor& x, int64_t axis) {
  const Value both = floats(x);
  const int64_t half = both.dim(axis) / 2;
  if (both.dim(axis) % 2 != 0) reject("axis {} of {} has no equal halves", axis, to_string(x.shape()));
  return tensor_of(ir::slice(both, axis, 0, half) * ir::sigmoid(ir::slice(both, axis, half, half)));
}

Tensor softmax(const Tensor& x, int64_t axis) { return tensor_of(ir::softmax(floats(x), axis)); }
Tensor log_softmax(const Tensor& x, int64_t axis) { return tensor_of(ir::log_softmax(floats(x), axis)); }

}  // namespace burnish
