#pragma once

#include "tasks/language/dialogues.h"

// A language model's data: plain text, a column of documents, conversations, or prompts with their answers.
namespace burnish::tasks {

/// To learn from. A long text becomes several sequences, and of a dialogue only the answers have labels. A chosen and a
/// rejected answer are one sample.
feed::Sequences read_documents(const feed::TextSource& source, const std::string& model_path);

struct Prompts {
  feed::Sequences sequences;

  /// Absent if they are plain text, to be continued.
  std::optional<ChatFormat> chat;
};

/// To go on from: each row's conversation or prompt, or else its text. A prompt is the user's message if the model has
/// a chat template, unless `prompts_are_raw`.
Prompts read_prompts(const feed::TextSource& source, const std::string& model_path, bool prompts_are_raw);

}  // namespace burnish::tasks
