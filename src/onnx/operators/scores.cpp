#include "onnx/operators/scores.h"

#include <numbers>

#include "onnx/operators/common.h"
#include "onnx/operators/strings.h"
#include "ops/softmax.h"

namespace burnish::importer {
namespace {

// The inverse of the normal distribution: Winitzki's approximation of the inverse of erf, refined by Newton's method.
Value probit(const Value& probability) {
  constexpr double kWinitzki = 0.147;
  const Value y = 2 * convert(probability, DType::Float64) - 1;
  const Value logarithm = log(1 - y * y);
  const Value offset = 2 / (std::numbers::pi * kWinitzki) + logarithm / 2;
  Value x = map(Fn::Sign, {y}) * sqrt(sqrt(offset * offset - logarithm / kWinitzki) - offset);
  for (int step = 0; step < 2; ++step) {
    x = select(less(abs(x), 5), x - (map(Fn::Erf, {x}) - y) * exp(x * x) / (2 * std::numbers::inv_sqrtpi), x);
  }
  return convert(std::numbers::sqrt2 * x, probability.dtype());
}

}  // namespace

Value feature_rows(const Call& n, DType dtype) {
  return convert(n[0].rank() == 1 ? expand_dims(n[0], 0) : n.with_least_rank(0, 2), dtype);
}

PostTransform post_transform_of(const Call& n) {
  const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(std::ranges::find(names, n.get_choice("post_transform", names)) - names.begin());
}

Value transformed(PostTransform transform, const Value& scores) {
  constexpr double kNegligibleScore = 1e-7;
  switch (transform) {
    case PostTransform::Softmax:
      return softmax(scores, -1);
    case PostTransform::Logistic:
      return sigmoid(scores);
    case PostTransform::SoftmaxZero:
      return make<Softmax>({select(greater(abs(scores), kNegligibleScore), scores, -kInfinity)}, false, true);
    case PostTransform::Probit:
      return probit(scores);
    default:
      return scores;
  }
}

Value with_first_class(const Value& score, bool is_probability) {
  return concat({is_probability ? 1 - score : -score, score}, -1);
}

Value class_labels(const Call& n) {
  for (const char* name : {"classlabels_ints", "classlabels_int64s"}) {
    if (const Axes labels = n.get_ints(name, Axes()); !labels.empty()) return integers(labels);
  }
  const std::vector<std::string> labels = n.get_strings("classlabels_strings", std::vector<std::string>());
  if (labels.empty()) reject("it has no class labels");
  return string_constant(labels);
}

std::vector<double> floats_or_tensor(const Call& n, const std::string& name) {
  const std::string other = name + "_as_tensor";
  return n.has(other) ? n.get_tensor(other).to_vector<double>() : n.get_floats(name, std::vector<double>());
}

}  // namespace burnish::importer
