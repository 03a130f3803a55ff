#include <algorithm>
#include <map>

#include "compile/narrowing.h"
#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::compile {
namespace {

using namespace ir;

// A value that is zero but for some stretches of one axis.
struct Pieces {
  int64_t axis;
  std::multimap<int64_t, Value> by_start;
};

std::optional<Pieces> pieces_of(const Value& value) {
  if (const auto* joined = value.made_by<Concat>()) {
    Pieces pieces{joined->axis, {}};
    int64_t start = 0;
    for (const Value& part : value.node()->inputs()) {
      if (uniform_value(part) != 0) pieces.by_start.emplace(start, part);
      start += part.dim(joined->axis);
    }
    return pieces;
  }
  const auto* placed = value.made_by<Embed>();
  const auto axis = placed != nullptr ? sole_cut_axis(placed->region, value.shape()) : std::nullopt;
  if (!axis) return std::nullopt;
  return Pieces{*axis, {{placed->region.starts[*axis], value.input(0)}}};
}

Values join(const NodePtr& node, const Values& inputs) {
  if (!is({node, 0}, Fn::Add)) return {};
  auto pieces = pieces_of(inputs[0]);
  auto others = pieces_of(inputs[1]);
  if (!pieces || !others || pieces->axis != others->axis || inputs[0].size() == 0) return {};
  pieces->by_start.merge(others->by_start);
  Values parts;
  int64_t end = 0;
  const auto fill_to = [&](int64_t position) {
    Type gap = inputs[0].type();
    gap.shape[pieces->axis] = position - end;
    if (position > end) parts.push_back(zeros(gap));
  };
  for (const auto& [start, piece] : pieces->by_start) {
    if (start < end) return {};
    fill_to(start);
    parts.push_back(piece);
    end = start + piece.dim(pieces->axis);
  }
  fill_to(inputs[0].dim(pieces->axis));
  return {concat(parts, pieces->axis)};
}

}  // namespace

ir::Values join_embeddings(const ir::Values& outputs) { return rewrite(outputs, join); }

}  // namespace burnish::compile
