#include "tasks/language/generation.h"

#include <algorithm>

namespace burnish::tasks {
namespace {

// Rows that generate together read the weights once for all. Each has a cache of its own, and one with a longer prompt
// reads the rest of it a token at a time, so they must be short and much alike.
constexpr size_t kRowsTogether = 8;

size_t rows_to_take(std::span<const data::TokenIds> prompts) {
  constexpr int64_t kLongest = 1024, kMostDifference = 32;
  const auto is_unlike = [&](const data::TokenIds& ids) {
    return std::ssize(ids) > kLongest || std::abs(std::ssize(ids) - std::ssize(prompts[0])) > kMostDifference;
  };
  const size_t alike = std::ranges::find_if(prompts, is_unlike) - prompts.begin();
  return alike < kRowsTogether / 2 ? 1 : std::min(alike, kRowsTogether);
}

}  // namespace

std::vector<Answer::Fields> Speaker::answer_all(const model::Session& session,
                                                const std::vector<data::TokenIds>& prompts, int64_t max_tokens) const {
  model::Decoder decoder(session, graph);
  std::vector<Answer::Fields> lines;
  while (lines.size() < prompts.size()) {
    const auto rest = std::span(prompts).subspan(lines.size());
    const size_t count = graph.fixed_rows > 0 ? std::min<size_t>(graph.fixed_rows, rest.size()) : rows_to_take(rest);
    std::vector<data::TokenIds> group(rest.begin(), rest.begin() + static_cast<int64_t>(count));
    if (count > 1 && graph.fixed_rows == 0) group.resize(kRowsTogether, rest[0]);  // which spares other plans
    const std::vector<data::TokenIds> answers =
        decoder.generate(group, {.max_tokens = max_tokens, .end_ids = end_ids()});
    for (size_t row = 0; row < count; ++row) {
      AnswerText answer(*this, group[row]);
      std::string text;
      for (const int32_t token : answers[row]) text += answer.add(token);
      lines.push_back({{"text", {text + answer.finish()}}});
      if (std::ssize(answers[row]) == max_tokens) lines.back().push_back({"truncated", {int64_t{1}}});
    }
  }
  return lines;
}

// Decoded after its prompt, a continuation keeps the space that parts it from that.
AnswerText::AnswerText(const Speaker& speaker, const data::TokenIds& prompt) : stream_(speaker.tokenizer->stream()) {
  if (speaker.chat) return;
  prompt_bytes_ = speaker.tokenizer->decode(prompt).size();
  for (const int32_t token : prompt) add(token);
}

std::string AnswerText::without_prompt(std::string text) {
  const size_t skipped = std::min(prompt_bytes_, text.size());
  prompt_bytes_ -= skipped;
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  text.erase(text.begin(), std::find_if(text.begin() + static_cast<int64_t>(skipped), text.end(), starts_character));
  return text;
}

}  // namespace burnish::tasks
