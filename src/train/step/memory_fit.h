#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

// Fitting a step into a budget. All sizes are in bytes, and none depends on what is free at the moment.
namespace burnish::train {

struct Arrangement;

struct MemoryBudget {
  double bytes = INFINITY;

  /// A step that passes the user's own budget is refused. One that passes the default is tried if there is room.
  bool is_given = false;

  /// What the run holds beside its steps: the program, and the frozen weights.
  double taken = 0;

  /// How many replicas have a step each in it.
  int shares = 1;

  /// The run will copy the weights that train, or those and the optimizer's state; or it will save the latter.
  bool copies_weights = false, copies_state = false, saves_state = false;
};

/// What one replica's step holds.
struct StepMemory {
  double state = 0;    // the weights that train, and the optimizer's state
  double copies = 0;   // of those, which the run makes later
  double derived = 0;  // what plans keep of constants, and the batches
  double plans = 0;
  double gradients = 0;  // each worker's
  double arena = 0;      // likewise
  int workers = 1;

  /// The part of the total that is not resident before the first step.
  double unfilled = 0;

  double total() const { return state + copies + derived + plans + workers * (gradients + arena); }

  /// The largest arena that the budget leaves each worker.
  double room_in(const MemoryBudget& budget) const;
};

/// A micro-batch that was compiled, and what may be done about it.
struct Trial {
  StepMemory memory;
  int64_t rows = 0;
  int64_t activation_bytes = 0;  // as an Arrangement counts them
  int64_t tokens = 0;            // in a row; zero if the samples are not tokens
  bool may_drop_workers = false, may_cut = false, may_cache = false;
};

/// Changes an arrangement, one trial after another, in the cheapest way that may let it fit: smaller micro-batches or
/// one worker, then gradient caching, then recomputation.
class Tightening {
 public:
  explicit Tightening(const MemoryBudget& budget) : budget_(budget) {}

  /// False if the trial fits, or if nothing is left to try.
  bool tighten(Arrangement& arrangement, const Trial& trial);

 private:
  const MemoryBudget& budget_;
  int cuts_ = 0, recomputations_ = 0;
};

/// Rejects a trial that passes a given budget, with what would fit.
void require_within(const MemoryBudget& budget, const Trial& trial, std::string_view work = "training");

/// Rejects a trial for which the host has no memory left.
void require_available(const MemoryBudget& budget, const Trial& trial);

}  // namespace burnish::train
