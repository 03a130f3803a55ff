#include "train/learner.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/builder.h"
#include "train/evaluation.h"

namespace burnish::train {
namespace {

using ir::Values;

// Gives the prediction and then, if `updates_statistics`, the zero that Tracing::statistics describes.
Objective::Predict predictor(const Network& frozen, const std::vector<size_t>& chosen, bool updates_statistics) {
  return [=](const Values& values, const Values& inputs, ir::Reader& reader) {
    const auto keys = inputs.begin() + std::ssize(frozen.file->inputs());  // see Examples::gather_for_step
    Values pulls;
    const importer::Tracing tracing{
        .random_key = keys == inputs.end() ? ir::Value() : ir::reshape(ir::slice(*keys, 0, 0, 1), {}),
        .statistics = updates_statistics ? &pulls : nullptr};
    Values results{frozen.predict({inputs.begin(), keys}, reader, chosen, values, tracing)};
    if (!pulls.empty()) results.push_back(std::accumulate(pulls.begin(), pulls.end(), ir::Value(), ir::accumulate));
    return results;
  };
}

// The gradients are later divided by the count.
Values total_loss(const Loss& loss, const Values& predictions, const Values& targets) {
  Values totals = loss.total(predictions[0], targets[0]);
  if (predictions.size() > 1)
    totals[0] = totals[0] + ir::convert(predictions[1], totals[0].dtype()) * ir::stop_gradient(totals[1]);
  return totals;
}

}  // namespace

Learner::Learner(Network network, std::vector<size_t> chosen, std::vector<WeightRule> rules, const Loss& loss,
                 const Optimizer& optimizer, const std::shared_ptr<const Backbone>& backbone)
    : frozen_(std::move(network)), chosen_(std::move(chosen)) {
  Arrays weights;
  for (const size_t position : chosen_) weights.push_back(std::exchange(frozen_.weights[position], {}));
  const bool updates_statistics = std::ranges::any_of(rules, &WeightRule::is_statistic);
  Objective objective{.predict = predictor(frozen_, chosen_, updates_statistics),
                      .loss = std::bind_front(total_loss, loss),
                      .mixes_samples = updates_statistics || loss.mixes_samples()};
  if (updates_statistics) objective.infer = predictor(frozen_, chosen_, false);
  if (backbone) {
    objective.predict = [backbone](const Values& values, const Values& features, ir::Reader& reader) {
      return Values{backbone->head(values, features, reader)};
    };
  }
  step_ = std::make_unique<Step>(std::move(objective), std::move(weights), std::move(rules), optimizer, frozen_.target);
}

Score Learner::evaluate(Examples& examples, distributed::Group& replicas) const {
  runtime::Target unprofiled = frozen_.target;
  unprofiled.profile = nullptr;
  return train::evaluate(*step_, unprofiled, examples, replicas);
}

Network Learner::network_with(const Arrays& trained) const {
  Network network = frozen_;
  for (size_t i = 0; i < chosen_.size(); ++i) network.weights[chosen_[i]] = trained[i];
  for (const Tie& tie : network.ties) network.weights[tie.twin] = network.weights[tie.source].transposed(tie.order);
  return network;
}

}  // namespace burnish::train
