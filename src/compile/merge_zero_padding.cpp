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
  std::map<int64_t, Value> by_start;
};

std::optional<Pieces> pieces_of(const Value& value) {
  if (const auto* joined = value.made_by<Concat>()) {
    Pieces pieces{joined->axis, {}};
    int64_t start = 0;
    for (const Value& part : value.node()->inputs()) {
      if (uniform_value(part) != 0 && part.size() > 0) pieces.by_start.emplace(start, part);
      start += part.dim(joined->axis);
    }
    return pieces;
  }
  const auto* placed = value.made_by<Embed>();
  const auto axis = placed != nullptr ? sole_cut_axis(placed->region, value.shape()) : std::nullopt;
  if (!axis || value.input(0).size() == 0) return std::nullopt;
  return Pieces{*axis, {{placed->region.starts[*axis], value.input(0)}}};
}

bool overlaps(const Pieces& pieces, int64_t start, const Value& piece) {
  const auto next = pieces.by_start.lower_bound(start);
  if (next != pieces.by_start.end() && next->first < start + piece.dim(pieces.axis)) return true;
  return next != pieces.by_start.begin() && std::prev(next)->first + std::prev(next)->second.dim(pieces.axis) > start;
}

Value with_zeros_between(const Pieces& pieces, const Type& type) {
  Values parts;
  int64_t end = 0;
  const auto fill_to = [&](int64_t position) {
    Type gap = type;
    gap.shape[pieces.axis] = position - end;
    if (position > end) parts.push_back(zeros(gap));
  };
  for (const auto& [start, piece] : pieces.by_start) {
    fill_to(start);
    parts.push_back(piece);
    end = start + piece.dim(pieces.axis);
  }
  fill_to(type.shape[pieces.axis]);
  return concat(parts, pieces.axis);
}

// A sum's pieces wait until its reader is reached, which may add more. A Concat for each term would take quadratic
// time.
class PaddingMerger {
 public:
  explicit PaddingMerger(const Values& outputs) : users_(outputs) {}

  Values operator()(const NodePtr& node, const Values& inputs) {
    if (!is({node, 0}, Fn::Add) || inputs[0].size() == 0) return {};
    std::optional<Pieces> more = take(inputs[0]);
    std::optional<Pieces> fewer = take(inputs[1]);
    const bool is_swapped = more && fewer && more->by_start.size() < fewer->by_start.size();
    if (is_swapped) std::swap(more, fewer);
    const auto is_covered = [&](const auto& entry) { return overlaps(*more, entry.first, entry.second); };
    if (!more || !fewer || more->axis != fewer->axis || std::ranges::any_of(fewer->by_start, is_covered)) {
      if (is_swapped) std::swap(more, fewer);
      return reapply(node, {settled(inputs[0], more), settled(inputs[1], fewer)});
    }
    more->by_start.merge(fewer->by_start);
    const std::vector<const Node*>& readers = users_.of({node, 0});
    const auto* next = readers.size() == 1 && readers[0] != nullptr ? readers[0]->as<Elementwise>() : nullptr;
    if (next == nullptr || next->fn != Fn::Add) return {with_zeros_between(*more, inputs[0].type())};
    const Value stand_in = parameter(inputs[0].type());
    waiting_.emplace(stand_in, *std::move(more));
    return {stand_in};
  }

 private:
  std::optional<Pieces> take(const Value& value) {
    const auto found = waiting_.find(value);
    return found != waiting_.end() ? std::move(found->second) : pieces_of(value);
  }

  Value settled(const Value& value, const std::optional<Pieces>& pieces) const {
    return waiting_.contains(value) ? with_zeros_between(*pieces, value.type()) : value;
  }

  LazyUsers users_;
  std::unordered_map<Value, Pieces> waiting_;
};

}  // namespace

ir::Values merge_zero_padding(const ir::Values& outputs) { return rewrite(outputs, PaddingMerger(outputs)); }

}  // namespace burnish::compile
