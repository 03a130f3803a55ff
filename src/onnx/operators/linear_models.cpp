#include <utility>

#include "onnx/operators/common.h"
#include "ops/softmax.h"

// scikit-learn's linear models, and the scaling around them. See message/attribute_weights.h for their inputs.
namespace burnish::importer {
namespace {

Value as_rows(const Call& n) {
  const Value x = convert(n.with_least_rank(0, 1), DType::Float32);
  return x.rank() == 1 ? expand_dims(x, 0) : x;
}

Value scores_of(const Call& n) {
  const Value x = as_rows(n);
  if (!n.has_input(1) || x.dim(-1) == 0 || n[1].size() % x.dim(-1) != 0) {
    reject("its coefficients do not fit an input of {} features", x.dim(-1));
  }
  const Value scores = matmul(x, matrix_transpose(reshape(n[1], {-1, x.dim(-1)})));
  if (n.has_input(2)) require_shape(n[2], {scores.dim(-1)}, "the intercepts");
  return plus(scores, n.optional(2));
}

Value transformed(const Call& n, const Value& scores) {
  const std::string_view transform = n.get_choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  return transform == "SOFTMAX" ? softmax(scores, -1) : transform == "LOGISTIC" ? sigmoid(scores) : scores;
}

// Where the labels are strings, it gives their positions.
Values classify(const Call& n) {
  const Axes labels = n.get_ints("classlabels_ints", Axes());
  const size_t classes = labels.empty() ? n.get_strings("classlabels_strings").size() : labels.size();
  Value scores = scores_of(n);
  if (scores.dim(-1) == 1 && classes == 2) scores = concat({-scores, scores}, -1);
  if (std::cmp_not_equal(scores.dim(-1), classes)) reject("it has {} labels for {} scores", classes, scores.dim(-1));
  const Value best = argmax(scores, -1);
  return {labels.empty() ? best : gather(integers(labels), best, 0), transformed(n, scores)};
}

Value rescale(const Call& n) {
  const auto vector = [&](std::string_view name, double fallback) {
    const std::vector<double> values = n.get_floats(name, std::vector{fallback});
    return numbers({std::ssize(values)}, values, DType::Float32);
  };
  return (convert(n[0], DType::Float32) - vector("offset", 0)) * vector("scale", 1);
}

Value normalize_rows(const Call& n) {
  Value x = convert(n.with_least_rank(0, 1), DType::Float32);
  const std::string_view norm = n.get_choice("norm", {"MAX", "L1", "L2"});
  // Rows that sum to one already stay as they are, so that a loss can find the logits behind them.
  if (const auto* op = x.made_by<Softmax>(); norm == "L1" && op != nullptr && !op->logarithm) return x;
  const Value length = norm == "MAX"  ? reduce(Fn::Max, x, {-1}, true)
                       : norm == "L1" ? sum(abs(x), {-1}, true)
                                      : sqrt(sum(x * x, {-1}, true));
  return x / select(equal(length, 0), 1, length);
}

}  // namespace

void add_linear_models(Registry& registry) {
  registry.add("ai.onnx.ml.LinearClassifier", classify, {kData, kWeights, kBias});
  registry.add("ai.onnx.ml.LinearRegressor", [](const Call& n) { return transformed(n, scores_of(n)); },
               {kData, kWeights, kBias});
  registry.add("ai.onnx.ml.Scaler", rescale);
  registry.add("ai.onnx.ml.Normalizer", normalize_rows);
  // A list of maps from class to score is given as the matrix of scores.
  registry.add("ai.onnx.ml.ZipMap", [](const Call& n) { return n[0]; });
}

}  // namespace burnish::importer
