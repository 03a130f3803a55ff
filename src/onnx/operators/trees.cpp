#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"
#include "ops/softmax.h"

namespace burnish::importer {
namespace {

enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };

struct Branch {
  int64_t next;
  bool is_leaf;
};

struct Fork {
  int64_t feature;
  Test test;
  double threshold;
  std::vector<double> members;
  bool passes_missing;
  Branch yes, no;

  bool passes(double x) const {
    if (std::isnan(x)) return passes_missing;
    switch (test) {
      case Test::AtMost:
        return x <= threshold;
      case Test::Below:
        return x < threshold;
      case Test::AtLeast:
        return x >= threshold;
      case Test::Above:
        return x > threshold;
      case Test::Equal:
        return x == threshold;
      case Test::Unequal:
        return x != threshold;
      default:
        return std::ranges::find(members, x) != members.end();
    }
  }
};

struct Forest {
  std::vector<Fork> forks;
  Axes roots;

  // [samples, features] -> the leaf that each sample reaches in each tree.
  void operator()(const Arrays& inputs, const Arrays& outputs) const {
    const int64_t features = inputs[0].shape()[1];
    for (int64_t i = 0; i < outputs[0].size(); ++i) {
      Branch branch{roots[i % std::ssize(roots)], false};
      for (size_t depth = 0; !branch.is_leaf; ++depth) {
        if (depth > forks.size()) reject("a tree has a cycle");
        const Fork& fork = forks[checked_index(branch.next, std::ssize(forks))];
        const int64_t place = i / std::ssize(roots) * features + checked_index(fork.feature, features);
        branch = fork.passes(inputs[0].get<double>(place)) ? fork.yes : fork.no;
      }
      outputs[0].data<int64_t>()[i] = branch.next;
    }
  }
};

Forest read_forest(const Call& n) {
  const std::vector<double> thresholds = n.get_tensor("nodes_splits").to_vector<double>();
  const auto per_fork = [&](Axes values) {
    if (values.size() != thresholds.size()) reject("its 'nodes_' attributes differ in length");
    return values;
  };
  const Axes tests = per_fork(n.get_tensor("nodes_modes").to_vector<int64_t>());
  const Axes features = per_fork(n.get_ints("nodes_featureids"));
  const Axes missing = per_fork(n.get_ints("nodes_missing_value_tracks_true", Axes(thresholds.size(), 0)));
  const Axes yes = per_fork(n.get_ints("nodes_truenodeids"));
  const Axes yes_ends = per_fork(n.get_ints("nodes_trueleafs"));
  const Axes no = per_fork(n.get_ints("nodes_falsenodeids"));
  const Axes no_ends = per_fork(n.get_ints("nodes_falseleafs"));
  // Each set ends at a NaN.
  std::vector<double> sets;
  if (n.has("membership_values")) sets = n.get_tensor("membership_values").to_vector<double>();
  size_t member = 0;

  Forest forest{{}, n.get_ints("tree_roots")};
  for (size_t i = 0; i < thresholds.size(); ++i) {
    if (tests[i] < 0 || tests[i] > static_cast<int64_t>(Test::Member)) reject("{} is not a node's mode", tests[i]);
    Fork fork{features[i],     static_cast<Test>(tests[i]), thresholds[i],           {},
              missing[i] != 0, {yes[i], yes_ends[i] != 0},  {no[i], no_ends[i] != 0}};
    while (fork.test == Test::Member && member < sets.size()) {
      const double value = sets[member++];
      if (std::isnan(value)) break;
      fork.members.push_back(value);
    }
    forest.forks.push_back(std::move(fork));
  }
  return forest;
}

Value tree_ensemble(const Call& n) {
  enum Aggregate : uint8_t { kAverage, kSum, kMin, kMax };
  enum Transform : uint8_t { kNone, kSoftmax, kLogistic };
  const int64_t aggregate = n.get_int("aggregate_function", kSum);
  const int64_t transform = n.get_int("post_transform", kNone);
  if (aggregate < kAverage || aggregate > kMax) reject("'aggregate_function' must be from 0 to 3, not {}", aggregate);
  if (transform < kNone || transform > kLogistic) reject("only 0, 1 and 2 are supported for 'post_transform'");
  const Value& x = n.with_rank(0, 2);
  const Forest forest = read_forest(n);
  const int64_t trees = std::ssize(forest.roots);
  const Value leaves = run_procedure("WalkTrees", {x}, {{DType::Int64, {x.dim(0), trees}}}, forest)[0];

  const Shape shape{x.dim(0), n.get_count("n_targets")};
  const Value places =
      flat_positions({x.dim(0), shape[1]}, gather(integers(n.get_ints("leaf_targetids")), leaves, 0), 1);
  const Value weights = gather(widened(constant(n.get_tensor("leaf_weights"))), leaves, 0);
  const Fn fn = aggregate == kMin ? Fn::Min : aggregate == kMax ? Fn::Max : Fn::Add;
  Value y = reshape(scatter(fn, weights, places, 0, element_count(shape)), shape);
  if (fn != Fn::Add) y = select(equal(abs(y), kInfinity), 0, y);  // a target that no tree reached
  if (aggregate == kAverage) y = y / static_cast<double>(trees);
  return convert(transform == kSoftmax ? softmax(y, 1) : transform == kLogistic ? sigmoid(y) : y, x.dtype());
}

}  // namespace

void add_trees(Registry& registry) { registry.add("ai.onnx.ml.TreeEnsemble", tree_ensemble, {kUnread}); }

}  // namespace burnish::importer
