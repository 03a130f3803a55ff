#include "tasks/language/dialogues.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.h"
#include "data/text.h"

namespace burnish::tasks {
namespace {

const data::Ragged* records_in(const data::Column* column) {
  const auto* lists = column != nullptr ? column->as<data::Ragged>() : nullptr;
  return lists != nullptr && lists->item == data::Ragged::Item::Record ? lists : nullptr;
}

// A cell of records, or of text that spells them.
std::string json_in(const data::Column& column, int64_t row) {
  const data::Ragged* lists = records_in(&column);
  return lists != nullptr ? fmt::format("[{}]", fmt::join(lists->items(row), ",")) : column.texts()(row);
}

}  // namespace

DialogueColumns DialogueColumns::of(const data::Table& table) {
  if (!table.options.text_columns.empty()) return {};
  const data::Column* prompt = table.find_any({"prompt"});
  const data::Column* chosen = table.find_any({"chosen"});
  const data::Column* rejected = table.find_any({"rejected"});
  if (chosen != nullptr && rejected != nullptr) return {nullptr, prompt, chosen, rejected};
  if (const data::Column* messages = table.find_any({"messages"})) return {messages};
  if (const data::Column* chats = table.find_any({"conversations", "conversation"}); records_in(chats) != nullptr)
    return {chats};
  const data::Column* completion = table.find_any({"completion"});
  if (prompt == nullptr || (completion == nullptr && table.columns.size() > 1 && records_in(prompt) == nullptr))
    return {};
  return {nullptr, prompt, completion};
}

feed::Columns DialogueColumns::all() const {
  feed::Columns columns{messages, prompt, answer, rejected};
  std::erase(columns, nullptr);
  return columns;
}

bool DialogueColumns::are_chats() const {
  return messages != nullptr ||
         std::ranges::any_of(all(), [](const data::Column* c) { return records_in(c) != nullptr; });
}

Dialogues::Dialogues(const data::Table& table, DialogueColumns columns, const data::Tokenizer& tokenizer,
                     std::optional<ChatFormat> chat)
    : table_(table), columns_(columns), tokenizer_(tokenizer), chat_(std::move(chat)) {
  for (const data::Column* column : columns_.all()) {
    if (records_in(column) == nullptr) column->texts();
    if (column->rows() != rows())
      reject("{}: {} differ in their number of rows", table.source, feed::names_of(columns_.all()));
  }
  if (columns_.prompt == nullptr && !columns_.are_chats())
    reject("{}: it has no 'prompt' for its chosen and rejected texts to answer; add that column", table.source);
}

std::string Dialogues::place_of(int64_t row) const {
  return fmt::format("{}, {}", table_.source, columns_.all()[0]->place_of(row));
}

// Plain text is one message in this role.
data::Conversation Dialogues::conversation_in(const data::Column& column, int64_t row, const char* role) const {
  const std::string place = "'" + column.name + "'";
  const data::Ragged* lists = records_in(&column);
  if (lists != nullptr && lists->whole_row) return data::Conversation::parse(lists->whole_row(row), place, column.name);
  if (lists == nullptr && &column != columns_.messages) {
    data::Conversation conversation;
    conversation.add(role, column.texts()(row));
    return conversation;
  }
  const data::Conversation conversation = data::Conversation::parse(json_in(column, row), place);
  const data::Column* tools = table_.find("tools");
  return tools != nullptr ? conversation.with_tools(json_in(*tools, row), "'tools'") : conversation;
}

std::vector<ChatFormat::Turn> Dialogues::chat_turns(int64_t row, const data::Column& answers) const {
  data::Conversation whole = conversation_in(answers, row, "assistant");
  size_t first = 1;  // a greeting that opens a conversation answers nothing
  // Preferences often repeat their prompt at the start of each answer.
  if (columns_.prompt != nullptr && (whole.size() == 0 || whole.role(0) == "assistant")) {
    const data::Conversation prompt = conversation_in(*columns_.prompt, row, "user");
    first = std::max(first, prompt.size());
    whole = prompt.followed_by(whole);
  }
  require_usual_messages(whole);
  if (columns_.rejected != nullptr) first = std::max(first, whole.size() - 1);
  std::vector<ChatFormat::Turn> turns;
  for (size_t message = first; message < whole.size(); ++message) {
    if (whole.role(message) != "assistant") continue;
    if (whole.is_blank(message)) reject("message {} is an empty answer; write it, or remove the row", message + 1);
    turns.push_back(chat_->turn(whole, message));
  }
  if (turns.empty()) reject("it has no answer to learn; add a message with the role \"assistant\", or remove the row");
  return turns;
}

std::vector<ChatFormat::Turn> Dialogues::turns(int64_t row, const data::Column& answers) const {
  try {
    if (chat_) return chat_turns(row, answers);
    const std::string prompt = columns_.prompt->texts()(row);
    const std::string answer = answers.texts()(row);
    if (answer.empty()) reject("its '{}' is empty; write an answer, or remove the row", answers.name);
    return {{raw_prompt(tokenizer_, prompt), answer_after(tokenizer_, prompt, answer, tokenizer_.settings().end_ids)}};
  } catch (const InputError& error) {
    reject("{}: {}", place_of(row), error.what());
  }
}

data::TokenIds Dialogues::prompt(int64_t row) const {
  try {
    const data::Column& column = *columns_.all()[0];
    if (!chat_) return raw_prompt(tokenizer_, column.texts()(row));
    data::Conversation conversation = conversation_in(column, row, "user");
    if (conversation.size() > 1 && conversation.role(conversation.size() - 1) == "assistant")
      conversation = conversation.first(conversation.size() - 1);
    require_usual_messages(conversation);
    return chat_->prompt(conversation);
  } catch (const InputError& error) {
    reject("{}: {}", place_of(row), error.what());
  }
}

}  // namespace burnish::tasks
