#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"

namespace burnish::cli {

void eval(const Arguments& arguments) {
  const Model model = Model::load(arguments.model, arguments.execution);
  const Score score = model.evaluate(Dataset::load(arguments.data), arguments.feeding);
  if (arguments.json) return fmt::print("{}", to_json(score));
  fmt::print("{} on {}\n", score_text(score), count_text(score.samples, "sample"));
}

}  // namespace burnish::cli
