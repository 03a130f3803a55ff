#include "train/memory_budget.h"

#include <algorithm>
#include <filesystem>

#include "core/memory_use.h"
#include "runtime/transfer.h"

namespace burnish::train {

MemoryBudget budget_for(const Setup& setup, const TrainOptions& options) {
  // These are estimates, since what is measured would differ a little from run to run.
  constexpr double kProgramBytes = 30e6, kTokenizerGrowth = 6;
  const model::Network& network = setup.network;
  const bool is_on_host = runtime::device_of(network.target) == nullptr;
  MemoryBudget budget{.is_given = options.memory > 0,
                      .copies_weights = is_on_host && (options.early_stopping > 0 || options.auto_epochs),
                      .copies_state = is_on_host && (setup.tries_rate || options.auto_epochs),
                      .saves_state = is_on_host && !options.checkpoint_dir.empty()};
  if (budget.is_given || is_on_host)
    budget.bytes = budget.is_given ? static_cast<double>(options.memory) : plannable_memory();
  if (is_on_host) {
    std::error_code absent;
    const auto tokenizer = static_cast<double>(std::filesystem::file_size(network.tokenizer_path, absent));
    budget.taken = kProgramBytes + (absent ? 0 : kTokenizerGrowth * tokenizer);
  }
  for (size_t i = 0; i < network.parameters.size(); ++i) {
    if (!std::ranges::binary_search(setup.trainable, i))
      budget.taken += static_cast<double>(network.parameters[i].value.bytes());
  }
  return budget;
}

}  // namespace burnish::train
