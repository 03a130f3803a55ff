// Support vector machines as LIBSVM has them. They are computed in float64, since distances cancel.
#include <numeric>

#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"
#include "onnx/operators/scores.h"

namespace burnish::importer {
namespace {

Value matrix_attribute(const Call& n, std::string_view name, int64_t rows, int64_t columns) {
  const std::vector<double> values = n.get_floats(name);
  if (std::ssize(values) != element_count({rows, columns})) {
    reject("'{}' has {} numbers, but must have {} times {}", name, values.size(), rows, columns);
  }
  return numbers({rows, columns}, values, DType::Float64);
}

// Between each row of one matrix and each of another.
Value squared_distances(const Value& a, const Value& b) {
  return relu(sum(a * a, {-1}, true) + sum(b * b, {-1}) - 2 * matmul(a, matrix_transpose(b)));
}

// [samples, vectors]
Value kernel_values(const Call& n, const Value& x, int64_t count) {
  const Value vectors = matrix_attribute(n, "support_vectors", count, x.dim(-1));
  const std::string_view kind = n.get_choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const std::vector<double> settings = n.get_floats("kernel_params", std::vector<double>(3));
  if (settings.size() != 3) reject("'kernel_params' must be gamma, coef0 and the degree");
  if (kind == "RBF") return exp(-settings[0] * squared_distances(x, vectors));
  Value products = matmul(x, matrix_transpose(vectors));
  if (kind == "LINEAR") return products;
  const Value affine = settings[0] * products + settings[1];
  return kind == "POLY" ? pow(affine, settings[2]) : tanh(affine);
}

Value regress_with_vectors(const Call& n) {
  const Value x = feature_rows(n, DType::Float64);
  const int64_t count = n.get_int("n_supports", 0);
  const Value terms = count > 0 ? kernel_values(n, x, count) : x;
  const Value y =
      matmul(terms, matrix_attribute(n, "coefficients", terms.dim(-1), 1)) + matrix_attribute(n, "rho", 1, 1);
  const Value scores = n.get_flag("one_class") ? 2 * convert(greater(y, 0), y.dtype()) - 1 : y;
  return convert(transformed(post_transform_of(n), scores), DType::Float32);
}

// Each class's probability from those of each pair, by the second method of Wu, Lin and Weng (2004): minimise p Q p
// where p sums to one. It stops as early as LIBSVM does, whose results a converted model is compared with.
void couple_pairs(const double* pairwise, int64_t classes, double* p) {
  constexpr int kMostSweeps = 100;
  std::vector<std::vector<double>> q(classes, std::vector<double>(classes));
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      const double first_wins = std::clamp(*pairwise++, 1e-7, 1 - 1e-7);
      q[i][i] += (1 - first_wins) * (1 - first_wins);
      q[j][j] += first_wins * first_wins;
      q[i][j] = q[j][i] = -first_wins * (1 - first_wins);
    }
  }
  std::fill_n(p, classes, 1 / static_cast<double>(classes));
  // How far each class's slope is below their mean under p. All are zero at the minimum.
  const auto shortfalls = [&] {
    std::vector<double> slopes(classes);
    for (int64_t i = 0; i < classes; ++i) slopes[i] = std::inner_product(p, p + classes, q[i].begin(), 0.0);
    const double mean = std::inner_product(p, p + classes, slopes.begin(), 0.0);
    for (double& slope : slopes) slope = mean - slope;
    return slopes;
  };
  const auto is_settled = [&](double shortfall) { return std::abs(shortfall) < 0.005 / static_cast<double>(classes); };
  for (int sweep = 0; sweep < kMostSweeps && !std::ranges::all_of(shortfalls(), is_settled); ++sweep) {
    for (int64_t i = 0; i < classes; ++i) {
      const double step = shortfalls()[i] / q[i][i];
      p[i] += step;
      std::for_each(p, p + classes, [&](double& probability) { probability /= 1 + step; });
    }
  }
}

Value class_probabilities(const Call& n, const Value& margins, int64_t classes) {
  const int64_t pairs = margins.dim(1);
  const Value pairwise =
      sigmoid(-(margins * matrix_attribute(n, "prob_a", 1, pairs) + matrix_attribute(n, "prob_b", 1, pairs)));
  const auto couple = [=](const Arrays& inputs, const Arrays& outputs) {
    for (int64_t row = 0; row < inputs[0].shape()[0]; ++row) {
      couple_pairs(inputs[0].data<double>() + row * pairs, classes, outputs[0].data<double>() + row * classes);
    }
  };
  return run_on_rows("CouplePairs", {pairwise}, {DType::Float64, {margins.dim(0), classes}}, couple);
}

// Each pair of classes has a margin, and votes for one of the two. The vectors are grouped by class, and each has a
// coefficient against every other class.
Values classify_with_vectors(const Call& n) {
  const Value labels = class_labels(n);
  const int64_t classes = labels.size();
  const Value x = feature_rows(n, DType::Float64);
  const auto results = [&](const Value& ranking, const Value& scores) {
    return Values{gather(labels, argmax(ranking, 1), 0),
                  convert(transformed(post_transform_of(n), scores), DType::Float32)};
  };
  const Axes counts = n.get_ints("vectors_per_class", Axes());
  if (counts.empty()) {
    const Value scores = matmul(x, matrix_transpose(matrix_attribute(n, "coefficients", classes, x.dim(-1)))) +
                         matrix_attribute(n, "rho", 1, 1);
    return results(scores, scores);
  }
  if (std::ssize(counts) != classes || classes < 2) reject("it has {} labels for {} classes", classes, counts.size());
  Axes starts{0};
  for (const int64_t count : counts) starts.push_back(element_count({starts.back() + element_count({count})}));
  const Value kernels = kernel_values(n, x, starts.back());
  const Value coefficients = matrix_attribute(n, "coefficients", classes - 1, starts.back());
  n.count_parts(classes, 8 * classes);
  Values against;  // for each class, its vectors' share of its margin with each other class
  for (int64_t i = 0; i < classes; ++i) {
    against.push_back(matmul(slice(kernels, 1, starts[i], counts[i]),
                             matrix_transpose(slice(coefficients, 1, starts[i], counts[i]))));
  }
  Axes firsts, seconds, first_shares, second_shares;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      firsts.push_back(i);
      seconds.push_back(j);
      first_shares.push_back(i * (classes - 1) + j - 1);
      second_shares.push_back(j * (classes - 1) + i);
    }
  }
  const Value shares = concat(against, 1);
  const Value margins = gather(shares, integers(first_shares), 1) + gather(shares, integers(second_shares), 1) +
                        matrix_attribute(n, "rho", 1, std::ssize(firsts));
  const Value wins = convert(greater(margins, 0), DType::Float32);
  const Value votes =
      scatter(Fn::Add, wins, integers(firsts), 1, classes) + scatter(Fn::Add, 1 - wins, integers(seconds), 1, classes);
  if (!floats_or_tensor(n, "prob_a").empty()) return results(votes, class_probabilities(n, margins, classes));
  return results(votes, classes == 2 ? with_first_class(margins, false) : margins);
}

Value pairwise_distances(const Call& n) {
  const Value squares =
      squared_distances(convert(n.with_rank(0, 2), DType::Float64), convert(n.with_rank(1, 2), DType::Float64));
  return convert(n.get_choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares) : squares,
                 n[0].dtype());
}

}  // namespace

void add_support_vectors(Registry& registry) {
  registry.add("ai.onnx.ml.SVMRegressor", regress_with_vectors)
      .takes("coefficients kernel_params kernel_type n_supports one_class post_transform rho support_vectors");
  registry.add("ai.onnx.ml.SVMClassifier", classify_with_vectors)
      .takes(
          "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform prob_a prob_b "
          "rho support_vectors vectors_per_class");
  registry.add("com.microsoft.CDist", pairwise_distances).takes("metric");
}

}  // namespace burnish::importer
