#include "train/loss.h"

#include "core/errors.h"
#include "graph/builder.h"
#include "graph/reference.h"

// What a fitted loss computes. loss_fitting.cpp has the fitting.
namespace burnish::train {
namespace {

using ir::Value;

// A sum over a batch would overflow or lose its small terms in 16 bits.
Value widened(const Value& x) { return x.dtype() == DType::Float64 ? x : ir::convert(x, DType::Float32); }

// Rows 2i and 2i + 1 are a pair. Gives each first text's scaled cosine with every second one.
Value similarities(const Value& output, const Value& is_real) {
  constexpr double kScale = 20;  // sentence-transformers'
  constexpr double kTiny = 1e-24;
  Value embeddings = output;
  if (output.rank() == 3) embeddings = ir::sum(output * ir::expand_dims(ir::convert(is_real, output.dtype()), 2), {1});
  const Value unit = embeddings / ir::sqrt(ir::maximum(ir::sum(embeddings * embeddings, {1}, true), kTiny));
  const int64_t pairs = unit.dim(0) / 2;
  return ir::matmul(ir::slice(unit, 0, 0, pairs, 2), ir::matrix_transpose(ir::slice(unit, 0, 1, pairs, 2))) * kScale;
}

}  // namespace

std::pair<Value, Value> Loss::arrange(const Value& output, const Value& target) const {
  if (output.rank() == 0 || output.dim(0) != target.dim(0)) {
    reject(
        "the model gives {} for a batch of {}, where a loss needs one row for each sample; export it with a free "
        "batch axis",
        to_string(output.shape()), target.dim(0));
  }
  if (source() == Source::Pairs) return {similarities(widened(output), target), ir::iota(output.dim(0) / 2)};
  const Value x = ir::move_axis(widened(output), class_axis_, -1);
  if (is_float(target.dtype())) return {x, ir::move_axis(ir::reshape(target, output.shape()), class_axis_, -1)};
  return {x, ir::reshape(target, Shape(x.shape().begin(), x.shape().end() - 1))};
}

Value Loss::own_losses(const Value& output, const Value& target) const {
  struct ConstantReader final : ir::Reader {
    Array read(const Value& value) override {
      if (!value.node()->is_static()) reject("a loss of your own may not branch on values; choose with Where instead");
      return evaluator(value);
    }
    ir::ReferenceEvaluator evaluator;
  } reader;
  const Value losses = choice_.own(widened(output), target, reader);
  if (!is_float(losses.dtype()) || (losses.size() != 1 && (losses.rank() == 0 || losses.dim(0) != output.dim(0)))) {
    reject(
        "{} loss gives {} for a batch of {}; it must give one floating-point number, or a row of them for each sample",
        name(), to_string(losses.type()), output.dim(0));
  }
  return widened(losses);
}

ir::Values Loss::total(const Value& output, const Value& target) const {
  if (criterion_ == nullptr) {
    const Value losses = own_losses(output, target);
    const auto count = static_cast<double>(losses.size() == 1 ? output.dim(0) : losses.size());
    return {losses.size() == 1 ? ir::sum(losses) * count : ir::sum(losses), ir::scalar(count, losses.dtype())};
  }
  auto [x, y] = arrange(output, target);
  if (criterion_->targets == Targets::Probabilities && !is_float(y.dtype()))
    y = ir::convert(ir::one_hot(y, x.dim(-1)), x.dtype());
  ir::ClassOptions options = options_;
  if (options.weights) options.weights = ir::convert(options.weights, x.dtype());
  const ir::Losses losses = criterion_->apply(x, y, options);
  return {ir::sum(losses.each), losses.count};
}

ir::Values Loss::decisions(const Value& output, const Value& target) const {
  if (criterion_ == nullptr && classes_ == 0) return {};
  const auto [x, y] = arrange(output, target);
  const auto flags = [](const Value& predicted, const Value& truth) {
    return ir::Values{ir::convert(predicted, DType::Int64), ir::convert(truth, DType::Int64)};
  };
  if (!is_float(y.dtype())) return {ir::argmax(x, -1), y};
  switch (criterion_->targets) {
    case Targets::Classes:
      return {ir::argmax(x, -1), ir::argmax(y, -1)};
    case Targets::Probabilities:
      return flags(ir::greater(x, is_probability(x) ? 0.5 : 0), ir::greater(y, 0.5));
    case Targets::Signs:
      return flags(ir::greater(x, 0), ir::greater(y, 0));
    default:
      return {};
  }
}

}  // namespace burnish::train
