#pragma once

#include "onnx/message/editor.h"

namespace burnish::importer {

/// A last layer with fresh weights.
struct Head {
  std::string weight, bias;  // the bias may be absent
  std::string description;
};

/// Gives the last layer this many outputs, and changes the shapes after it to match. Empty if the model does not end
/// in a layer, as an encoder does not.
std::optional<Head> rebuild_head(Editor& editor, int64_t classes, uint64_t seed);

/// Averages the model's prediction, of type `features`, over its tokens or pixels, and adds a layer. That gives the
/// model's only output, "logits".
Head add_pooled_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed);

/// The same with no averaging, so that each token gets scores.
Head add_token_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed);

}  // namespace burnish::importer
