#include "onnx/operators/forest.h"

#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"

namespace burnish::importer {
namespace {

bool passes(const Forest::Fork& fork, double x) {
  using enum Forest::Test;
  if (fork.passes_missing && std::isnan(x)) return true;
  switch (fork.test) {
    case AtMost:
      return x <= fork.threshold;
    case Below:
      return x < fork.threshold;
    case AtLeast:
      return x >= fork.threshold;
    case Above:
      return x > fork.threshold;
    case Equal:
      return x == fork.threshold;
    case Unequal:
      return x != fork.threshold;
    default:
      return std::ranges::find(fork.members, x) != fork.members.end();
  }
}

void require_well_formed(const Forest& forest, int64_t features) {
  const auto require_within = [](int64_t index, int64_t count, std::string_view what) {
    if (index < 0 || index >= count) reject("a tree names {} {}, but there are {}", what, index, count);
  };
  const auto require_branch = [&](const Forest::Branch& branch) {
    require_within(branch.next, branch.is_leaf ? std::ssize(forest.leaves) : std::ssize(forest.forks), "node");
  };
  std::ranges::for_each(forest.roots, require_branch);
  for (const Forest::Fork& fork : forest.forks) {
    require_within(fork.feature, features, "feature");
    require_branch(fork.yes);
    require_branch(fork.no);
  }
  for (const auto& votes : forest.leaves) {
    for (const Forest::Vote& vote : votes) require_within(vote.target, forest.targets, "target");
  }
}

const std::vector<Forest::Vote>& votes_of(const Forest& forest, Forest::Branch branch, const double* features) {
  for (size_t depth = 0; !branch.is_leaf; ++depth) {
    if (depth > forest.forks.size()) reject("a tree has a cycle");
    const Forest::Fork& fork = forest.forks[branch.next];
    branch = passes(fork, features[fork.feature]) ? fork.yes : fork.no;
  }
  return forest.leaves[branch.next];
}

// A tree at a time, so that it stays in cache for all the samples.
void walk_trees(const Forest& forest, const Array& features, const Array& scores) {
  using enum Forest::Aggregate;
  const std::vector<double> rows = features.to_vector<double>();
  std::vector<bool> has_vote(scores.size());
  for (const Forest::Branch& root : forest.roots) {
    for (int64_t row = 0; row < features.shape()[0]; ++row) {
      for (const auto& [target, weight] : votes_of(forest, root, rows.data() + row * features.shape()[1])) {
        const int64_t place = row * forest.targets + target;
        double& score = scores.data<double>()[place];
        if (forest.aggregate == Sum || forest.aggregate == Average || !has_vote[place]) {
          score += weight;
        } else {
          score = forest.aggregate == Min ? std::min(score, weight) : std::max(score, weight);
        }
        has_vote[place] = true;
      }
    }
  }
}

}  // namespace

Value forest_scores(Forest forest, const Value& features) {
  require_well_formed(forest, features.dim(1));
  const size_t divisor = forest.aggregate == Forest::Aggregate::Average ? std::max<size_t>(forest.roots.size(), 1) : 1;
  const Type type{DType::Float64, {features.dim(0), forest.targets}};
  const auto shared = std::make_shared<const Forest>(std::move(forest));
  const auto walk = [shared](const Arrays& inputs, const Arrays& outputs) {
    walk_trees(*shared, inputs[0], outputs[0]);
  };
  return run_on_rows("WalkTrees", {features}, type, walk) / static_cast<double>(divisor);
}

}  // namespace burnish::importer
