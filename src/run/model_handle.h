#pragma once

#include <mutex>
#include <thread>

#include "core/locks.h"
#include "model/session.h"

namespace burnish::run {

/// Holds a model for its users, and lends its weights to a run, so that training needs no second copy of them.
class ModelHandle {
 public:
  explicit ModelHandle(model::Session session) : session_(std::move(session)) {}

  /// While the weights are lent: a snapshot for the thread that trains, and a rejection for any other.
  model::Session session() const;

  /// The same model as a file would hold it: LoRA is folded in, and every weight is a constant.
  model::Session plain() const;

  /// Takes the model out, leaving nothing here that shares its weights. Rejects one that is out already.
  model::Network take();

  /// Until `replace`, this thread sees what `snapshot` gives.
  void show(std::function<model::Session()> snapshot);

  void replace(model::Network network);

  /// Changes whenever the model is replaced.
  int64_t generation() const;

 private:
  mutable TurnLock mutex_;
  std::optional<model::Session> session_;
  mutable std::optional<model::Session> plain_;
  std::function<model::Session()> snapshot_;
  std::thread::id training_thread_;
  int64_t generation_ = 0;
};

}  // namespace burnish::run
