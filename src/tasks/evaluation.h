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
  Score score(const model::Session& session, const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
              distributed::Group& replicas = distributed::alone()) const;

  /// Gives an answer for each sample, in order.
  void predict(const model::Session& session, const feed::Loader& loader, int64_t batch_size,
               const std::function<void(const Answer&)>& take) const;

 private:
  struct Layout;
  using Visit = std::function<void(const Outcome& outcome, std::span<const Array> loss_totals)>;

  void run(const model::Session& session, const feed::Loader& loader, feed::Samples samples, int64_t batch_size,
           const Visit& visit) const;

  Pipeline pipeline_;
  std::shared_ptr<Layout> layout_;
  model::Session::Program program_;
};

/// Rejects a sample that holds NaN, unless the model has a way to take missing values.
void require_no_nan(const importer::ModelFile& file, const feed::Loader& loader, feed::Samples samples);

}  // namespace burnish::tasks
