#pragma once

#include "feed/batch.h"
#include "graph/node.h"

namespace burnish::train {

/// Each count of tokens compiles a plan, so it is rounded up, by at most a sixteenth.
int64_t rounded_token_count(int64_t tokens);

/// Leaves the padding of some inputs out of a step. See compile::pack_tokens.
class KeptTokens {
 public:
  /// Leaves nothing out.
  KeptTokens() = default;

  /// For the inputs that are padded in this batch.
  explicit KeptTokens(const feed::BatchArrays& batch);

  /// How many arrays `arrays_for` gives.
  size_t array_count() const { return 2 * inputs_.size(); }

  /// Says which tokens are computed in some rows of a batch, or with no rows in all of it.
  Arrays arrays_for(const feed::BatchArrays& batch, int64_t first, int64_t rows) const;

  /// `inputs` are the model's, and `arrays` stand for those of `arrays_for`.
  ir::Values pack(ir::Values outputs, const ir::Values& inputs, const ir::Values& arrays) const;

  /// How much of a batch is computed, from 0 to 1.
  double share_of(const feed::BatchArrays& batch) const;

 private:
  std::vector<size_t> inputs_;
};

}  // namespace burnish::train
