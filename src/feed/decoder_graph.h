#pragma once

#include "model/generation/decoder.h"

namespace burnish::feed {

/// Tells a graph's ids, mask, positions and caches by their names. Any other input is left to the decoder's context.
/// The scores are the file's prediction. Set `most_length` afterwards, where the model's files give one.
model::DecoderGraph decoder_graph(const model::Network& network, size_t graph = 0, int64_t first_position = 0);

}  // namespace burnish::feed
