#pragma once

#include <map>

#include "feed/dense_feed.h"
#include "feed/inputs.h"

// Token ids that come as numbers, with no tokenizer to say what the model expects of them.
namespace burnish::feed {

struct TokenLimits {
  int64_t first_position = 0;
  int64_t positions = INT64_MAX;
};

/// From the recipe, or else config.json. It also settles the recipe's padding id, where that names one.
TokenLimits token_limits(const Request& request, const data::Table& table, InputRecipe& recipe);

/// Adds the collator that finds a batch's tokens in its array of ids, and makes the inputs in `made` from them.
/// `arrays` are the inputs that the data has, by position. False if no input is a matrix of ids.
bool add_stored_tokens(Loader& loader, TokenInputs& made, const std::map<size_t, DenseFeed>& arrays,
                       const Request& request, InputRecipe& recipe);

}  // namespace burnish::feed
