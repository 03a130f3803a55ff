#include "tasks/language/generation.h"

#include <algorithm>
#include <bit>

#include "graph/builder.h"

namespace burnish::tasks {

data::TokenIds Generator::generate(const model::Session& session, data::TokenIds prompt) const {
  constexpr int64_t kShortest = 16;
  // The last argument is the position to choose at, so that one plan serves many.
  const model::Body choose = [logits = logits](model::Trace& model, const ir::Values& arguments) {
    const ir::Value scores = ir::slice(logits(model, ir::part(arguments, 0, arguments.size() - 1))[0], 0, 0, 1);
    return ir::Values{ir::argmax(ir::gather(scores, arguments.back(), 1), -1)};
  };
  const auto program = session.cached<model::Session::Program>(key, [&] { return session.compile(choose); });
  const auto start = std::ssize(prompt);
  feed::TokenInputs padded = inputs;
  feed::Batch batch;
  Arrays chosen;
  while (std::ssize(prompt) < std::min(most_length, start + max_tokens)) {
    if (inputs.length == 0)
      padded.length = std::min(most_length, std::max(kShortest, static_cast<int64_t>(std::bit_ceil(prompt.size()))));
    batch.scratch.reset();
    batch.inputs.resize(inputs.inputs.size());
    padded.collate(std::vector<feed::Sequence>(rows, {prompt}), batch);
    batch.inputs.push_back(Array::of<int64_t>({1}, {std::ssize(prompt) - 1}));
    session.run(*program, batch.inputs, chosen);
    const auto token = static_cast<int32_t>(chosen[0].get<int64_t>(0));
    if (std::ranges::count(end_ids, token) > 0) break;
    prompt.push_back(token);
  }
  return {prompt.begin() + start, prompt.end()};
}

}  // namespace burnish::tasks
