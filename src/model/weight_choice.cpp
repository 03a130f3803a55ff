#include "model/weight_choice.h"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_set>

#include "core/errors.h"
#include "graph/elementwise.h"
#include "graph/graph.h"

namespace burnish::model {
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

void require_match(const Network& network, const std::string& pattern, bool must_train) {
  for (const Parameter& parameter : network.parameters) {
    if ((parameter.info.trains || !must_train) && matches(pattern, parameter.info)) return;
  }
  reject("{}: the pattern '{}' matches no weight{}; `burnish inspect` lists their names", network.file().name(),
         pattern, must_train ? " that can train" : "");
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

WeightPatterns::WeightPatterns(const Network& network, std::vector<std::string> train_only,
                               std::vector<std::string> freeze, bool must_train)
    : train_only_(std::move(train_only)), freeze_(std::move(freeze)) {
  for (const std::string& pattern : train_only_) require_match(network, pattern, must_train);
  for (const std::string& pattern : freeze_) require_match(network, pattern, false);
}

bool WeightPatterns::freeze(const WeightInfo& weight) const { return matches_any(freeze_, weight); }

bool WeightPatterns::allow(const WeightInfo& weight) const {
  return (train_only_.empty() || matches_any(train_only_, weight)) && !freeze(weight);
}

std::optional<EmbeddingCopy> find_embedding_copy(const Network& network) {
  const std::vector<Parameter>& all = network.parameters;
  for (size_t table = 0; table < all.size(); ++table) {
    if (!all[table].info.is_table || !all[table].info.trains || all[table].info.type.rank() != 2) continue;
    for (size_t copy = 0; copy < all.size(); ++copy) {
      if (all[copy].info.is_table || !all[copy].info.trains) continue;
      if (is_transpose_of(all[copy].value, all[table].value)) return EmbeddingCopy{copy, table, {1, 0}};
      if (all[copy].value.identical(all[table].value)) return EmbeddingCopy{copy, table, {0, 1}};
    }
  }
  return std::nullopt;
}

std::vector<size_t> operands_without_gradient(const Sketch& sketch) {
  const auto stops = [](const ir::NodePtr& node) { return std::ranges::all_of(ir::outputs_of(node), has_no_slope); };
  const std::vector<ir::NodePtr> order = ir::topological_order(sketch.results, stops);
  const std::unordered_set reached(order.begin(), order.end());
  std::vector<size_t> cut_off;
  for (size_t i = 0; i < sketch.operands.size(); ++i) {
    if (!reached.contains(sketch.operands[i].node())) cut_off.push_back(i);
  }
  return cut_off;
}

}  // namespace burnish::model
