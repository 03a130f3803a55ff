#pragma once

#include "burnish/model.h"

namespace burnish {

/// Training that lasts as long as its user wants, and needs no data set. It comes from `Model::trainer`.
///
/// It owns the weights that train, the optimizer's state and the compiled step; the model that it came from stays as it
/// was. Threads may share one: its calls take turns.
class BURNISH_API Trainer {
 public:
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// One update from all of the batch, which holds the target too. Gives the loss from before the update.
  /// The first batch settles the task. A batch that is refused, or whose loss is not finite, changes nothing.
  double step(const Dataset& batch);
  double step(const TensorMap& batch) { return step(Dataset(batch)); }

  /// A model with the weights as they are now, which later steps leave alone. It copies only the weights that train,
  /// and shares the others and its compiled plans with every other snapshot.
  Model snapshot() const;

  /// The weights that train, the optimizer's state and the recipe, as a safetensors file. It is written atomically.
  void save_state(const std::string& path) const;

  /// Goes on from such a file or from a run's checkpoint, with any data. The model and the options that decide what
  /// trains must be the same.
  void load_state(const std::string& path);

  /// How many steps have been taken, those before `load_state` included.
  int64_t steps() const;

 private:
  friend struct detail::Access;
  struct State;
  explicit Trainer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace burnish
