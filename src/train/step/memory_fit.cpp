#include "train/step/memory_fit.h"

#include <algorithm>

#include "core/available_memory.h"
#include "core/errors.h"
#include "train/step/arrangement.h"

namespace burnish::train {
namespace {

constexpr double kMegabyte = 1e6;

double needed_in_all(const MemoryBudget& budget, const StepMemory& memory) {
  return budget.taken + budget.shares * memory.total();
}

// What the user could change, so that an arena of `room` bytes would do. Arenas grow about as the rows and the tokens.
std::string what_would_fit(const Trial& trial, double room) {
  constexpr double kMargin = 0.85;
  constexpr int64_t kFewestTokens = 8;
  const double share = room > 0 ? kMargin * room / trial.memory.arena : 0;
  const auto rows = static_cast<int64_t>(share * static_cast<double>(trial.rows));
  if (rows >= 1) return fmt::format("use --batch-size {}", rows);
  const auto tokens = static_cast<int64_t>(share * static_cast<double>(trial.tokens * trial.rows));
  if (tokens >= kFewestTokens)
    return fmt::format("use {}--max-length {}", trial.rows > 1 ? "--batch-size 1 and " : "", tokens);
  return share > 0 ? "use smaller samples" : "train fewer weights with --lora, or start from a quantised file";
}

}  // namespace

double StepMemory::room_in(const MemoryBudget& budget) const {
  const double room = ((budget.bytes - budget.taken) / budget.shares - total()) / workers + arena;
  // Where the weights alone pass the default, slowing the step to a crawl would save little.
  constexpr double kLeastShare = 1.0 / 16;
  return budget.is_given ? room : std::max(room, kLeastShare * budget.bytes / budget.shares / workers);
}

bool Tightening::tighten(Arrangement& arrangement, const Trial& trial) {
  constexpr double kMargin = 0.9;
  constexpr int kMostRecomputations = 4;
  const double room = std::max(trial.memory.room_in(budget_), 0.0);
  if (trial.memory.arena <= room) return false;
  const double share = room / trial.memory.arena;
  const bool starves_workers = share < 0.25 || share * static_cast<double>(trial.rows) < 2;
  if (arrangement.workers > 1 && trial.may_drop_workers && starves_workers) {
    arrangement.workers = 1;
  } else if (trial.may_cut && trial.rows > 1) {
    // A part of an arena does not shrink with the rows, so a second guess is bolder.
    const double factor = std::min(kMargin * share, ++cuts_ > 2 ? 0.5 : 1.0);
    arrangement.most_activation_bytes = static_cast<int64_t>(factor * static_cast<double>(trial.activation_bytes));
  } else if (trial.may_cache && !arrangement.caches_gradients) {
    arrangement.caches_gradients = true;
  } else if (arrangement.most_kept_bytes > 0) {
    const double kept = arrangement.most_kept_bytes == INT64_MAX
                            ? room
                            : static_cast<double>(arrangement.most_kept_bytes) - (trial.memory.arena - room);
    arrangement.most_kept_bytes =
        ++recomputations_ < kMostRecomputations ? static_cast<int64_t>(kMargin * std::max(kept, 0.0)) : 0;
  } else {
    return false;
  }
  return true;
}

void require_within(const MemoryBudget& budget, const Trial& trial, std::string_view work) {
  const double room = trial.memory.room_in(budget);
  if (!budget.is_given || trial.memory.arena <= room) return;
  const double needed = std::ceil(needed_in_all(budget, trial.memory) / kMegabyte);
  // Before a step is compiled, only a part of what it needs is known.
  reject("{} needs at least {} MB of memory, and --memory allows {:.6g} MB; {}, or give {}", work, needed,
         budget.bytes / kMegabyte, what_would_fit(trial, room),
         trial.rows == 0 && trial.memory.arena == 0 ? "it more" : fmt::format("--memory {}M", needed));
}

void require_available(const MemoryBudget& budget, const Trial& trial) {
  const StepMemory& memory = trial.memory;
  if (fits_in_memory(memory.unfilled)) return;
  const double lacking = memory.unfilled - available_memory();
  const double room = memory.arena - lacking / memory.workers;
  // Other programs hold what the default budget counted on.
  if (memory.arena <= memory.room_in(budget) && room > 0) {
    const double smaller = std::floor(0.95 * (needed_in_all(budget, memory) - lacking) / kMegabyte);
    reject_shortage(
        memory.unfilled, "a training step",
        fmt::format("give --memory {}M, which it will fit itself to if it can, or {}", smaller, kShrinkTheStep));
  }
  reject_shortage(memory.unfilled, "a training step",
                  room > 0 ? fmt::format("{} (--accumulate keeps a step as large), or train fewer weights with --lora",
                                         what_would_fit(trial, room))
                           : std::string(kShrinkTheStep));
}

}  // namespace burnish::train
