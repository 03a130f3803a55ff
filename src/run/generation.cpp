#include "run/generation.h"

#include <algorithm>

#include "core/errors.h"
#include "data/tokenizer/unicode.h"
#include "feed/text_reading.h"
#include "tasks/language/next_token.h"
#include "tasks/pipeline.h"

namespace burnish::run {
namespace {

// The task checks the model, and finds its tokenizer, as it would to predict for a text.
tasks::Speaker speaker_for(const model::Session& session, const GenerateOptions& options) {
  const std::string& name = session.structure().file().name();
  if (options.max_tokens < 1) reject("the most tokens must be at least 1, not {}", options.max_tokens);
  if (options.raw && !options.system.empty()) reject("a raw prompt has no system message; leave out one of the two");
  if (options.temperature == 0 && (options.top_k != 0 || options.top_p != 1))
    note(options.on_note, "top-k and top-p change nothing at a temperature of 0, which takes the likeliest token");
  if (feed::token_port(session.structure().file()) == nullptr)
    reject("{}: it takes no input_ids, so it is no language model; `burnish predict` gives its answers", name);
  if (options.tokenizer.empty() && feed::tokenizer_beside(session.structure().path).empty())
    reject("{}: there is no tokenizer.json beside it; give one with --tokenizer", name);
  return *session.cached<tasks::Speaker>("speaker " + options.tokenizer, [&] {
    model::Network network = session.network();
    data::Table table{.source = name, .columns = {data::Column::of("text", name, std::vector<std::string>{"a"})}};
    table.options.tokenizer = options.tokenizer;
    const auto fitted = tasks::Pipeline::fit(network, table, {.task = "language"}, data::Purpose::Predict);
    return *std::static_pointer_cast<const tasks::Speaker>(fitted.loader.context);
  });
}

std::string form_of_prompts(const model::Network& network) {
  std::optional<tasks::Recipe> recipe = tasks::recorded_recipe(network);
  return recipe ? recipe->settings[tasks::kPromptsSetting] : "";
}

std::string as_utf8(std::string text) {
  if (data::valid_utf8_length(text) < text.size())
    reject("the prompt is not UTF-8 from byte {} on; convert it", data::valid_utf8_length(text) + 1);
  return text;
}

}  // namespace

Generator::Generator(const model::Session& session, GenerateOptions options)
    : options_(std::move(options)),
      model_name_(session.structure().file().name()),
      form_of_prompts_(form_of_prompts(session.structure())),
      speaker_(speaker_for(session, options_)),
      decoder_(session, speaker_.graph) {}

data::TokenIds Generator::prompt_for(const std::vector<Message>& messages) {
  if (options_.raw) reject("messages need the chat template, which raw leaves out; give the prompt as text");
  if (!speaker_.chat) speaker_.chat = tasks::ChatFormat::of(speaker_.tokenizer, speaker_.model_path);
  if (!speaker_.chat) {
    reject("{}: there is no chat template for its messages; put its chat_template.jinja beside {}, or use --raw",
           model_name_, speaker_.tokenizer->path());
  }
  data::Conversation conversation;
  if (!options_.system.empty()) conversation.add("system", as_utf8(options_.system));
  for (const auto& [role, content] : messages) conversation.add(as_utf8(role), as_utf8(content));
  tasks::require_usual_messages(conversation);
  return speaker_.chat->prompt(conversation);
}

Generated Generator::answer(const std::vector<Message>& messages) { return generate(prompt_for(messages)); }

Generated Generator::reply(const std::string& text) {
  if (!options_.raw && form_of_prompts_.empty() && !speaker_.chat)
    speaker_.chat = tasks::ChatFormat::of(speaker_.tokenizer, speaker_.model_path);
  if (options_.raw || (!speaker_.chat && form_of_prompts_ != "chat" && options_.system.empty()))
    return generate(tasks::raw_prompt(*speaker_.tokenizer, as_utf8(text)));
  std::vector<Message> messages = history_;
  messages.push_back({"user", text});
  const int64_t most_length = speaker_.graph.most_length;
  const int64_t room = most_length - std::min(options_.max_tokens, most_length / 2);
  data::TokenIds prompt = prompt_for(messages);
  for (; std::ssize(prompt) > room && messages.size() > 1; prompt = prompt_for(messages))
    messages.erase(messages.begin(), messages.begin() + 2);
  if (messages.size() <= history_.size())
    note(options_.on_note, fmt::format("the model takes {} tokens, so it forgets the oldest turns", most_length));
  Generated generated = generate(prompt);
  messages.push_back({"assistant", generated.text});
  history_ = std::move(messages);
  return generated;
}

Generated Generator::generate(const data::TokenIds& prompt) {
  if (prompt.empty()) reject("the prompt has no tokens; give the model some text to go on from");
  if (std::ssize(prompt) >= speaker_.graph.most_length) {
    reject("the prompt has {} tokens, which leaves no room for an answer within the model's {}; shorten it",
           prompt.size(), speaker_.graph.most_length);
  }
  Generated generated;
  tasks::AnswerText text(speaker_, prompt);
  bool is_wanted = true;
  const auto give = [&](const std::string& piece) {
    generated.text += piece;
    is_wanted = !options_.on_text || options_.on_text(piece);
  };
  const auto take = [&](size_t, int32_t token) {
    generated.tokens.push_back(token);
    generated.is_complete = !options_.ignore_end && std::ranges::count(speaker_.end_ids(), token) > 0;
    if (!generated.is_complete) give(text.add(token));
    return is_wanted && !generated.is_complete;
  };
  // Each answer of a conversation has draws of its own.
  const model::Sampling sampling{options_.temperature, options_.top_k, options_.top_p, options_.seed + history_.size()};
  decoder_.generate({prompt}, {.max_tokens = options_.max_tokens, .sampling = sampling, .on_token = take});
  if (const std::string rest = text.finish(); is_wanted && !rest.empty()) give(rest);
  if (is_wanted && !generated.is_complete && !options_.ignore_end) {
    note(options_.on_note, std::ssize(generated.tokens) == options_.max_tokens
                               ? fmt::format("the answer is cut at --max-tokens {}", options_.max_tokens)
                               : "the answer is cut at the model's last position");
  }
  return generated;
}

}  // namespace burnish::run
