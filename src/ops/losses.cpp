#include "ops/losses.h"

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/softmax.h"
#include "ops/vocabulary_loss.h"

namespace burnish::ir {
namespace {

Value softplus_of(const Value& x) { return map(Fn::Softplus, {x}); }

// The target in the prediction's dtype.
Value paired(const Value& x, const Value& y) {
  if (x.shape() != y.shape()) {
    reject("the prediction is {} but the target is {}; reshape one, as a loss never broadcasts", to_string(x.shape()),
           to_string(y.shape()));
  }
  if (!is_float(x.dtype())) reject("a loss needs a floating-point prediction, not {}", x.dtype());
  return convert(y, x.dtype());
}

Losses soft_likelihood(const Value& weighted, const Value& target, double smoothing) {
  Value y = paired(weighted, target);
  if (smoothing > 0) y = y * (1 - smoothing) + smoothing / static_cast<double>(y.dim(-1));
  // A class of no probability counts for nothing, even where its logit is minus infinity.
  return Losses::counted(-sum(scale(y, weighted), {-1}));
}

}  // namespace

Losses Losses::counted(const Value& each) { return {each, scalar(static_cast<double>(each.size()), each.dtype())}; }

Losses negative_log_likelihood(const Value& log_probabilities, const Value& target, const ClassOptions& options) {
  const Value& x = log_probabilities;
  const Value& weights = options.weights;
  if (weights && weights.shape() != Shape{x.dim(-1)}) {
    reject("there are {} classes, but the class weights are {}", x.dim(-1), to_string(weights.shape()));
  }
  if (!(options.smoothing >= 0 && options.smoothing <= 1)) {
    reject("label smoothing must be from 0 to 1, not {}", options.smoothing);
  }
  const Value weighted = weights ? x * weights : x;
  if (is_float(target.dtype())) return soft_likelihood(weighted, target, options.smoothing);
  if (x.rank() == 0 || target.shape() != Shape(x.shape().begin(), x.shape().end() - 1)) {
    reject("labels {} do not match scores {}, whose classes are last", to_string(target.shape()), to_string(x.shape()));
  }

  Value labels = convert(target, DType::Int64);
  const Value ignored = options.ignore_index ? equal(labels, static_cast<double>(*options.ignore_index)) : Value();
  if (ignored) labels = select(ignored, 0, labels);
  Value each = -squeeze(take_along_axis(weighted, expand_dims(labels, -1), -1), -1);
  if (options.smoothing > 0) each = each * (1 - options.smoothing) - mean(weighted, {-1}) * options.smoothing;
  if (!weights && !ignored) return Losses::counted(each);
  const Value counts = weights ? gather(weights, labels, 0) : full(each.type(), 1);
  if (!ignored) return {each, sum(counts)};
  return {select(ignored, 0, each), sum(select(ignored, 0, counts))};
}

Losses cross_entropy(const Value& logits, const Value& target, const ClassOptions& options) {
  constexpr int64_t kManyClasses = 4096;
  Losses losses = negative_log_likelihood(log_softmax(logits, -1), target, options);
  if (logits.dim(-1) >= kManyClasses && options.ignore_index && !is_float(target.dtype()) && !options.weights &&
      options.smoothing == 0)
    losses.each = make<CrossEntropy>({logits, convert(target, DType::Int64)}, *options.ignore_index);
  return losses;
}

Value squared_error(const Value& x, const Value& y) {
  const Value d = x - paired(x, y);
  return d * d;
}

Value absolute_error(const Value& x, const Value& y) { return abs(x - paired(x, y)); }

Value huber(const Value& x, const Value& y, double delta) {
  if (!(delta > 0)) reject("the Huber loss needs a positive delta, not {}", delta);
  const Value d = x - paired(x, y);
  return select(less(abs(d), delta), 0.5 * d * d, delta * (abs(d) - delta / 2));
}

Value binary_cross_entropy(const Value& x, const Value& y) {
  constexpr double kEpsilon = 1e-12;
  const Value p = paired(x, y);
  return -(p * log(x + kEpsilon) + (1 - p) * log(1 - x + kEpsilon));
}

Value binary_cross_entropy_with_logits(const Value& x, const Value& y) {
  const Value p = paired(x, y);
  return scale(p, softplus_of(-x)) + scale(1 - p, softplus_of(x));
}

Value kl_divergence(const Value& x, const Value& y) {
  const Value p = paired(x, y);
  return select(greater(p, 0), p * (log(p) - x), 0);
}

Value hinge(const Value& x, const Value& y, double margin) { return relu(margin - paired(x, y) * x); }
Value soft_margin(const Value& x, const Value& y) { return softplus_of(-(paired(x, y) * x)); }

Value multi_label_margin(const Value& x, const Value& y) {
  const Value is_other = equal(paired(x, y), 0);
  const Value pairs = logical_and(expand_dims(logical_not(is_other), -1), expand_dims(is_other, -2));
  const Value shortfall = relu(1 - expand_dims(x, -1) + expand_dims(x, -2));
  return sum(select(pairs, shortfall, 0), {-2, -1}) / static_cast<double>(x.dim(-1));
}

}  // namespace burnish::ir
