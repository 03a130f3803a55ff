#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "burnish/export.h"
#include "burnish/notes.h"

namespace burnish {

class Model;

struct GenerateOptions {
  /// The most tokens in an answer. It also ends at the model's last position.
  int64_t max_tokens = 256;

  /// Zero takes the likeliest token each time. Otherwise one is drawn, from the `top_k` likeliest unless that is zero,
  /// and of those from the fewest whose probabilities add up to `top_p`.
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  uint64_t seed = 0;

  /// Continue the prompt as it is, with no chat template. That is also done for a model that has none, or that was last
  /// tuned on prompts as plain text, unless it is given messages or `system`.
  bool raw = false;

  /// The system message. Empty for the template's own.
  std::string system;

  /// Go on past the tokens that end an answer, as a benchmark must.
  bool ignore_end = false;

  /// A tokenizer.json. Empty for the one beside the model.
  std::string tokenizer;

  /// Is called after each token with the text that it settled, in whole characters, which may be none. The pieces add
  /// up to the answer. False ends it.
  std::function<bool(const std::string& piece)> on_text;

  Notes on_note;
};

struct Message {
  std::string role;  // such as "system", "user" or "assistant"
  std::string content;
};

struct Generated {
  /// The answer alone.
  std::string text;

  /// Its ids, with the one that ended it.
  std::vector<int32_t> tokens;

  /// False if it was cut short.
  bool is_complete = false;
};

/// A conversation with a language model, which does not read again what it has read. It keeps the weights as they were
/// when it began. One thread uses it at a time.
class BURNISH_API Chat {
 public:
  explicit Chat(const Model& model, const GenerateOptions& options = {});
  Chat(Chat&&) noexcept;
  Chat& operator=(Chat&&) noexcept;
  ~Chat();

  /// Adds the user's message and the answer to it. Where the model's positions run out, it forgets the oldest turns.
  /// With no chat template, each text is continued by itself.
  Generated reply(const std::string& text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace burnish
