#pragma once

#include "burnish/answer.h"
#include "model/generation/decoder.h"
#include "tasks/language/prompts.h"

namespace burnish::tasks {

/// All that turns a language model's prompts into text, but for its weights.
struct Speaker {
  model::DecoderGraph graph;
  std::shared_ptr<const data::Tokenizer> tokenizer;
  std::string model_path;

  /// Absent where the model continues plain text.
  std::optional<ChatFormat> chat;

  const data::TokenIds& end_ids() const { return chat ? chat->end_ids() : tokenizer->settings().end_ids; }

  /// The likeliest answer to each prompt.
  std::vector<Answer::Fields> answer_all(const model::Session& session, const std::vector<data::TokenIds>& prompts,
                                         int64_t max_tokens) const;
};

/// An answer's text, as its tokens come. The pieces are whole characters.
class AnswerText {
 public:
  /// The speaker must outlive it.
  AnswerText(const Speaker& speaker, const data::TokenIds& prompt);

  std::string add(int32_t token) { return without_prompt(stream_.add(token)); }
  std::string finish() { return without_prompt(stream_.finish()); }

 private:
  std::string without_prompt(std::string text);

  data::Tokenizer::Stream stream_;
  size_t prompt_bytes_ = 0;  // that the stream has yet to give
};

}  // namespace burnish::tasks
