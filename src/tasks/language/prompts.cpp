#include "tasks/language/prompts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/errors.h"

namespace burnish::tasks {
namespace {

using data::TokenIds;

// Empty where a token spans the two texts.
TokenIds ids_that_follow(const data::Tokenizer& tokenizer, const std::string& before, const std::string& text) {
  const TokenIds first = tokenizer.encode(before);
  const TokenIds both = tokenizer.encode(before + text);
  const auto [end, rest] = std::ranges::mismatch(first, both);
  return end == first.end() ? TokenIds(rest, both.end()) : TokenIds();
}

bool is_blank(std::string_view text) { return text.find_first_not_of(" \t\r\n") == std::string_view::npos; }

}  // namespace

TokenIds raw_prompt(const data::Tokenizer& tokenizer, std::string_view text) {
  TokenIds ids = tokenizer.framing().frame({{-1}}, INT32_MAX).ids;
  ids.resize(tokenizer.framing().added_before());
  std::ranges::copy(tokenizer.encode(text), std::back_inserter(ids));
  return ids;
}

// Encoded alone, an answer would get SentencePiece's leading space. After a line end it does not.
TokenIds answer_after(const data::Tokenizer& tokenizer, const std::string& prompt, const std::string& answer,
                      const TokenIds& end_ids) {
  TokenIds ids = ids_that_follow(tokenizer, prompt, answer);
  if (ids.empty()) ids = ids_that_follow(tokenizer, "\n", answer);
  if (ids.empty()) ids = tokenizer.encode(answer);
  if (const auto end = std::ranges::find_first_of(ids, end_ids); end != ids.end()) {
    ids.erase(end + 1, ids.end());
  } else if (!end_ids.empty()) {
    ids.push_back(end_ids[0]);
  }
  return ids;
}

std::optional<ChatFormat> ChatFormat::of(std::shared_ptr<const data::Tokenizer> tokenizer,
                                         const std::string& model_path) {
  // A tokenizer takes its model's name where the folder's other files are another model's.
  if (tokenizer->path().ends_with(".tokenizer.json")) return std::nullopt;
  std::optional<data::ChatTemplate> found = data::ChatTemplate::beside(tokenizer->path(), model_path);
  if (!found) return std::nullopt;
  return ChatFormat(std::move(tokenizer), *std::move(found));
}

ChatFormat::ChatFormat(std::shared_ptr<const data::Tokenizer> tokenizer, data::ChatTemplate chat_template)
    : tokenizer_(std::move(tokenizer)), template_(std::move(chat_template)), end_ids_(tokenizer_->settings().end_ids) {
  data::Conversation question;
  question.add("user", "Why?");
  std::optional<std::pair<std::string, std::string>> around;
  try {
    around = around_answer(question);
  } catch (const InputError&) {
    return;  // it wants other messages, and will say so of the user's own if they do not suit it
  }
  for (const int32_t id : tokenizer_->encode(around ? around->second : "")) {
    if (tokenizer_->is_special(id) && std::ranges::count(end_ids_, id) == 0) end_ids_.insert(end_ids_.begin(), id);
    if (!is_blank(tokenizer_->decode(std::span(&id, 1), false))) break;
  }
}

std::optional<std::pair<std::string, std::string>> ChatFormat::around_answer(data::Conversation conversation) const {
  constexpr std::string_view kMark = "\xEF\xB7\x90";  // U+FDD0, which Unicode keeps for a program's own use
  conversation.add("assistant", std::string(kMark));
  const std::string text = template_.render(conversation, false);
  const size_t place = text.rfind(kMark);
  if (place == std::string::npos) return std::nullopt;
  return std::pair(text.substr(0, place), text.substr(place + kMark.size()));
}

TokenIds ChatFormat::prompt(const data::Conversation& conversation) const {
  return tokenizer_->encode(template_.render(conversation, true));
}

ChatFormat::Turn ChatFormat::turn(const data::Conversation& conversation, size_t message) const {
  const std::string prompt = template_.render(conversation.first(message), true);
  const std::string whole = template_.render(conversation.first(message + 1), false);
  size_t start = prompt.size();
  // Some templates write earlier messages differently once an answer follows them.
  if (!whole.starts_with(prompt)) {
    const auto around = around_answer(conversation.first(message));
    if (!around || !whole.starts_with(around->first))
      reject("{} leaves no way to tell where message {} begins; give a prompt and a completion as text instead",
             place(), message + 1);
    start = around->first.size();
    if (around->first.ends_with(' ') && !prompt.ends_with(' ')) --start;
  }
  return {tokenizer_->encode(prompt), answer_after(*tokenizer_, prompt, whole.substr(start), end_ids_)};
}

void require_usual_messages(const data::Conversation& conversation) {
  constexpr std::array kRoles{"system", "user", "assistant", "tool", "developer", "function", "ipython"};
  if (conversation.size() == 0) reject("there are no messages; give at least the user's");
  for (size_t i = 0; i < conversation.size(); ++i) {
    if (std::ranges::count(kRoles, conversation.role(i)) == 0)
      reject("message {} has the unknown role {:?}; choose from {}", i + 1, conversation.role(i),
             fmt::join(kRoles, ", "));
    if (!conversation.has_content(i)) reject("message {} has no content; give it some, or remove it", i + 1);
  }
}

}  // namespace burnish::tasks
