// The three spellings of a tree ensemble.
#include <map>
#include <set>

#include "onnx/operators/common.h"
#include "onnx/operators/forest.h"
#include "onnx/operators/scores.h"

namespace burnish::importer {
namespace {

// A list with an entry for each of `count` nodes or votes.
Axes list_of(const Call& n, const std::string& name, size_t count, bool is_optional = false) {
  Axes values = n.get_ints(name, is_optional ? std::optional(Axes()) : std::nullopt);
  if (is_optional && values.empty()) values.resize(count);
  if (values.size() != count) reject("'{}' has {} entries, but must have {}", name, values.size(), count);
  return values;
}

template <class Choice>
Choice numbered_choice(int64_t number, Choice last, std::string_view name) {
  if (number < 0 || number > static_cast<int64_t>(last)) reject("'{}' cannot be {}", name, number);
  return static_cast<Choice>(number);
}

// TreeEnsemble lists forks and leaves apart, and refers to them by position.
Forest read_forest(const Call& n) {
  const std::vector<double> thresholds = n.get_tensor("nodes_splits").to_vector<double>();
  const size_t count = thresholds.size();
  const Axes tests = n.get_tensor("nodes_modes").to_vector<int64_t>();
  if (tests.size() != count) reject("its 'nodes_' attributes differ in length");
  const Axes features = list_of(n, "nodes_featureids", count);
  const Axes missing = list_of(n, "nodes_missing_value_tracks_true", count, true);
  const Axes yes = list_of(n, "nodes_truenodeids", count);
  const Axes yes_ends = list_of(n, "nodes_trueleafs", count);
  const Axes no = list_of(n, "nodes_falsenodeids", count);
  const Axes no_ends = list_of(n, "nodes_falseleafs", count);
  // Each set ends at a NaN.
  std::vector<double> sets;
  if (n.has("membership_values")) sets = n.get_tensor("membership_values").to_vector<double>();
  size_t member = 0;
  Forest forest{
      .targets = n.get_count("n_targets"),
      .aggregate = numbered_choice(n.get_int("aggregate_function", 1), Forest::Aggregate::Max, "aggregate_function")};
  for (const int64_t root : n.get_ints("tree_roots")) forest.roots.push_back({root, false});
  for (size_t i = 0; i < count; ++i) {
    const Forest::Test test = numbered_choice(tests[i], Forest::Test::Member, "nodes_modes");
    forest.forks.push_back(
        {features[i], test, thresholds[i], missing[i] != 0, {yes[i], yes_ends[i] != 0}, {no[i], no_ends[i] != 0}});
    while (test == Forest::Test::Member && member < sets.size()) {
      const double value = sets[member++];
      if (std::isnan(value)) break;
      forest.forks.back().members.push_back(value);
    }
  }
  const std::vector<double> weights = n.get_tensor("leaf_weights").to_vector<double>();
  const Axes targets = list_of(n, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) forest.leaves.push_back({{targets[i], weights[i]}});
  return forest;
}

Value tree_ensemble(const Call& n) {
  const PostTransform transform =
      numbered_choice(n.get_int("post_transform", 0), PostTransform::Probit, "post_transform");
  return convert(transformed(transform, forest_scores(read_forest(n), n.with_rank(0, 2))), n[0].dtype());
}

// The older operators list all nodes together, each named by its tree and a number. A tree's first node is its root.
// The votes' attributes begin with `prefix`.
Forest read_older_forest(const Call& n, const std::string& prefix) {
  constexpr std::array<std::string_view, 7> kModes{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                                   "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
  const std::vector<std::string> modes = n.get_strings("nodes_modes");
  const std::vector<double> thresholds = floats_or_tensor(n, "nodes_values");
  const size_t count = modes.size();
  if (thresholds.size() != count) reject("its 'nodes_' attributes differ in length");
  const Axes trees = list_of(n, "nodes_treeids", count);
  const Axes ids = list_of(n, "nodes_nodeids", count);
  const Axes features = list_of(n, "nodes_featureids", count);
  const Axes missing = list_of(n, "nodes_missing_value_tracks_true", count, true);
  const Axes yes = list_of(n, "nodes_truenodeids", count);
  const Axes no = list_of(n, "nodes_falsenodeids", count);

  Forest forest;
  std::map<std::pair<int64_t, int64_t>, Forest::Branch> places;
  std::set<int64_t> rooted;
  for (size_t i = 0, forks = 0; i < count; ++i) {
    const bool is_leaf = modes[i] == kModes.back();
    const Forest::Branch place{static_cast<int64_t>(is_leaf ? i - forks : forks++), is_leaf};
    if (!places.try_emplace({trees[i], ids[i]}, place).second) reject("tree {} has two nodes {}", trees[i], ids[i]);
    if (rooted.insert(trees[i]).second) forest.roots.push_back(place);
    if (is_leaf) forest.leaves.emplace_back();
  }
  const auto place_of = [&](int64_t tree, int64_t id) {
    const auto found = places.find({tree, id});
    if (found == places.end()) reject("tree {} has no node {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    const auto* mode = std::ranges::find(kModes, modes[i]);
    if (mode == kModes.end()) reject("'nodes_modes' cannot be {:?}", modes[i]);
    if (*mode == kModes.back()) continue;
    forest.forks.push_back({features[i], static_cast<Forest::Test>(mode - kModes.begin()), thresholds[i],
                            missing[i] != 0, place_of(trees[i], yes[i]), place_of(trees[i], no[i])});
  }
  const std::vector<double> weights = floats_or_tensor(n, prefix + "_weights");
  const Axes vote_trees = list_of(n, prefix + "_treeids", weights.size());
  const Axes vote_nodes = list_of(n, prefix + "_nodeids", weights.size());
  const Axes targets = list_of(n, prefix + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const Forest::Branch place = place_of(vote_trees[i], vote_nodes[i]);
    if (place.is_leaf) forest.leaves[place.next].push_back({targets[i], weights[i]});
  }
  return forest;
}

Value scores_with_base(const Call& n, Forest forest, const std::vector<double>& base) {
  const Value rows = feature_rows(n, n[0].dtype());
  if (rows.rank() != 2) reject("its input {} is not a matrix", to_string(rows.shape()));
  Value scores = forest_scores(std::move(forest), rows);
  if (base.empty()) return scores;
  if (std::ssize(base) != scores.dim(1)) reject("it has {} base values for {} scores", base.size(), scores.dim(1));
  return scores + numbers({scores.dim(1)}, base, scores.dtype());
}

Value regress_with_trees(const Call& n) {
  using enum Forest::Aggregate;
  Forest forest = read_older_forest(n, "target");
  forest.targets = n.get_count("n_targets", 1);
  const std::string_view how = n.get_choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  forest.aggregate = how == "SUM" ? Sum : how == "AVERAGE" ? Average : how == "MIN" ? Min : Max;
  const Value scores = scores_with_base(n, std::move(forest), floats_or_tensor(n, "base_values"));
  return convert(transformed(post_transform_of(n), scores), DType::Float32);
}

// Of two classes, converters score only the second, under either's number. With no transform to follow and no negative
// weight, that score is a probability.
Values classify_with_trees(const Call& n) {
  const Value labels = class_labels(n);
  const PostTransform transform = post_transform_of(n);
  Forest forest = read_older_forest(n, "class");
  std::vector<double> base = floats_or_tensor(n, "base_values");
  const Axes voted = n.get_ints("class_ids");
  const bool has_one_score = labels.size() == 2 && std::set(voted.begin(), voted.end()).size() == 1;
  forest.targets = has_one_score ? 1 : labels.size();
  bool is_probability = transform == PostTransform::None || transform == PostTransform::Probit;
  if (has_one_score && base.size() == 2) base = {base[checked_index(voted[0], 2)]};
  for (size_t leaf = 0; has_one_score && leaf < forest.leaves.size(); ++leaf) {
    for (Forest::Vote& vote : forest.leaves[leaf]) {
      vote.target = 0;
      is_probability = is_probability && vote.weight >= 0;
    }
  }
  // Rounded first, so that classes whose scores come out equal are tied.
  Value scores = convert(scores_with_base(n, std::move(forest), base), DType::Float32);
  if (has_one_score) scores = with_first_class(scores, is_probability);
  return {gather(labels, argmax(scores, 1), 0), transformed(transform, scores)};
}

}  // namespace

void add_trees(Registry& registry) {
  registry.add("ai.onnx.ml.TreeEnsemble", tree_ensemble, {kUnread})
      .takes(
          "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
          "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits "
          "nodes_trueleafs nodes_truenodeids post_transform tree_roots");
  registry.add("ai.onnx.ml.TreeEnsembleRegressor", regress_with_trees, {kUnread})
      .takes(
          "aggregate_function base_values base_values_as_tensor n_targets nodes_falsenodeids nodes_featureids "
          "nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
          "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform target_ids "
          "target_nodeids target_treeids target_weights target_weights_as_tensor");
  registry.add("ai.onnx.ml.TreeEnsembleClassifier", classify_with_trees, {kUnread})
      .takes(
          "base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights "
          "class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids nodes_featureids "
          "nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
          "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform");
}

}  // namespace burnish::importer
