#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cuda/find_attention.h"
#include "backend/cuda/passes.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"

namespace burnish::cuda {
namespace {

using namespace ir;

// cuDNN compiles a kernel for each length. With fewer queries or keys, as in a decoding step, that would never pay.
constexpr int64_t kFewestRows = 16;

// A mask this low leaves nothing of a float32 score that is added to it.
constexpr double kAbsorbingMask = -1e8;

// Exporters scale the queries and the keys, which cuDNN does for nothing. Gives x without such a factor, and the
// factor.
std::pair<Value, double> unscaled(const Value& x) {
  if (const auto scaling = as_scaling(x); scaling && scaling->second > 1e-3 && scaling->second < 1e3) return *scaling;
  if (!is_one_of<Reshape, Transpose>(x.node()->op())) return {x, 1};
  const auto [inner, factor] = unscaled(x.input(0));
  return {reapply(x.node(), {inner})[0], factor};
}

// Drops the factors and the transposes that cancel once attention has its own layout, each of which would be a kernel.
Values without_cancelling(const NodePtr& node, const Values& inputs) {
  const Value x = node->types().size() == 1 ? reapply(node, inputs)[0] : Value();
  if (!x) return {};
  if (const auto scaling = as_scaling(x)) {
    const auto [inner, factor] = unscaled(scaling->first);
    return {factor != 1 && std::abs(factor * scaling->second - 1) < 1e-6 ? inner : x};
  }
  if (const auto* op = x.made_by<Transpose>()) return {transpose(inputs[0], op->order)};
  // PyTorch transposes keys with their leading axes folded into one.
  const auto* swap = x.made_by<Reshape>() != nullptr ? inputs[0].made_by<Transpose>() : nullptr;
  if (swap == nullptr || swap->order != Axes{0, 2, 1} || inputs[0].input(0).made_by<Reshape>() == nullptr) return {x};
  const Value& whole = inputs[0].input(0).input(0);
  const bool keeps_matrices =
      whole.rank() >= 2 && whole.dim(-1) == inputs[0].dim(1) && whole.dim(-2) == inputs[0].dim(2);
  return {keeps_matrices ? reshape(matrix_transpose(whole), x.shape()) : x};
}

// As [batch, heads, rows, columns]. All axes between the first and the rows count as heads.
Value with_four_axes(const Value& x) { return reshape(x, {x.dim(0), -1, x.dim(-2), x.dim(-1)}); }
Value swap_heads_and_rows(const Value& x) { return transpose(x, {0, 2, 1, 3}); }

// With one sample, or one head, where all have the same.
Value compact_mask(Value mask) {
  const Layout layout = placement_of(mask).layout;
  const auto is_repeated = [&](int64_t axis) { return layout.strides[axis] == 0 || layout.shape[axis] == 1; };
  const Axes leading = all_axes(mask.rank() - 2);
  const bool heads_share = std::all_of(leading.begin() + 1, leading.end(), is_repeated);
  for (const int64_t axis : leading) {
    if (axis == 0 ? is_repeated(axis) : heads_share) mask = slice(mask, axis, 0, 1);
  }
  return with_four_axes(mask);
}

using Replacements = std::unordered_map<const Node*, Values>;

// cuDNN's kernels make NaN of a row whose mask hides every key, so each row of the mask is raised until its largest is
// zero. A row that was all minus infinity then gets its result by selection. In one that was all of some huge finite
// number, the scores were lost in the sum, as they are with a query of zeros; such a row adds no gradient to the keys.
void replace(const FoundAttention& old, const AttentionOffer& is_taken, Replacements& replacements) {
  const auto arranged = [](const Value& x) { return swap_heads_and_rows(with_four_axes(x)); };
  const auto restored = [](const Value& x, const Shape& shape) { return reshape(swap_heads_and_rows(x), shape); };
  const auto [queries, query_factor] = unscaled(old.q);
  const auto [keys, key_factor] = unscaled(old.keys);
  Values operands{arranged(queries), arranged(matrix_transpose(keys)), arranged(old.v)};
  const Shape& q = operands[0].shape();
  AttentionCall call{q[0],
                     q[2],
                     q[1],
                     old.keys.dim(-1),
                     q[3],
                     old.v.dim(-1),
                     0,
                     0,
                     static_cast<float>(old.scale * query_factor * key_factor),
                     false};
  if (std::min(call.queries, call.keys) < kFewestRows || call.depth % 8 != 0 || call.value_depth % 8 != 0) return;
  Value sees_nothing;
  if (old.mask) {
    const Value mask = compact_mask(old.mask);
    const Value largest = reduce(Fn::Max, mask, {3}, true);
    const Value is_hidden = equal(largest, -std::numeric_limits<double>::infinity());
    operands[0] = select(swap_heads_and_rows(less_equal(largest, kAbsorbingMask)), 0, operands[0]);
    operands.push_back(select(is_hidden, 0, maximum(mask - largest, kAbsorbingMask)));
    sees_nothing = swap_heads_and_rows(is_hidden);
    call.mask_batch = mask.dim(0);
    call.mask_heads = mask.dim(1);
  }
  AttentionCall backward = call;
  backward.is_backward = true;
  const std::string_view origin = old.softmax->origin();
  if (!is_taken(call, origin) || (old.dy && !is_taken(backward, origin))) return;

  const auto put = [&](const Value& before, const Value& after) {
    Values& results = replacements[before.node().get()];
    results.resize(before.node()->types().size());
    results[before.index()] = after;
  };
  // A backward composite gets a forward call of its own, which merges with the first unless its operands are
  // recomputed.
  Values forward = ir::apply(std::make_shared<const LibraryAttention>(call), operands);
  const double of_nothing = old.is_guarded ? 0 : std::numeric_limits<double>::quiet_NaN();
  if (sees_nothing) forward[0] = select(sees_nothing, of_nothing, forward[0]);
  if (old.y) put(old.y, restored(forward[0], old.y.shape()));
  if (!old.dy) return;
  const Value dy = sees_nothing ? select(sees_nothing, 0, arranged(old.dy)) : arranged(old.dy);
  operands.insert(operands.end(), {forward[0], forward[1], dy});
  const Values gradients = ir::apply(std::make_shared<const LibraryAttention>(backward), operands);
  const auto over = [](const Value& x, double factor) { return factor == 1 ? x : x / factor; };
  if (old.dq) put(old.dq, restored(over(gradients[0], query_factor), old.q.shape()));
  if (old.dv) put(old.dv, restored(gradients[2], old.v.shape()));
  const Value dk = restored(over(gradients[1], key_factor), matrix_transpose(old.keys).shape());
  if (old.dk) put(old.dk, dk);
  if (old.dkeys) put(old.dkeys, matrix_transpose(dk));
}

// Unlike ir::substitute, it also replaces within the replacements.
Values with_replacements(const Values& outputs, const Replacements& replacements) {
  Replacements done;
  const auto renamed = [&](Values values) {
    for (Value& value : values) value = done.at(value.node().get())[value.index()];
    return values;
  };
  for (Values pending = outputs; !pending.empty();) {
    const NodePtr node = pending.back().node();
    const auto replaced = replacements.find(node.get());
    const Values& needed = replaced != replacements.end() ? replaced->second : node->inputs();
    const size_t waiting = pending.size();
    std::ranges::copy_if(needed, std::back_inserter(pending),
                         [&](const Value& x) { return !done.contains(x.node().get()); });
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (done.contains(node.get())) continue;
    const OriginScope scope(*node);
    done[node.get()] = replaced != replacements.end() ? renamed(needed) : reapply(node, renamed(needed));
  }
  return renamed(outputs);
}

}  // namespace

Values choose_attention(const Values& outputs, const AttentionOffer& is_taken) {
  Replacements replacements;
  for (const FoundAttention& found : find_attention(outputs)) {
    const OriginScope scope(*found.softmax);
    replace(found, is_taken, replacements);
  }
  return replacements.empty() ? outputs : rewrite(with_replacements(outputs, replacements), without_cancelling);
}

}  // namespace burnish::cuda
