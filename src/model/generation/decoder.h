#pragma once

#include <functional>
#include <map>
#include <span>

#include "model/generation/sampling.h"
#include "model/session.h"

// Generation, for any graph that scores the next token at each position of a sequence.
namespace burnish::model {

using TokenIds = std::vector<int32_t>;

/// How to call a graph on whole sequences, with no past. `feed::decoder_graph` reads this from the inputs' names.
struct DecoderGraph {
  size_t graph = 0;

  /// The tensor of [rows, length, vocabulary] scores.
  std::string logits;

  /// The position of the token ids among the graph's inputs.
  size_t ids_input = 0;

  /// All inputs for unpadded rows of this length: masks, positions, empty caches. Those that it leaves absent come from
  /// the decoder's context.
  std::function<Arrays(int64_t rows, int64_t length)> inputs_for;

  /// What the file fixes, or zero.
  int64_t fixed_rows = 0, fixed_length = 0;

  /// The most tokens that the model has positions for.
  int64_t most_length = INT32_MAX;
};

struct Generation {
  int64_t max_tokens = 0;
  TokenIds end_ids;
  Sampling sampling;

  /// May change a row's scores before a token is chosen: minus infinity suppresses one. `generated` has no prompt.
  std::function<void(size_t row, std::span<const int32_t> generated, std::span<float> logits)> adjust;

  /// Is given each token as it is chosen, but for the one that ends a row. False ends that row.
  std::function<bool(size_t row, int32_t token)> on_token;
};

/// Inputs that stay the same for all tokens, by name, such as "encoder_hidden_states". Each has a row for each
/// sequence. Their shapes choose the plans, so pad them to a few sizes.
using Context = std::map<std::string, Array>;

/// Runs a graph one token at a time. The step is derived from the graph for whole sequences, so the file needs no
/// inputs for a past: of an exporter's decoders, give the one without a past, or the merged one. What depends on the
/// context alone, such as the keys of cross-attention, is computed once.
///
/// It holds a key/value cache, so one thread uses it at a time. The plans are the session's, and outlast it.
class Decoder {
 public:
  Decoder(Session session, DecoderGraph graph, const Context& context = {});
  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  /// For each prompt, the tokens that follow it, without the one that ends them. The prompts may differ in length. A
  /// row also ends at the model's last position.
  std::vector<TokenIds> generate(std::vector<TokenIds> prompts, const Generation& generation);

  /// Float32 [rows, vocabulary]: the scores of the token after each sequence. They have one length. The start that they
  /// share with the last call's is not computed again, and the next call overwrites the result.
  Array next_logits(const std::vector<TokenIds>& sequences);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace burnish::model
