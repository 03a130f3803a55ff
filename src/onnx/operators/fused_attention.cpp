#include "onnx/operators/common.h"
#include "onnx/operators/heads.h"
#include "onnx/operators/slices.h"
#include "ops/softmax.h"

// The attention operators that ONNX Runtime's optimiser writes.
namespace burnish::importer {
namespace {

constexpr double kMaskFilter = -10000;

Value per_sample(const Value& x) { return along_axis(convert(x, DType::Int64), 0, 4); }

// Which keys count: from each sample's end (and start), or from a flag for each key or each query and key.
Value visible_keys(const Value& mask, const Shape& scores) {
  const int64_t batch = scores[0];
  const Value keys = iota(scores[3]);
  if (mask.rank() == 2 && mask.dim(1) == scores[3]) return greater(reshape(mask, {mask.dim(0), 1, 1, scores[3]}), 0);
  if (mask.rank() == 3) return greater(expand_dims(mask, 1), 0);
  if (mask.shape() == Shape{batch}) return less(keys, per_sample(mask));
  if (mask.shape() != Shape{2 * batch}) {
    reject("a mask of {} is not supported for scores of {}", to_string(mask.shape()), to_string(scores));
  }
  return logical_and(less(keys, per_sample(slice(mask, 0, 0, batch))),
                     greater_equal(keys, per_sample(slice(mask, 0, batch, batch))));
}

// (the result, the masked scores). The mask and the bias may be absent. The queries follow `past` keys.
Values attend(const Call& n, const Values& qkv, const Value& mask, const Value& bias, int64_t past) {
  Value scores = attention_scores(qkv[0], qkv[1], n.get_float("scale", 0));
  if (bias) scores = scores + convert(bias, scores.dtype());
  if (mask) {
    const Value filter = scalar(n.get_float("mask_filter_value", kMaskFilter), scores.dtype());
    scores = scores + select(visible_keys(mask, scores.shape()), 0, filter);
  }
  if (n.get_flag("unidirectional")) {
    // In ONNX Runtime the last query sees every key, even where there are more new keys than queries.
    const Value is_last = expand_dims(equal(iota(scores.dim(2)), static_cast<double>(scores.dim(2) - 1)), 1);
    scores = select(logical_or(causal_mask(scores.dim(2), scores.dim(3), past), is_last), scores, -kInfinity);
  }
  return {join_heads(weigh_values(softmax(scores, -1), qkv[2])), scores};
}

// Inputs: x, the joined weights and biases of the three projections, mask, past keys and values, attention bias.
Values projected_attention(const Call& n) {
  const Value projected = plus(matmul(n.with_rank(0, 3), n.with_rank(1, 2)), n.optional(2));
  Values qkv = split(projected, -1, n.get_ints("qkv_hidden_sizes", Axes(3, projected.dim(-1) / 3)));
  if (qkv.size() != 3) reject("'qkv_hidden_sizes' must have 3 entries");
  for (Value& part : qkv) part = split_heads(part, n.get_count("num_heads"));
  for (int64_t i = 0; n.has_input(4) && i < 2; ++i) {
    qkv[i + 1] = concat({squeeze(slice(n[4], 0, i, 1), 0), qkv[i + 1]}, 2);
  }
  const Value y = attend(n, qkv, n.optional(3), n.optional(5), qkv[1].dim(2) - qkv[0].dim(2))[0];
  return n.wants(1) ? Values{y, stack({qkv[1], qkv[2]}, 0)} : Values{y};
}

// Packed operands are [batch, length, heads, which, width].
Values unpacked(const Value& packed, int64_t count) {
  if (packed.rank() != 5) reject("packed operands need 5 axes, not those of {}", to_string(packed.shape()));
  Values parts = split(packed, 3, Axes(count, 1));
  for (Value& part : parts) part = transpose(squeeze(part, 3), {0, 2, 1, 3});
  return parts;
}

// Inputs: queries, keys, values, their joined biases, mask, attention bias, past keys, past values.
Values multi_head_attention(const Call& n) {
  const int64_t heads = n.get_count("num_heads");
  Values qkv = n.has_input(1) ? Values{split_heads(n[0], heads)} : unpacked(n[0], 3);
  const bool is_cached = n.has_input(2) && n[1].rank() == 4;
  if (n.has_input(2)) {
    for (const size_t i : {1, 2}) qkv.push_back(is_cached ? n.with_rank(i, 4) : split_heads(n[i], heads));
  } else if (n.has_input(1)) {
    for (const Value& part : unpacked(n[1], 2)) qkv.push_back(part);
  }
  // Keys and values that come in heads have had their biases added.
  for (int64_t i = 0, start = 0; n.has_input(3) && i < (is_cached ? 1 : 3); ++i) {
    const int64_t width = heads * qkv[i].dim(3);
    qkv[i] = qkv[i] + reshape(slice(n[3], 0, start, width), {heads, 1, qkv[i].dim(3)});
    start += width;
  }
  for (const size_t i : {1, 2}) {
    if (n.has_input(5 + i)) qkv[i] = concat({n[5 + i], qkv[i]}, 2);
  }
  const Values results = attend(n, qkv, n.optional(4), n.optional(5), n.has_input(6) ? n[6].dim(2) : 0);
  return {results[0], qkv[1], qkv[2], convert(results[1], n[0].dtype())};
}

// Each sample's cache: its past, then its new entries from `starts` on, then zeros.
Value updated_cache(const Value& past, const Value& entries, const Value& starts, int64_t capacity) {
  const int64_t batch = entries.dim(0);
  const int64_t count = entries.dim(2);
  if ((!past || past.dim(2) == 0) && capacity == count) return entries;
  const Value offsets = along_axis(iota(capacity), 2, 4) - starts;
  const Value rows =
      flat_positions({batch, count}, reshape(clamp(offsets, 0, double(count - 1)), {batch, capacity}), 1);
  const Value by_position = reshape(transpose(entries, {0, 2, 1, 3}), {batch * count, entries.dim(1), entries.dim(3)});
  const Value placed = transpose(gather(by_position, rows, 0), {0, 2, 1, 3});
  const Value before = past ? pad(past, Axes(4, 0), {0, 0, capacity - past.dim(2), 0}) : zeros(placed.type());
  return select(less(offsets, 0), before, select(less(offsets, static_cast<double>(count)), placed, 0));
}

// A sink is a further score for each head that takes weight but has no value.
Value softmax_with_sink(const Value& scores, const Value& sinks) {
  Shape shape = scores.shape();
  shape[3] = 1;
  const Value column = broadcast_to(along_axis(convert(sinks, scores.dtype()), 1, 4), shape);
  return slice(softmax(concat({scores, column}, 3), -1), 3, 0, scores.dim(3));
}

// Inputs: queries, keys, values, past keys, past values, each sample's total length less one, the longest total,
// cosines, sines, positions, attention bias, sinks.
Values group_query_attention(const Call& n) {
  const int64_t heads = n.get_count("num_heads");
  const int64_t groups = n.get_count("kv_num_heads");
  Values qkv = n.has_input(1) ? Values{split_heads(n[0], heads), split_heads(n[1], groups), split_heads(n[2], groups)}
                              : split(split_heads(n[0], heads + 2 * groups), 1, {heads, groups, groups});
  const int64_t length = qkv[0].dim(2);
  const int64_t longest = n.read_int(6);
  const int64_t capacity = std::max(longest, n.has_input(3) ? n.with_rank(3, 4).dim(2) : 0);
  const Value totals = per_sample(wrap_index(n[5], capacity)) + 1;
  // A first prompt is padded at its end, so every sample starts at zero.
  const Value starts = length == longest ? zeros(totals.type()) : maximum(totals - static_cast<double>(length), 0);
  const Value places = starts + along_axis(iota(length), 2, 4);
  if (n.get_flag("do_rotary")) {
    const Value positions = n.has_input(9) ? n.with_rank(9, 2) : reshape(places, {places.dim(0), length});
    for (const size_t i : {0, 1}) {
      qkv[i] = rotate(qkv[i], gather(n[7], positions, 0), gather(n[8], positions, 0), n.get_flag("rotary_interleaved"));
    }
  }
  const Value keys = updated_cache(n.optional(3), qkv[1], starts, capacity);
  const Value values = updated_cache(n.optional(4), qkv[2], starts, capacity);

  Value scores = attention_scores(qkv[0], slice(keys, 2, 0, longest), n.get_float("scale", 0));
  scores = soft_capped(scores, n.get_float("softcap", 0));
  if (n.has_input(10)) scores = scores + slice(convert(n[10], scores.dtype()), -1, 0, longest);
  const Value ages = places - iota(longest);
  Value visible = less(iota(longest), totals);
  if (n.get_flag("causal", true)) visible = logical_and(visible, greater_equal(ages, 0));
  if (const int64_t window = n.get_int("local_window_size", -1); window >= 0) {
    if (!n.get_flag("causal", true)) reject("'local_window_size' needs 'causal'");
    visible = logical_and(visible, less(ages, static_cast<double>(window)));
  }
  scores = select(visible, scores, -kInfinity);
  const Value sinks =
      n.get_int("smooth_softmax", 0) == 1 && !n.has_input(11) ? scalar(0, scores.dtype()) : n.optional(11);
  const Value weights = sinks ? softmax_with_sink(scores, sinks) : softmax(scores, -1);
  return {join_heads(weigh_values(weights, slice(values, 2, 0, longest))), keys, values};
}

// Inputs: x, positions (or one offset for all), cosines, sines.
Value contrib_rotary_embedding(const Call& n) {
  const bool is_joined = n[0].rank() == 3;
  const int64_t pairs = n.with_rank(2, 2).dim(1);
  if (pairs == 0) reject("the table of cosines is empty");
  const int64_t heads = n.get_int("num_heads", 0);
  const Value x = is_joined ? split_heads(n[0], heads != 0 ? heads : n[0].dim(2) / (2 * pairs)) : n.with_rank(0, 4);
  const Value positions = n[1].rank() == 2 ? n[1] : as_scalar(n[1]) + expand_dims(iota(x.dim(2)), 0);
  const int64_t width = n.get_int("rotary_embedding_dim", 0);
  const auto table = [&](size_t i) { return slice(gather(n[i], positions, 0), -1, 0, width == 0 ? pairs : width / 2); };
  const Value y = rotate(x, table(2), table(3), n.get_flag("interleaved"));
  return is_joined ? join_heads(y) : y;
}

}  // namespace

void add_fused_attention(Registry& registry) {
  registry
      .add("com.microsoft.Attention", projected_attention,
           {kData, kWeights, kBias, kMask, kInitialState, kOperand, kSetting})
      .takes(
          "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes rotary_embedding_dim "
          "scale unidirectional")
      .up_to_inputs(6);
  registry
      .add("com.microsoft.MultiHeadAttention", multi_head_attention,
           {kData, kData, kData, kBias, kMask, kOperand, kInitialState})
      .takes("mask_filter_value num_heads scale unidirectional")
      .up_to_inputs(8);
  registry
      .add("com.microsoft.GroupQueryAttention", group_query_attention,
           {kData, kData, kData, kInitialState, kInitialState, kSetting, kSetting, kSetting, kSetting, kSetting,
            kOperand, kBias})
      .takes(
          "causal do_rotary k_norm_epsilon k_quant_type=NONE kv_cache_bit_width=0 kv_num_heads local_window_size "
          "num_heads q_norm_epsilon qk_norm_epsilon qk_output=0 rotary_interleaved scale sliding_window_cache=0 "
          "smooth_softmax softcap v_quant_type=NONE")
      .up_to_inputs(12);
  registry.add("com.microsoft.RotaryEmbedding", contrib_rotary_embedding)
      .takes("interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale")
      .up_to_inputs(4);
}

}  // namespace burnish::importer
