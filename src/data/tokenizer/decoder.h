#pragma once

#include <optional>

#include "data/settings.h"

namespace burnish::data {

/// Turns tokens into text as they come. It holds back what a later token could change, such as an unfinished character,
/// so the pieces that it gives add up to the text of all the tokens. It has state: copy a new one for each text.
class Decoder {
 public:
  /// `setting` is the decoder's part of tokenizer.json. A kind that is not supported is rejected when it is first used.
  explicit Decoder(const Setting& setting);

  std::string add(std::string token) { return run(std::move(token)); }
  std::string finish() { return run(std::nullopt); }

  /// It takes a token, or nothing at the end, and appends the tokens that are settled by then.
  using Stage = std::function<void(std::optional<std::string> token, std::vector<std::string>& settled)>;

 private:
  std::string run(std::optional<std::string> token);

  std::vector<Stage> stages_;
};

}  // namespace burnish::data
