#pragma once

#include "tasks/job.h"
#include "tasks/losses/criteria.h"
#include "tasks/losses/meaning.h"
#include "tasks/supervised/labels.h"

// What the tasks share that compare one output with one target: classify, multi-label and regress.
namespace burnish::tasks {

/// Gives the model the new last layer that the options ask for, once. Its classes have no names yet.
void add_new_head(Job& job);

/// One sample's lengths, without those of one: they change no order, so [N] may stand for [N,1].
Shape sample_lengths(const Shape& shape, int64_t without_axis = 0);

/// The targets as one array: a column, or several side by side.
data::Dense numbers_of(const feed::Columns& targets);

/// The shape of the job's targets, as `numbers_of` would give it. Words count as one number for each row.
Shape target_shape(const Job& job);

/// True if the target has a number for each of the output's.
bool pairs_with_each(Job& job);

bool all_values(const data::Dense& numbers, bool (*test)(double));
inline bool is_flag(double value) { return value == 0 || value == 1; }
inline bool is_share(double value) { return value >= 0 && value <= 1; }
bool rows_are_distributions(const data::Dense& numbers);

/// The axis of the output that classes lie along when no label says: the second, as in PyTorch, or a dense layer's
/// last.
int64_t usual_class_axis(const ir::Value& output);

/// The names that the model has for `count` classes: its own record, or else `id2label` in config.json. May be empty.
std::vector<std::string> known_class_names(const Job& job, int64_t count);

/// The names that the target's file has for `count` classes, as a Parquet file may. May be empty.
std::vector<std::string> names_in_schema(const Job& job, int64_t count);

class SupervisedTask : public Task {
 public:
  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override;
  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override;
  bool couples_samples() const override { return couples_samples_; }
  bool answers_need_their_text() const override { return true; }

 protected:
  /// The loss is the options', or else the recorded one, or else `usual_loss`.
  SupervisedTask(Job& job, std::string_view usual_loss);

  /// The target as the loss takes it: int64 labels, or numbers in the output's shape. Rejects what it cannot take.
  virtual data::Dense read_target(const feed::Columns& columns) const = 0;

  /// The output and the target, with any classes on their last axis.
  std::pair<ir::Value, ir::Value> arranged(const NamedValues& outputs, const NamedValues& targets) const;

  /// Rejects numbers that the criterion does not take, and a shape that is not the output's.
  data::Dense checked_numbers(const feed::Columns& columns) const;

  void require_no_class_options(const Job& job) const;
  void note_meaning(const Job& job) const;

  const Criterion* criterion_ = nullptr;  // null for a loss of the user's own
  std::string loss_name_;
  Meaning meaning_;
  Type output_type_;
  std::string output_shape_;  // for messages
  int64_t class_axis_ = -1;
  ir::ClassOptions training_options_;

 private:
  ir::Value own_losses(const ir::Value& output, const ir::Value& target) const;

  OwnLoss own_loss_;
  bool couples_samples_ = false;
};

/// Counts for each class, in a tally's sums: how often it is true, predicted, and both.
class ClassCounts {
 public:
  static constexpr int64_t kSumsPerClass = 3;

  static void add(std::vector<double>& sums, int64_t position, bool is_true, bool is_predicted);

  /// Adds the classes' figures and macro_f1 to the score, over the classes that are ever true or predicted.
  static void score(std::span<const double> sums, const Classes& classes, Score& score);

  static double f1(double both, double truly, double predicted) {
    return both > 0 ? 2 * both / (truly + predicted) : 0;
  }
};

}  // namespace burnish::tasks
