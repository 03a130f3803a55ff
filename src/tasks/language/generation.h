#pragma once

#include "feed/token_inputs.h"
#include "model/session.h"

namespace burnish::tasks {

/// Greedy decoding, with no cache: each token runs the model on all the tokens so far.
struct Generator {
  /// The model's scores for each next token, from its inputs.
  model::Body logits;

  /// Names that program among a session's.
  std::string key;

  feed::TokenInputs inputs;
  int64_t rows = 1;  // that the model fixes for its batch
  int64_t most_length = INT64_MAX;
  int64_t max_tokens = 0;
  data::TokenIds end_ids;

  /// The tokens that follow the prompt, without the one that ends them.
  data::TokenIds generate(const model::Session& session, data::TokenIds prompt) const;
};

}  // namespace burnish::tasks
