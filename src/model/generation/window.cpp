#include "model/generation/window.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "compile/part.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "graph/reference.h"
#include "ops/kv_cache.h"

namespace burnish::model {
namespace {

using compile::Need;
using compile::Part;
using ir::Value;
using ir::Values;

struct PositionsMix : std::exception {};

// What each operand must give for this part of the result. Empty if the node cannot be cut so.
std::vector<Need> needs_of(const Value& result, const Part& part) {
  const ir::Op& op = result.node()->op();
  if (result.index() != 0 || !part.axis_in(result.shape()) || ir::is_one_of<ir::Convolution, ir::SumPool>(op) ||
      (ir::is_one_of<ir::Reshape>(op) && !part.axis_in(result.input(0).shape())))
    return {};
  return compile::needs_for(result, part);
}

// The node on operands that are cut. Some ops hold a shape of their own.
Value on_cut_operands(const ir::Node& node, const Values& inputs, const Part& part) {
  const Shape shape = part.narrowed(node.types()[0].shape);
  const auto shrunk = [&](ir::Region region) {
    const int64_t axis = *part.axis_in(node.types()[0].shape);
    for (int64_t* measure : {&region.starts[axis], &region.lengths[axis]})
      *measure = *measure / part.length * part.count;
    return region;
  };
  if (node.as<ir::Reshape>() != nullptr) return reshape(inputs[0], shape);
  if (node.as<ir::Broadcast>() != nullptr) return broadcast_to(inputs[0], shape);
  if (const auto* op = node.as<ir::Slice>()) return slice(inputs[0], shrunk(op->region));
  if (const auto* op = node.as<ir::Embed>()) return embed(inputs[0], shrunk(op->region), shape);
  return ir::apply(node.shared_op(), inputs)[0];
}

// A number for each element, which is the same for two that are copies of one.
Value element_sources(const Value& x) {
  const Values& inputs = x.node()->inputs();
  if (x.made_by<ir::View>() != nullptr) return ir::apply(x.node()->shared_op(), {element_sources(inputs[0])})[0];
  const auto varies = [](const Value& input) { return !ir::uniform_value(input); };
  if (ir::is_one_of<ir::Elementwise, ir::Convert>(x.node()->op()) && std::ranges::count_if(inputs, varies) == 1)
    return element_sources(*std::ranges::find_if(inputs, varies));
  return reshape(ir::iota(x.size()), x.shape());
}

// Exporters spell grouped-query attention by repeating each head. This gives how often, so that it is cached once.
int64_t repeats_of_heads(const Value& rows) {
  const Array sources = ir::ReferenceEvaluator()(element_sources(rows));
  const int64_t heads = rows.dim(0);
  const auto are_same = [&](int64_t a, int64_t b) { return sources.rows(a, 1).identical(sources.rows(b, 1)); };
  int64_t repeats = 1;
  while (repeats < heads && are_same(0, repeats)) ++repeats;
  for (int64_t head = 0; head < heads; ++head) {
    if (heads % repeats != 0 || !are_same(head, head - head % repeats)) return 1;
  }
  return repeats;
}

class WindowMaker {
 public:
  WindowMaker(const Value& ids, int64_t count)
      : whole_ids_(ids),
        length_(ids.dim(1)),
        window_{ir::parameter({ids.dtype(), {ids.dim(0), count}}), ir::parameter({DType::Int64, {}})},
        positions_(window_.start + ir::iota(count)),
        end_(window_.start + static_cast<double>(count)) {
    parts_.emplace(ids, Part{length_, 1, 0, count, true});
    moving_.insert(ids.node().get());
  }

  Window make(const Value& output) && {
    const auto rewriter = [&](const ir::NodePtr& node, const Values& inputs) { return rewritten(node, inputs); };
    window_.output = ir::rewrite({output}, rewriter)[0];
    if (!parts_.contains(output) || parts_.at(output).inner != element_count(output.shape(), 2, output.rank()))
      throw PositionsMix();
    return std::move(window_);
  }

 private:
  bool moves(const Value& x) const { return moving_.contains(x.node().get()); }

  const Part& part_of(const Value& x) const {
    if (!parts_.contains(x)) throw PositionsMix();
    return parts_.at(x);
  }

  // The part of the result that holds the positions of the operand `leader`, and what that needs of each operand.
  std::pair<Part, std::vector<Need>> follow(const Value& result, size_t leader) const {
    const Value& x = result.input(leader);
    const Part& part = part_of(x);
    for (int64_t axis = -1; axis < result.rank(); ++axis) {
      const Part moved = axis < 0 ? part : part.moved(x.shape(), result.shape(), axis);
      const std::vector<Need> needs = needs_of(result, moved);
      if (!needs.empty() && needs[leader] == part) return {moved, needs};
    }
    throw PositionsMix();
  }

  Values rewritten(const ir::NodePtr& node, Values inputs) {
    const Value result(node, 0);
    if (result == whole_ids_) return {window_.ids};
    const Values& whole = node->inputs();
    const auto leader = std::ranges::find_if(whole, [&](const Value& x) { return moves(x); });
    if (leader == whole.end()) return {};
    // A dynamic quantiser takes the range of whatever it is given, as it does with the file's own cache.
    if (const auto* op = node->as<ir::Reduce>();
        op != nullptr && result.size() == 1 && (op->fn == ir::Fn::Min || op->fn == ir::Fn::Max))
      return {};
    const auto [part, needs] = follow(result, leader - whole.begin());
    moving_.insert(node.get());
    parts_.emplace(result, part);
    bool reads_cache = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!moves(whole[i])) {
        if (needs[i]) inputs[i] = cut(inputs[i], *needs[i]);
      } else if (needs[i] != part_of(whole[i])) {
        if (needs[i] || i != 1 || node->as<ir::MatMul>() == nullptr) throw PositionsMix();
        reads_cache = true;
      }
    }
    Values results = ir::outputs_of(node);
    results[0] = reads_cache ? times_cache(inputs[0], inputs[1], whole[1]) : on_cut_operands(*node, inputs, part);
    return results;
  }

  // `a` times `whole`, of which `b` is the window's part.
  Value times_cache(const Value& a, const Value& b, const Value& whole) {
    const int64_t axis = *part_of(whole).axis_in(whole.shape());
    if (axis < whole.rank() - 2 || whole.dim(axis) != length_) throw PositionsMix();
    const bool transposed = axis == whole.rank() - 1;
    const DType dtype = is_half(a.dtype()) ? DType::Float32 : a.dtype();
    Value rows = transposed ? matrix_transpose(b) : b;
    rows = reshape(rows, {-1, rows.dim(-2), rows.dim(-1)});
    const int64_t repeats = repeats_of_heads(rows);
    const int64_t heads = rows.dim(0) / repeats;
    const Value cache = window_.caches.emplace_back(ir::parameter({dtype, {heads, length_, rows.dim(2)}}));
    const Value written = window_.written.emplace_back(
        ir::make<ir::WriteToCache>({cache, convert(slice(rows, 0, 0, heads, repeats), dtype), window_.start}));
    const Value product =
        ir::make<ir::TimesCache>({reshape(convert(a, dtype), {heads, -1, a.dim(-1)}), written, end_}, transposed);
    Shape shape = a.shape();
    shape.back() = product.dim(2);
    return convert(reshape(product, shape), a.dtype());
  }

  // The window's part of a value that no token affects. A table of sines is computed once and looked up. A mask would
  // grow with the square of the length, so only its rows for the window are computed.
  Value cut(const Value& x, const Part& part) {
    if (const auto known = cuts_[x].find(part.inner); known != cuts_[x].end()) return known->second;
    const bool looks_inside =
        x.size() >= length_ * length_ || ir::is_one_of<ir::Broadcast, ir::Reshape, ir::Transpose>(x.node()->op());
    const std::vector<Need> needs = looks_inside ? needs_of(x, part) : std::vector<Need>();
    Values inputs = x.node()->inputs();
    for (size_t i = 0; i < needs.size(); ++i) {
      if (needs[i]) inputs[i] = cut(inputs[i], *needs[i]);
    }
    const Value result =
        needs.empty() ? reshape(gather(reshape(x, {-1, length_, part.inner}), positions_, 1), part.narrowed(x.shape()))
                      : on_cut_operands(*x.node(), inputs, part);
    return cuts_[x][part.inner] = result;
  }

  Value whole_ids_;
  int64_t length_;
  Window window_;
  Value positions_, end_;

  // In the whole graph: the nodes whose results have positions, and where those lie in each first result.
  std::unordered_set<const ir::Node*> moving_;
  std::unordered_map<Value, Part> parts_;

  std::unordered_map<Value, std::map<int64_t, Value>> cuts_;
};

}  // namespace

std::optional<Window> window_of(const ir::Value& output, const ir::Value& ids, int64_t count) {
  try {
    return WindowMaker(ids, count).make(output);
  } catch (const PositionsMix&) {
    return std::nullopt;
  }
}

}  // namespace burnish::model
