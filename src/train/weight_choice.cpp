#include "train/weight_choice.h"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_set>

#include "core/errors.h"
#include "graph/elementwise.h"
#include "graph/graph.h"

namespace burnish::train {
namespace {

using importer::WeightInfo;

// A name such as "blocks[0].w" also matches itself, though as a pattern it would not.
bool matches(const std::string& pattern, const WeightInfo& weight) {
  const auto fits = [&](const std::string& name) {
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return fits(weight.name) || fits(weight.shown_name());
}

bool matches_any(const std::vector<std::string>& patterns, const WeightInfo& weight) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, weight); });
}

void require_match(const importer::ModelFile& file, const std::string& pattern, bool must_train) {
  for (const WeightInfo& weight : file.weights()) {
    if ((weight.trains || !must_train) && matches(pattern, weight)) return;
  }
  reject("{}: the pattern '{}' matches no weight{}; `burnish inspect` lists their names", file.name(), pattern,
         must_train ? " that can train" : "");
}

bool is_transpose_of(const Array& twin, const Array& source) {
  const int64_t rows = source.shape()[0];
  const int64_t columns = source.shape()[1];
  if (twin.type() != Type{source.dtype(), {columns, rows}}) return false;
  // A glance spares most pairs the copy.
  for (int64_t i = 0; i < std::min(rows, columns); ++i) {
    if (twin.get<double>(i * rows) != source.get<double>(i)) return false;
  }
  return twin.identical(source.transposed({1, 0}));
}

bool has_no_slope(const ir::Value& value) {
  using enum ir::Fn;
  const auto is_made_by = [&](ir::Fn fn) { return ir::is(value, fn); };
  return !is_inexact(value.dtype()) ||
         std::ranges::any_of(std::array{StopGradient, Floor, Ceil, Round, Sign}, is_made_by);
}

}  // namespace

WeightPatterns::WeightPatterns(const importer::ModelFile& file, const TrainOptions& options, bool must_train)
    : train_only_(options.train_only), freeze_(options.freeze) {
  for (const std::string& pattern : train_only_) require_match(file, pattern, must_train);
  for (const std::string& pattern : freeze_) require_match(file, pattern, false);
}

bool WeightPatterns::freeze(const WeightInfo& weight) const { return matches_any(freeze_, weight); }

bool WeightPatterns::allow(const WeightInfo& weight) const {
  return (train_only_.empty() || matches_any(train_only_, weight)) && !freeze(weight);
}

std::vector<Tie> find_ties(const Network& network) {
  const std::vector<WeightInfo>& weights = network.file->weights();
  std::vector<Tie> ties;
  for (size_t source = 0; source < weights.size(); ++source) {
    if (!weights[source].is_table || !weights[source].trains || weights[source].type.rank() != 2) continue;
    for (size_t twin = 0; twin < weights.size(); ++twin) {
      if (weights[twin].is_table || !weights[twin].trains) continue;
      if (is_transpose_of(network.weights[twin], network.weights[source])) {
        ties.push_back({twin, source, {1, 0}});
      } else if (network.weights[twin].identical(network.weights[source])) {
        ties.push_back({twin, source, {0, 1}});
      }
    }
  }
  return ties;
}

std::vector<size_t> cut_off_weights(const Network& network, const std::vector<size_t>& chosen, const Arrays& inputs) {
  const ir::Values sketch = network.sketch_prediction(inputs, chosen);
  const auto stops = [](const ir::NodePtr& node) { return std::ranges::all_of(ir::outputs_of(node), has_no_slope); };
  const std::vector<ir::NodePtr> order = ir::topological_order({sketch[0]}, stops);
  const std::unordered_set reached(order.begin(), order.end());
  std::vector<size_t> cut_off;
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (!reached.contains(sketch[i + 1].node())) cut_off.push_back(chosen[i]);
  }
  return cut_off;
}

std::string listed_names(const Network& network, const std::vector<size_t>& positions) {
  constexpr size_t kShown = 4;
  std::string text;
  for (size_t i = 0; i < std::min(positions.size(), kShown); ++i) {
    text += fmt::format("{}'{}'", i == 0 ? "" : ", ", network.file->weights()[positions[i]].shown_name());
  }
  return positions.size() > kShown ? fmt::format("{} and {} more", text, positions.size() - kShown) : text;
}

}  // namespace burnish::train
