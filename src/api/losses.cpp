#include "burnish/losses.h"

#include <cmath>

#include "api/access.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "ops/ctc.h"
#include "ops/losses.h"
#include "ops/softmax.h"

namespace burnish {
namespace {

using api::tensor_of;
using api::value_of;
using ir::Value;

Tensor reduced(const ir::Losses& losses, Reduction reduction) {
  if (reduction == Reduction::None) return tensor_of(losses.each);
  const Value total = ir::sum(losses.each);
  return tensor_of(reduction == Reduction::Sum ? total : total / losses.count);
}

Tensor reduced(const Value& each, Reduction reduction, const std::optional<Tensor>& weights = {}) {
  return reduced(ir::Losses::counted(weights ? each * ir::broadcast_to(value_of(weights), each.shape()) : each),
                 reduction);
}

Tensor over_classes(ir::Losses (*loss)(const Value&, const Value&, const ir::ClassOptions&), const Tensor& x,
                    const Tensor& y, const ClassLossOptions& options) {
  const int64_t axis = options.axis.value_or(x.rank() > 1 ? 1 : 0);
  const Value scores = ir::move_axis(value_of(x), axis, -1);
  Value target = value_of(y);
  if (is_float(y.dtype())) {
    target = ir::move_axis(target, axis, -1);
  } else {
    // Indexing would count a negative label from the end, so it becomes the first label past the end.
    target = ir::convert(target, DType::Int64);
    const Value is_ignored = ir::equal(target, static_cast<double>(options.ignore_index));
    const Value is_wrong = ir::logical_and(ir::less(target, 0), ir::logical_not(is_ignored));
    const int64_t past_end = std::max(scores.dim(-1), options.ignore_index + 1);
    target = ir::select(is_wrong, static_cast<double>(past_end), target);
  }
  return reduced(loss(scores, target, {value_of(options.weights), options.ignore_index, options.label_smoothing}),
                 options.reduction);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& y, const ClassLossOptions& options) {
  return over_classes(ir::cross_entropy, logits, y, options);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& y, const ClassLossOptions& options) {
  return over_classes(ir::negative_log_likelihood, log_probabilities, y, options);
}

Tensor mse_loss(const Tensor& x, const Tensor& y, Reduction reduction) {
  return reduced(ir::squared_error(value_of(x), value_of(y)), reduction);
}

Tensor l1_loss(const Tensor& x, const Tensor& y, Reduction reduction) {
  return reduced(ir::absolute_error(value_of(x), value_of(y)), reduction);
}

Tensor l1_cost(const Tensor& x) { return tensor_of(ir::sum(ir::abs(value_of(x)))); }

Tensor huber_loss(const Tensor& x, const Tensor& y, double delta, Reduction reduction) {
  return reduced(ir::huber(value_of(x), value_of(y), delta), reduction);
}

Tensor bce_loss(const Tensor& x, const Tensor& y, const std::optional<Tensor>& weights, Reduction reduction) {
  return reduced(ir::binary_cross_entropy(value_of(x), value_of(y)), reduction, weights);
}

Tensor bce_with_logits_loss(const Tensor& x, const Tensor& y, const std::optional<Tensor>& weights,
                            Reduction reduction) {
  return reduced(ir::binary_cross_entropy_with_logits(value_of(x), value_of(y)), reduction, weights);
}

Tensor kl_div_loss(const Tensor& x, const Tensor& y, Reduction reduction) {
  return reduced(ir::kl_divergence(value_of(x), value_of(y)), reduction);
}

Tensor margin_loss(const Tensor& x, const Tensor& y, double margin, Reduction reduction) {
  return reduced(ir::hinge(value_of(x), value_of(y), margin), reduction);
}

Tensor soft_margin_loss(const Tensor& x, const Tensor& y, Reduction reduction) {
  return reduced(ir::soft_margin(value_of(x), value_of(y)), reduction);
}

Tensor multi_label_margin_loss(const Tensor& x, const Tensor& y, Reduction reduction) {
  return reduced(ir::multi_label_margin(value_of(x), value_of(y)), reduction);
}

Tensor ctc_loss(const Tensor& scores, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths,
                const CtcLossOptions& options) {
  if (scores.rank() != 3) reject("CTC's scores are [frames, samples, symbols], not {}", to_string(scores.shape()));
  const Value lengths = value_of(target_lengths);
  Value each = ir::ctc(ir::log_softmax(ir::move_axis(value_of(scores), 0, 1), -1), value_of(targets),
                       value_of(input_lengths), lengths, options.blank);
  if (options.zero_infinity) each = ir::select(ir::equal(each, INFINITY), 0, each);
  if (options.reduction == Reduction::Mean) each = each / ir::convert(ir::maximum(lengths, 1), each.dtype());
  return reduced(each, options.reduction);
}

}  // namespace burnish
