#include "run/generation.h"

#include "api/access.h"
#include "api/model_state.h"

namespace burnish {

struct [[gnu::visibility("hidden")]] Chat::State {
  run::Generator generator;
};

Chat::Chat(const Model& model, const GenerateOptions& options)
    : state_(std::make_unique<State>(run::Generator(detail::Access::state(model).handle.session(), options))) {}
Chat::Chat(Chat&&) noexcept = default;
Chat& Chat::operator=(Chat&&) noexcept = default;
Chat::~Chat() = default;

Generated Chat::reply(const std::string& text) { return state_->generator.reply(text); }

Generated Model::generate(const std::string& prompt, const GenerateOptions& options) const {
  return Chat(*this, options).reply(prompt);
}

Generated Model::generate(const std::vector<Message>& messages, const GenerateOptions& options) const {
  return run::Generator(state_->handle.session(), options).answer(messages);
}

}  // namespace burnish
