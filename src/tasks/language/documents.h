#pragma once

#include "feed/text_reading.h"

// A language model's data: plain text, a column of documents, or prompts with their completions.
namespace burnish::tasks {

/// To learn from. A long text becomes several sequences, and of a prompt with a completion only that has labels.
feed::Sequences read_documents(const feed::TextSource& source);

/// To go on from: each row's prompt, or else its text.
feed::Sequences read_prompts(const feed::TextSource& source);

}  // namespace burnish::tasks
