#include "data/tokenizer/added_tokens.h"

#include "data/tokenizer/pattern.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

bool touches_word(std::string_view before, std::string_view after) {
  static const Pattern kWordCharacter = regex_pattern("[" + std::string(kWordCharacters) + "]");
  std::string neighbours;
  if (!before.empty()) append_character(neighbours, last_character(before));
  if (!after.empty()) append_character(neighbours, first_character(after));
  return !kWordCharacter(neighbours).empty();
}

}  // namespace

void AddedTokens::add(std::string content, int32_t id, const Setting& setting) {
  if (content.empty()) return;
  std::vector<Token>& tokens = by_first_byte_[static_cast<unsigned char>(content[0])];
  tokens.push_back({std::move(content), id, setting["single_word"].flag_or(false), setting["lstrip"].flag_or(false),
                    setting["rstrip"].flag_or(false)});
}

const AddedTokens::Token* AddedTokens::longest_starting(std::string_view text) const {
  const Token* longest = nullptr;
  for (const Token& token : by_first_byte_[static_cast<unsigned char>(text[0])]) {
    const bool is_longer = longest == nullptr || token.content.size() > longest->content.size();
    if (is_longer && text.starts_with(token.content)) longest = &token;
  }
  return longest;
}

void AddedTokens::split(std::string_view text, const std::function<void(const Piece&)>& on_token,
                        const std::function<void(Stretch)>& on_plain) const {
  size_t done = 0;
  for (size_t position = 0; position < text.size();) {
    const Token* token = longest_starting(text.substr(position));
    std::string_view before = text.substr(0, position);
    position += token != nullptr ? token->content.size() : 1;
    const std::string_view after = text.substr(position);
    if (token == nullptr || (token->is_whole_word && touches_word(before, after))) continue;
    if (token->takes_space_before) before = without_trailing_space(before);
    if (before.size() > done) on_plain({done, before.size()});
    const size_t end = text.size() - (token->takes_space_after ? without_leading_space(after) : after).size();
    on_token({token->id, {std::min(std::max(before.size(), done), end), end}});
    done = end;
  }
  if (done < text.size()) on_plain({done, text.size()});
}

}  // namespace burnish::data
