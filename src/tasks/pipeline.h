#pragma once

#include "tasks/job.h"

namespace burnish::tasks {

/// A model's task with its recipe: the way from data to a loss, a score and answers. It holds no weights, and copies
/// are cheap.
class Pipeline {
 public:
  struct Fitted;

  /// Settles the task and the recipe, adapts the network to them, and loads the table.
  /// The task is the one that the options name or imply; else the recorded one; else the first that recognises the job.
  static Fitted fit(model::Network& network, const data::Table& table, const TaskOptions& options, Purpose purpose);

  /// The same with a task that is not in the list.
  static Fitted fit(Job& job, const TaskKind& kind);

  const Task& task() const { return *task_; }
  const Recipe& recipe() const { return recipe_; }

  /// Other data, read by the same recipe. What was decided is not noted again, so there are only warnings.
  feed::Loader load(const model::Session& session, const data::Table& table, Purpose purpose,
                    const Notes& warnings = nullptr) const;

  /// The task's, for as many samples as a loader gives at once. Outside training, dropout is off.
  NamedValues forward(model::Trace& model, const ir::Values& inputs, Purpose purpose) const;

  /// True if the graph proves that a sample's outputs depend on no other. Absent if no batch had two to tell by.
  std::optional<bool> keeps_samples_apart() const { return keeps_samples_apart_; }

  /// True if the model draws random numbers in training.
  bool draws() const { return draws_; }

 private:
  Pipeline() = default;
  feed::Loader load(const model::Session& session, const data::Table& table, Purpose purpose,
                    const feed::Columns& targets, feed::InputRecipe& inputs, const Notes& notes) const;
  model::Body body(Purpose purpose) const;
  void examine(Job& job);

  std::shared_ptr<const Task> task_;
  Recipe recipe_;
  feed::Request request_;
  std::string target_option_;
  int64_t widen_from_ = 0;
  std::optional<bool> keeps_samples_apart_;
  bool draws_ = false;
};

struct Pipeline::Fitted {
  Pipeline pipeline;
  feed::Loader loader;
};

/// The values in the order of their names.
ir::Values values_in(const NamedValues& named);

/// A batch's targets by their names.
NamedValues named(const std::vector<std::string>& names, const ir::Values& values);

}  // namespace burnish::tasks
