#pragma once

#include <mutex>

#include "burnish/model.h"
#include "core/locks.h"
#include "run/run.h"

namespace burnish {

/// A nested class would be exported with its owner unless hidden.
class [[gnu::visibility("hidden")]] Model::State {
 public:
  explicit State(model::Session session) : handle(std::move(session)) {}

  /// It is made when it is first asked for, as a trainer's snapshots seldom are.
  const ModelInfo& info() const;

  /// Edits a copy of the network, and keeps that unless `edit` throws.
  void change(const std::function<void(model::Network&)>& edit);

  TrainResult train(run::TrainingData data, const TrainOptions& options);

  run::ModelHandle handle;

 private:
  mutable TurnLock mutex_;
  mutable ModelInfo info_;
  mutable int64_t generation_ = -1;
  mutable std::shared_ptr<const importer::ModelFile> file_;
  mutable importer::Metadata metadata_;
};

namespace api {

/// Null if the options have no loss function.
tasks::OwnLoss own_loss_in(const TrainOptions& options);

}  // namespace api
}  // namespace burnish
