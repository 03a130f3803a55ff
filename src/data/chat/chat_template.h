#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace burnish::data {

namespace jinja {
class Value;
struct Node;
}  // namespace jinja

/// Messages as a chat template takes them, with every field that they have, and the tools on offer. Copies are cheap.
class Conversation {
 public:
  Conversation();

  /// From a JSON list of messages, or an object that has one under `key` and may have "tools" and "documents".
  /// Rejects a message that has no role. `place` is for that.
  static Conversation parse(std::string_view json, const std::string& place, const std::string& key = "messages");

  /// From a JSON list. An empty text or list offers none.
  Conversation with_tools(std::string_view json, const std::string& place) const;

  /// With the other's messages after its own.
  Conversation followed_by(const Conversation& other) const;

  /// Both are valid UTF-8.
  void add(std::string role, std::string content);

  size_t size() const;
  const std::string& role(size_t message) const;

  /// Text, a list of parts, or calls of tools.
  bool has_content(size_t message) const;

  /// True if that is only white space.
  bool is_blank(size_t message) const;

  /// With only the first `count` messages.
  Conversation first(size_t count) const;

 private:
  friend class ChatTemplate;

  std::shared_ptr<const jinja::Value> messages_, tools_, documents_;
};

/// A model's chat template. It is a stranger's program, so its time, depth and memory are bounded. Several threads may
/// use one at once.
class ChatTemplate {
 public:
  /// From chat_template.jinja or tokenizer_config.json, beside the model or else beside the tokenizer. Either path may
  /// be empty. Absent if the model has no template.
  static std::optional<ChatTemplate> beside(const std::string& tokenizer_path, const std::string& model_path);

  /// `special_tokens` are by names such as "eos_token". `place` is for messages.
  ChatTemplate(std::string_view source, std::string place, std::map<std::string, std::string> special_tokens);

  /// The text that Transformers' apply_chat_template gives. It holds its own special tokens, so add none to its ids.
  /// Rejects messages that the template refuses, and a part of Jinja that is not supported, by its name.
  std::string render(const Conversation& conversation, bool adds_generation_prompt) const;

  const std::string& place() const { return place_; }

 private:
  std::string place_;
  std::map<std::string, std::string> special_tokens_;
  std::shared_ptr<const jinja::Node> program_;
  std::shared_ptr<const ChatTemplate> for_tools_;  // where the model has another for conversations with tools
};

}  // namespace burnish::data
