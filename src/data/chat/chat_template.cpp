#include "data/chat/chat_template.h"

#include <algorithm>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/chat/interpreter.h"
#include "data/text.h"
#include "data/tokenizer/tokenizer_settings.h"

namespace burnish::data {
namespace {

using jinja::Value;

std::shared_ptr<const Value> shared(Value value) { return std::make_shared<const Value>(std::move(value)); }

Value field_of(const Value& object, const char* name) {
  const Value* found = object.is_dict() ? object.dict().find(name) : nullptr;
  return found != nullptr ? *found : Value::none();
}

bool calls_tools(const Value& message) {
  const Value calls = field_of(message, "tool_calls");
  return (calls.is_sequence() && !calls.sequence().elements.empty()) || field_of(message, "function_call").is_dict();
}

struct TemplateSource {
  std::string text, place;
};

// By their names, of which the usual one is "default".
std::map<std::string, TemplateSource> sources_in(const Setting& setting) {
  std::map<std::string, TemplateSource> sources;
  if (setting.is_text()) return {{"default", {setting.text(), setting.file()}}};
  for (const Setting& named : setting.list())
    sources[named["name"].text()] = {named["template"].text(), setting.file()};
  if (!sources.empty() && !sources.contains("default")) setting.refuse("has no template named default; name one so");
  return sources;
}

std::map<std::string, std::string> special_tokens_in(const Setting& config, const Setting& map) {
  std::map<std::string, std::string> tokens;
  for (const Setting& file : {map, config["extra_special_tokens"], config}) {
    if (!file.is_object()) continue;
    file.for_each_key([&](const std::string& key, const Setting& value) {
      if (key.ends_with("_token") && (value.is_text() || value.is_object()))
        tokens[key] = *special_token(file, {}, key);
    });
  }
  return tokens;
}

}  // namespace

Conversation::Conversation() : messages_(shared(Value::list({}))), tools_(shared(Value::none())), documents_(tools_) {}

Conversation Conversation::parse(std::string_view json, const std::string& place, const std::string& key) {
  const Value row = jinja::from_json(json, place);
  Conversation result;
  result.messages_ = shared(row.is_dict() ? field_of(row, key.c_str()) : row);
  result.tools_ = shared(field_of(row, "tools"));
  result.documents_ = shared(field_of(row, "documents"));
  if (!result.messages_->is_sequence())
    reject("{}: its messages are not a list; give objects with a role and a content", place);
  for (size_t i = 0; i < result.size(); ++i) {
    if (!field_of(result.messages_->sequence().elements[i], "role").is_text()) {
      reject("{}: message {} has no role; give it one, such as \"user\" or \"assistant\"", place, i + 1);
    }
  }
  // A table cannot hold objects of several shapes, so data sets often store these as text.
  return result.tools_->is_text() ? result.with_tools(result.tools_->text(), place + ", tools") : result;
}

Conversation Conversation::with_tools(std::string_view json, const std::string& place) const {
  Conversation result = *this;
  result.tools_ = shared(trimmed(json).empty() || json == "[]" ? Value::none() : jinja::from_json(json, place));
  return result;
}

Conversation Conversation::followed_by(const Conversation& other) const {
  std::vector<Value> messages = messages_->sequence().elements;
  std::ranges::copy(other.messages_->sequence().elements, std::back_inserter(messages));
  Conversation result = tools_->is_none() ? other : *this;
  result.messages_ = shared(Value::list(std::move(messages)));
  return result;
}

void Conversation::add(std::string role, std::string content) {
  std::vector<Value> messages = messages_->sequence().elements;
  messages.push_back(Value::dict({{"role", std::move(role)}, {"content", std::move(content)}}));
  messages_ = shared(Value::list(std::move(messages)));
}

size_t Conversation::size() const { return messages_->sequence().elements.size(); }

const std::string& Conversation::role(size_t message) const {
  return messages_->sequence().elements[message].dict().find("role")->text();
}

bool Conversation::has_content(size_t message) const {
  const Value& fields = messages_->sequence().elements[message];
  const Value content = field_of(fields, "content");
  return content.is_text() || content.is_sequence() || calls_tools(fields);
}

bool Conversation::is_blank(size_t message) const {
  const Value& fields = messages_->sequence().elements[message];
  const Value content = field_of(fields, "content");
  return content.is_text() && content.text().find_first_not_of(" \t\r\n") == std::string::npos && !calls_tools(fields);
}

Conversation Conversation::first(size_t count) const {
  const std::vector<Value>& all = messages_->sequence().elements;
  Conversation result = *this;
  result.messages_ =
      shared(Value::list({all.begin(), all.begin() + static_cast<int64_t>(std::min(count, all.size()))}));
  return result;
}

std::optional<ChatTemplate> ChatTemplate::beside(const std::string& tokenizer_path, const std::string& model_path) {
  const auto settings = [&](const char* name) { return tokenizer_file_settings(tokenizer_path, model_path, name); };
  const Setting config = settings("tokenizer_config.json");
  std::map<std::string, TemplateSource> sources;
  for (const auto& [name, file] : {std::pair("default", "chat_template.jinja"), {"tool_use", kToolTemplateFile}}) {
    const std::string path = tokenizer_file(tokenizer_path, model_path, file);
    if (!path.empty()) sources[name] = {std::string(text_of(decoded_text(read_bytes(path), path))), path};
  }
  if (!sources.contains("default")) sources = sources_in(config["chat_template"]);
  if (sources.empty()) sources = sources_in(settings("chat_template.json")["chat_template"]);
  if (sources.empty()) return std::nullopt;
  const auto tokens = special_tokens_in(config, settings("special_tokens_map.json"));
  ChatTemplate result(sources["default"].text, sources["default"].place, tokens);
  if (const auto other = sources.find("tool_use"); other != sources.end()) {
    result.for_tools_ = std::make_shared<const ChatTemplate>(other->second.text, other->second.place, tokens);
  }
  return result;
}

ChatTemplate::ChatTemplate(std::string_view source, std::string place,
                           std::map<std::string, std::string> special_tokens)
    : place_(std::move(place)),
      special_tokens_(std::move(special_tokens)),
      program_(std::make_shared<const jinja::Node>(jinja::parse(source, place_))) {}

std::string ChatTemplate::render(const Conversation& conversation, bool adds_generation_prompt) const {
  if (for_tools_ && !conversation.tools_->is_none()) return for_tools_->render(conversation, adds_generation_prompt);
  jinja::Variables variables(special_tokens_.begin(), special_tokens_.end());
  variables["messages"] = *conversation.messages_;
  variables["tools"] = *conversation.tools_;
  variables["documents"] = *conversation.documents_;
  variables["add_generation_prompt"] = adds_generation_prompt;
  return jinja::render(*program_, std::move(variables), place_);
}

}  // namespace burnish::data
