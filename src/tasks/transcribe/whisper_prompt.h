#pragma once

#include "tasks/seq2seq/encoder_decoder.h"

namespace burnish::tasks {

/// What Whisper's decoder is told before a transcript, alike in training and decoding: one start token, the language,
/// the task, and that it is to give no timestamps.
class WhisperPrompt {
 public:
  /// Absent for any other decoder.
  static std::optional<WhisperPrompt> of(const model::Network& network, const EncoderDecoder& model);

  /// False for a model that knows only English, and is told no language.
  bool is_multilingual() const { return !languages_.empty(); }

  /// Rejects a code that the model lacks, and lists those that it has.
  void require_language(const std::string& code) const;

  /// The language that the model's files fix. Empty if they leave it to be detected.
  const std::string& own_language() const { return own_language_; }

  data::TokenIds tokens(const std::string& language) const;

  bool is_timestamp(int32_t id) const { return id > no_timestamps_ && no_timestamps_ > start_; }

  /// The probability of each language, for each of a decoder's rows.
  std::vector<std::map<std::string, double>> detect(model::Decoder& decoder, int64_t rows) const;

 private:
  int32_t start_ = 0, transcribe_ = 0, no_timestamps_ = 0;
  std::map<std::string, int32_t> languages_;
  std::string own_language_;
};

std::string likeliest_language(const std::map<std::string, double>& probabilities);

}  // namespace burnish::tasks
