#pragma once

#include "burnish/generation.h"
#include "tasks/language/generation.h"

namespace burnish::run {

/// What `burnish generate` does, for every front end. It holds a cache, so one thread uses it at a time.
class Generator {
 public:
  /// Rejects a model that is not a language model, and options that are out of range.
  Generator(const model::Session& session, GenerateOptions options);

  /// Answers the last message.
  Generated answer(const std::vector<Message>& messages);

  /// As `Chat::reply`.
  Generated reply(const std::string& text);

 private:
  data::TokenIds prompt_for(const std::vector<Message>& messages);
  Generated generate(const data::TokenIds& prompt);

  GenerateOptions options_;
  std::string model_name_;
  std::string form_of_prompts_;  // as the recipe has it
  tasks::Speaker speaker_;
  model::Decoder decoder_;
  std::vector<Message> history_;
};

}  // namespace burnish::run
