#pragma once

#include "graph/node.h"

namespace burnish::compile {

/// Which of a padded batch's tokens are computed. Both are int64 vectors.
struct TokenPacking {
  /// The flat positions of the real tokens, and of at least one padding token.
  ir::Value kept;

  /// For each flat position, its place among those. All other padding has the place of one that is kept.
  ir::Value places;
};

/// Runs what treats each token alone, such as dense layers and norms, on the kept tokens only. What mixes tokens still
/// sees the padded batch, in which one padding token's values stand for all the others'. So the results are the same if
/// padding changes none of them. `ids` is the input [sequences, length], from which the tokens are followed.
ir::Values pack_tokens(const ir::Values& outputs, const ir::Value& ids, const TokenPacking& packing);

}  // namespace burnish::compile
