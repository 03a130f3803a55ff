#include <utility>

#include "onnx/operators/common.h"
#include "onnx/operators/scores.h"
#include "ops/softmax.h"

// scikit-learn's linear models, and the scaling around them. See message/attribute_weights.h for their inputs.
namespace burnish::importer {
namespace {

Value scores_of(const Call& n) {
  const Value x = feature_rows(n, DType::Float32);
  if (!n.has_input(1) || x.dim(-1) == 0 || n[1].size() % x.dim(-1) != 0) {
    reject("its coefficients do not fit an input of {} features", x.dim(-1));
  }
  const Value scores = matmul(x, matrix_transpose(reshape(n[1], {-1, x.dim(-1)})));
  if (n.has_input(2)) require_shape(n[2], {scores.dim(-1)}, "the intercepts");
  return plus(scores, n.optional(2));
}

// With one score for two classes and no transform, ONNX Runtime takes the score for a probability, but tells the
// classes apart by its sign.
Values classify(const Call& n) {
  const Value labels = class_labels(n);
  const PostTransform transform = post_transform_of(n);
  const Value given = scores_of(n);
  const bool has_one_score = given.dim(-1) == 1 && labels.size() == 2;
  const Value scores = has_one_score ? with_first_class(given, false) : given;
  if (scores.dim(-1) != labels.size()) reject("it has {} labels for {} scores", labels.size(), scores.dim(-1));
  return {gather(labels, argmax(scores, -1), 0), has_one_score && transform == PostTransform::None
                                                     ? with_first_class(given, true)
                                                     : transformed(transform, scores)};
}

Value regress(const Call& n) {
  const Value scores = scores_of(n);
  const int64_t targets = n.get_count("targets", scores.dim(-1));
  if (scores.dim(-1) != targets) reject("its coefficients do not fit {} targets of {} features", targets, n[0].dim(-1));
  return transformed(post_transform_of(n), scores);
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
  registry.add("ai.onnx.ml.LinearClassifier", classify, {kData, kWeights, kBias})
      .takes("classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform");
  registry.add("ai.onnx.ml.LinearRegressor", regress, {kData, kWeights, kBias})
      .takes("coefficients intercepts post_transform targets");
  registry.add("ai.onnx.ml.Scaler", rescale).takes("offset scale");
  registry.add("ai.onnx.ml.Normalizer", normalize_rows).takes("norm");
  // A list of maps from class to score is given as the matrix of scores.
  registry.add("ai.onnx.ml.ZipMap", [](const Call& n) { return n[0]; }).takes("classlabels_int64s classlabels_strings");
}

}  // namespace burnish::importer
