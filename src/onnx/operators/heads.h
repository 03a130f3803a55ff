#pragma once

#include "graph/node.h"

// What the attention operators share. Split into heads, a tensor is [batch, heads, length, width].
namespace burnish::importer {

/// From [batch, length, heads * width], and back.
ir::Value split_heads(const ir::Value& x, int64_t heads);
ir::Value join_heads(const ir::Value& x);

/// a times b, where each head of b serves a run of the heads of a.
ir::Value grouped_matmul(const ir::Value& a, const ir::Value& b);

/// Every query with every key, in float32 at least. A scale of zero stands for 1 / sqrt(width).
ir::Value attention_scores(const ir::Value& queries, const ir::Value& keys, double scale);

/// cap * tanh(scores / cap), unless the cap is zero.
ir::Value soft_capped(const ir::Value& scores, double cap);

/// Softmax of masked scores. A query that may see nothing weighs all keys alike, and so makes no NaN.
ir::Value masked_softmax(const ir::Value& scores);

/// The mean of the values under these weights, in the values' dtype.
ir::Value weigh_values(const ir::Value& weights, const ir::Value& values);

/// [queries, keys]: true where a key is no later than its query. The first query is at position `past`.
ir::Value causal_mask(int64_t queries, int64_t keys, int64_t past);

/// Turns pairs of each head's first features by angles whose cosines and sines are [batch or 1, length, pairs].
/// A pair is two neighbours if `interleaved`, and else one feature from each half.
ir::Value rotate(const ir::Value& x, const ir::Value& cosines, const ir::Value& sines, bool interleaved);

}  // namespace burnish::importer
