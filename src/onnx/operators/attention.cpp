#include "autodiff/scan.h"
#include "onnx/operators/common.h"
#include "onnx/operators/heads.h"
#include "onnx/tracer.h"
#include "ops/activations.h"
#include "ops/channels_first.h"
#include "ops/softmax.h"

namespace burnish::importer {
namespace {

// A mask may be shorter than the keys, and then hides the rest.
Value apply_mask(const Value& scores, const Value& given) {
  const bool is_boolean = given.dtype() == DType::Bool;
  Value mask = is_boolean ? given : convert(given, scores.dtype());
  if (Type rest = mask.type(); mask.dim(-1) < scores.dim(-1)) {
    rest.shape.back() = scores.dim(-1) - mask.dim(-1);
    mask = concat({mask, full(rest, is_boolean ? 0 : -kInfinity)}, -1);
  }
  mask = broadcast_to(mask, scores.shape());
  return is_boolean ? select(mask, scores, -kInfinity) : scores + mask;
}

// Which keys each query may see by its position, if that matters. The queries follow the past, or else end where the
// keys that are not padding do.
Value within_window(const Call& n, int64_t queries, int64_t keys) {
  const int64_t left = n.get_int("left_window_size", -1);
  const int64_t right = n.get_flag("is_causal") ? 0 : n.get_int("right_window_size", -1);
  if (left < 0 && right < 0) return {};
  const Value first = n.has_input(6) ? along_axis(convert(n[6], DType::Int64), 0, 4) - static_cast<double>(queries)
                                     : integers({n.has_input(4) ? n[4].dim(2) : 0});
  const Value ahead = iota(keys) - (expand_dims(iota(queries), 1) + first);
  if (left < 0) return less_equal(ahead, static_cast<double>(right));
  const Value is_recent = greater_equal(ahead, -static_cast<double>(left));
  return right < 0 ? is_recent : logical_and(is_recent, less_equal(ahead, static_cast<double>(right)));
}

// Inputs: queries, keys, values, mask, past keys, past values, the number of keys that are not padding.
Values attention(const Call& n) {
  const bool is_joined = n[0].rank() == 3;
  const auto in_heads = [&](size_t position, std::string_view count) {
    return is_joined ? split_heads(n[position], n.get_count(count)) : n.with_rank(position, 4);
  };
  const auto after_past = [&](size_t position, const Value& x) {
    return n.has_input(position) ? concat({n[position], x}, 2) : x;
  };
  const Value keys = after_past(4, in_heads(1, "kv_num_heads"));
  const Value values = after_past(5, in_heads(2, "kv_num_heads"));
  const Value raw = attention_scores(in_heads(0, "q_num_heads"), keys, n.get_float("scale", 0));
  const Value capped = soft_capped(raw, n.get_float("softcap", 0));
  Value masked = n.has_input(3) ? apply_mask(capped, n[3]) : capped;
  if (const Value visible = within_window(n, raw.dim(2), raw.dim(3))) masked = apply_mask(masked, visible);
  if (n.has_input(6)) masked = apply_mask(masked, less(iota(raw.dim(3)), along_axis(n[6], 0, 4)));
  Value weights = masked == capped ? softmax(masked, -1) : masked_softmax(masked);
  Value y = convert(weigh_values(weights, values), n[0].dtype());
  if (masked != capped) {
    // Such a query gives zeros. Clearing them in the result costs less than in the weights.
    const Value sees_nothing = equal(reduce(Fn::Max, stop_gradient(masked), {-1}, true), -kInfinity);
    weights = select(sees_nothing, 0, weights);
    y = select(sees_nothing, 0, y);
  }
  const Values stages{raw, capped, masked, weights};
  const Value shown = stages[checked_index(n.get_int("qk_matmul_output_mode", 0), std::ssize(stages))];
  return {is_joined ? join_heads(y) : y, keys, values, convert(shown, n[0].dtype())};
}

Value flexible_attention(const Call& n) {
  const auto modified = [&](std::string_view name, const Value& x) {
    if (!n.has(name)) return x;
    const Items results = n.tracer().run(n.get_graph(name), {x});
    if (results.size() != 1 || !results[0].tensor || results[0].tensor.type() != x.type()) {
      reject("'{}' must give one tensor of {}", name, to_string(x.type()));
    }
    return results[0].tensor;
  };
  const Value scores = attention_scores(n[0], n[1], n.get_float("scale", 0));
  const Value weights =
      softmax(modified("score_mod", convert(scores, n.get_dtype("softmax_precision", scores.dtype()))), -1);
  return weigh_values(modified("prob_mod", weights), n[2]);
}

// Inputs: x, cosines, sines, positions.
Value rotary_embedding(const Call& n) {
  const bool is_joined = n[0].rank() == 3;
  const Value x = is_joined ? split_heads(n[0], n.get_count("num_heads")) : n.with_rank(0, 4);
  const int64_t width = n.get_int("rotary_embedding_dim", 0);
  const auto table = [&](size_t position) {
    const Value rows =
        n.has_input(3) ? gather(n.with_rank(position, 2), n.with_rank(3, 2), 0) : n.with_rank(position, 3);
    return slice(rows, -1, 0, (width == 0 ? x.dim(3) : width) / 2);
  };
  const Value y = rotate(x, table(1), table(2), n.get_flag("interleaved"));
  return is_joined ? join_heads(y) : y;
}

// Inputs: queries, keys, values, past state, log decay, update rate. The state is [batch, heads, key, value].
Values linear_attention(const Call& n) {
  const std::string_view rule = n.get_choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool decays = rule.starts_with("gated");
  const bool corrects = rule.ends_with("delta");
  const int64_t key_heads = n.get_count("kv_num_heads");
  const int64_t heads = n.get_int("v_num_heads", 0) == 0 ? key_heads : n.get_count("v_num_heads");
  // Each step's share of a sequence is [batch, heads, 1, width].
  const auto by_step = [&](size_t position, int64_t count) {
    return expand_dims(move_axis(split_heads(widened(n[position]), count), 2, 0), 3);
  };
  Values sequences{by_step(0, n.get_count("q_num_heads")), by_step(1, key_heads), by_step(2, heads)};
  // With more heads of values than of keys, neighbours share their queries and keys.
  if (heads != key_heads) {
    if (heads % key_heads != 0 || sequences[0].dim(2) != key_heads)
      reject("'v_num_heads' does not fit its other heads");
    const int64_t sharing = heads / key_heads;
    for (const size_t i : {0, 1}) sequences[i] = gather(sequences[i], iota(heads) / static_cast<double>(sharing), 2);
  }
  if (decays) sequences.push_back(exp(by_step(4, heads)));
  if (corrects) sequences.push_back(by_step(5, n[5].dim(-1)));
  const int64_t key_width = sequences[1].dim(-1);
  const Type state{sequences[0].dtype(), {n[0].dim(0), heads, key_width, sequences[2].dim(-1)}};
  const Value initial = n.has_input(3) ? convert(n[3], state.dtype) : zeros(state);
  const Values results = scan({initial}, sequences, n[0].dim(1), false, [&](const Values& carried, const Values& rows) {
    const Value kept = decays ? carried[0] * matrix_transpose(rows[3]) : carried[0];
    const Value written = corrects ? rows.back() * (rows[2] - matmul(rows[1], kept)) : rows[2];
    const Value next = kept + matrix_transpose(rows[1]) * written;
    return Values{next, squeeze(grouped_matmul(rows[0], next), 2), next};
  });
  const double given = n.get_float("scale", 0);
  const Value y = results[1] * (given != 0 ? given : 1 / std::sqrt(static_cast<double>(key_width)));
  const DType stored = n[n.has_input(3) ? 3 : 0].dtype();
  return {convert(join_heads(move_axis(y, 0, 2)), n[0].dtype()), convert(results[0], stored),
          convert(move_axis(results[2], 0, 1), stored)};
}

// Inputs: x, a filter for each channel, bias, the positions before x.
Values causal_convolution(const Call& n) {
  const Value& x = n.with_rank(0, 3);
  Window window = Window::of({n.with_rank(1, 3).dim(2)});
  window.dilations = {n.get_count("dilation", 1)};
  const int64_t history = window.extent(0) - 1;
  const Value whole = concat({n.has_input(3) ? n[3] : zeros({x.dtype(), {x.dim(0), x.dim(1), history}}), x}, 2);
  if (x.size() == 0) return {x, slice(whole, 2, x.dim(2), history)};
  const Value bias = n.has_input(2) ? widened(n[2]) : Value();
  const Value y = convolution_channels_first(widened(whole), widened(n[1]), bias, window, x.dim(1));
  const bool is_plain = n.get_choice("activation", {"none", "silu", "swish"}) == "none";
  return {convert(is_plain ? y : swish(y), x.dtype()), slice(whole, 2, x.dim(2), history)};
}

}  // namespace

void add_attention(Registry& registry) {
  registry.add("Attention", attention, {kData, kData, kData, kMask, kInitialState})
      .takes(
          "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
          "softmax_precision");
  registry.add("ai.onnx.preview.FlexAttention", flexible_attention, {kData})
      .takes("prob_mod scale score_mod softmax_precision");
  registry.add("RotaryEmbedding", rotary_embedding).takes("interleaved num_heads rotary_embedding_dim");
  registry.add("LinearAttention", linear_attention, {kData, kData, kData, kInitialState, kData})
      .takes("chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads");
  registry.add("CausalConvWithState", causal_convolution, {kData, kFilters, kBias, kInitialState})
      .takes("activation dilation");
}

}  // namespace burnish::importer
