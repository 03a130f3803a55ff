#pragma once

#include "model/generation/decoder.h"
#include "tasks/job.h"

namespace burnish::tasks {

inline bool has_decoder(const model::Network& network) { return network.graphs.size() > 1; }

/// A value from generation_config.json, or else config.json. Absent if neither has it.
data::Setting generation_setting(const model::Network& network, const std::string& key);

/// A token id, or a list of them.
data::TokenIds token_ids_in(const data::Setting& setting);

/// How an encoder and its decoder are trained and run together, whatever the encoder takes.
///
/// A batch's inputs are the encoder's, and then the decoder's tokens. Its target is "labels".
class EncoderDecoder {
 public:
  static constexpr const char* kStatesInput = "encoder_hidden_states";

  /// Opens the recipe's tokenizer. Rejects a model with no decoder, and options that do not apply.
  explicit EncoderDecoder(Job& job);

  const data::Tokenizer& tokenizer() const { return *tokenizer_; }

  /// The decoder's first token, and those that end its answer.
  int32_t start_id() const { return start_id_; }
  const data::TokenIds& end_ids() const { return end_ids_; }

  /// The start token, and any that the model's files force after it.
  const data::TokenIds& prompt() const { return prompt_; }

  /// The most tokens that the decoder takes.
  int64_t most_length() const { return graph_.most_length; }

  /// True if the decoder is told which of the encoder's positions are padding.
  bool masks_padding() const { return mask_input_.has_value(); }

  /// The start token, the text as the tokenizer frames it, and an end token.
  data::TokenIds framed(const data::TokenIds& text) const;

  /// Each of the sequences runs from the start token to the end token. An empty one counts for nothing.
  void add_targets(feed::Loader& loader, const feed::Sequences& sequences) const;

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const;
  LossTerm loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const;

  /// What the decoder needs of `forward`'s outputs, by the names of its inputs.
  static NamedValues context_in(const NamedValues& outputs);

  /// Calls `use` with a decoder for each group of the context's rows, in order. The groups bound its memory.
  void for_each_decoder(const model::Session& session, const NamedArrays& context,
                        const std::function<void(model::Decoder& decoder, int64_t rows)>& use) const;

 private:
  void match_inputs(const model::Network& network);
  void read_special_tokens(const model::Network& network);

  model::DecoderGraph graph_;
  std::vector<importer::Port> decoder_inputs_;
  std::string states_;
  size_t encoder_inputs_;
  std::optional<size_t> mask_input_;  // among the encoder's
  std::shared_ptr<const data::Tokenizer> tokenizer_;
  int32_t start_id_ = 0;
  data::TokenIds prompt_, end_ids_;
  double smoothing_;
};

}  // namespace burnish::tasks
