#pragma once

#include <array>

#include "data/tokenizer/stages.h"

namespace burnish::data {

/// Tokens such as [MASK], which are found in a text before it is cut into words.
class AddedTokens {
 public:
  /// `setting` is the token's entry in the file.
  void add(std::string content, int32_t id, const Setting& setting);

  /// Gives each one found to `on_token`, and the stretches between them to `on_plain`, in order.
  void split(std::string_view text, const std::function<void(const Piece&)>& on_token,
             const std::function<void(Stretch)>& on_plain) const;

 private:
  struct Token {
    std::string content;
    int32_t id;
    bool is_whole_word, takes_space_before, takes_space_after;
  };

  const Token* longest_starting(std::string_view text) const;

  std::array<std::vector<Token>, 256> by_first_byte_;
};

}  // namespace burnish::data
