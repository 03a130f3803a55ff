#pragma once

#include "feed/token_inputs.h"
#include "model/session.h"

namespace burnish::feed {

/// Finds a side on which padding leaves the results of `body` as they are, by running one short sequence with and
/// without. A mask is no proof of that: some classifiers read the last position whatever it says.
/// `batch` holds the model's other inputs, for `rows` sequences.
Padding harmless_padding(const model::Session& session, const model::Body& body, TokenInputs inputs, Sequence example,
                         int64_t rows, Batch batch);

}  // namespace burnish::feed
