#pragma once

#include "distributed/group.h"
#include "tasks/pipeline.h"

namespace burnish::tasks {

/// From a batch's inputs to the tensors that the loss needs. It stands in for a pipeline's own where batches hold a
/// frozen backbone's features.
using Forward = std::function<NamedValues(model::Trace& model, const ir::Values& inputs, Purpose purpose)>;

/// Runs a task on batches, for the sessions that share one model's programs. It keeps what it has compiled.
class Evaluator {
 public:
  /// `purpose` is to score or to predict. `like` gives the batches' layout.
  Evaluator(const model::Session& session, Pipeline pipeline, const feed::Loader& like, Purpose purpose,
            Forward forward = nullptr);

  const Pipeline& pipeline() const { return pipeline_; }

  /// The replicas share the samples out, and each gets the score of all. Rejects data that gives no number.
  /// A gallery gets the samples that the task offers it, or else those with the highest loss.
  Score score(const model::Session& session, const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
              distributed::Group& replicas = distributed::alone(), Gallery* gallery = nullptr) const;

  /// The working memory of the largest batch that `score` would run. `operands` are the session's.
  size_t arena_bytes(const Arrays& operands, const feed::Loader& loader, feed::Samples samples,
                     int64_t batch_size) const;

  /// Stores a sample's pictures, and gives their name.
  using KeepPictures = std::function<std::string(int64_t sample, const std::vector<Drawing>& drawings)>;

  /// Lets the task calibrate itself on these samples, and gives their score then.
  Score calibrate(const model::Session& session, const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
                  Recipe& recipe, const Notes& notes) const;

  /// Gives an answer for each sample, in order.
  void predict(const model::Session& session, const feed::Loader& loader, int64_t batch_size,
               const std::function<void(const Answer&)>& take, const KeepPictures& keep = nullptr) const;

 private:
  struct Layout;
  using Visit = std::function<void(const Outcome& outcome, std::span<const Array> loss_totals)>;

  void for_each_window(const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
                       const std::function<void(const std::vector<std::vector<int64_t>>& batches)>& take) const;
  void run(const model::Session& session, const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
           const Visit& visit) const;
  void show_highest_losses(const model::Session& session, const feed::Loader& loader, feed::Samples samples,
                           Gallery& gallery) const;
  void add_answers(const model::Session& session, const feed::Loader& loader, std::vector<Exhibit>& exhibits) const;

  Pipeline pipeline_;
  std::shared_ptr<Layout> layout_;
  model::Session::Program program_;
};

/// Rejects a sample that holds NaN, unless the model has a way to take missing values.
void require_no_nan(const importer::ModelFile& file, const feed::Loader& loader, feed::Samples samples);

}  // namespace burnish::tasks
