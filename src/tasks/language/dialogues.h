#pragma once

#include "feed/text_reading.h"
#include "tasks/language/prompts.h"

namespace burnish::tasks {

/// The columns of data whose rows are prompts with answers. Those that it lacks are null.
struct DialogueColumns {
  /// From their names. All are null for other data, and where the options name the columns.
  static DialogueColumns of(const data::Table& table);

  /// Whole conversations, which need no other column.
  const data::Column* messages = nullptr;

  const data::Column* prompt = nullptr;

  /// The completion, or the chosen answer beside a rejected one.
  const data::Column* answer = nullptr;
  const data::Column* rejected = nullptr;

  feed::Columns all() const;

  /// True if any holds messages rather than plain text.
  bool are_chats() const;
};

/// Reads those rows as tokens. Threads may share it.
class Dialogues {
 public:
  /// With no `chat`, the columns are plain text. It refers to the table and the tokenizer.
  Dialogues(const data::Table& table, DialogueColumns columns, const data::Tokenizer& tokenizer,
            std::optional<ChatFormat> chat);

  int64_t rows() const { return columns_.all()[0]->rows(); }

  /// "chats.jsonl, line 3".
  std::string place_of(int64_t row) const;

  /// Each of a row's answers in a column, with all that comes before it. Rejects a row with none.
  std::vector<ChatFormat::Turn> turns(int64_t row, const data::Column& answers) const;

  /// What a row asks, without any answer that it ends in.
  data::TokenIds prompt(int64_t row) const;

 private:
  data::Conversation conversation_in(const data::Column& column, int64_t row, const char* role) const;
  std::vector<ChatFormat::Turn> chat_turns(int64_t row, const data::Column& answers) const;

  const data::Table& table_;
  DialogueColumns columns_;
  const data::Tokenizer& tokenizer_;
  std::optional<ChatFormat> chat_;
};

}  // namespace burnish::tasks
