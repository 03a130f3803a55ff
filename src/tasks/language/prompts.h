#pragma once

#include "data/chat/chat_template.h"
#include "data/tokenizer/tokenizer.h"

// The ids of prompts and answers. Training and generation both take them from here, so they cannot differ.
namespace burnish::tasks {

/// A text as it is, after the special tokens that the tokenizer starts one with.
data::TokenIds raw_prompt(const data::Tokenizer& tokenizer, std::string_view text);

/// The ids that spell `answer` after a prompt that keeps the ids it has alone. They end in the first of `end_ids` that
/// they hold, or else in the list's first.
data::TokenIds answer_after(const data::Tokenizer& tokenizer, const std::string& prompt, const std::string& answer,
                            const data::TokenIds& end_ids);

/// A model's chat template, with its tokenizer.
class ChatFormat {
 public:
  /// Absent if the model has no template.
  static std::optional<ChatFormat> of(std::shared_ptr<const data::Tokenizer> tokenizer, const std::string& model_path);

  /// The tokens that end an answer: the template's, the tokenizer's, and those of the model's settings.
  const data::TokenIds& end_ids() const { return end_ids_; }

  const std::string& place() const { return template_.place(); }

  /// Up to where the assistant's next answer begins.
  data::TokenIds prompt(const data::Conversation& conversation) const;

  struct Turn {
    data::TokenIds prompt, answer;
  };

  /// For an assistant's message: what generation would be given, and what it should then give.
  Turn turn(const data::Conversation& conversation, size_t message) const;

 private:
  ChatFormat(std::shared_ptr<const data::Tokenizer> tokenizer, data::ChatTemplate chat_template);

  /// The rendered text before and after an answer to this conversation. Absent if the template leaves answers out.
  std::optional<std::pair<std::string, std::string>> around_answer(data::Conversation conversation) const;

  std::shared_ptr<const data::Tokenizer> tokenizer_;
  data::ChatTemplate template_;
  data::TokenIds end_ids_;
};

/// Rejects a role that templates do not know, and a message with no content.
void require_usual_messages(const data::Conversation& conversation);

}  // namespace burnish::tasks
