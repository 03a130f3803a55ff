#pragma once

#include "tasks/job.h"

namespace burnish::tasks {

/// How an encoder's token vectors become one embedding, as sentence-transformers' files say.
struct Pooling {
  std::string mode = "mean";  // or cls, max, lasttoken, mean_sqrt_len_tokens or weightedmean
  bool normalizes = false;

  /// From the recipe, or else modules.json beside the model. It records itself in the job's recipe.
  /// Rejects a module that the graph lacks and that is not implemented here.
  static Pooling of(Job& job);

  /// `output` is [texts, tokens, width], or [texts, width] if the graph pools by itself. `real` marks the tokens.
  ir::Value apply(const ir::Value& output, const ir::Value& real) const;
};

/// Each row over its length.
ir::Value unit_rows(const ir::Value& rows);

}  // namespace burnish::tasks
