#include "train/learner.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "graph/views.h"
#include "train/evaluation.h"

namespace burnish::train {
namespace {

// A name such as "blocks[0].w" also matches itself, though as a pattern it would not.
bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, name); });
}

void require_match(const importer::ModelFile& file, const std::string& pattern, bool must_train) {
  for (const importer::WeightInfo& weight : file.weights()) {
    if ((weight.trains || !must_train) && matches(pattern, weight.name)) return;
  }
  reject("{}: the pattern '{}' matches no weight{}; `burnish inspect` lists their names", file.name(), pattern,
         must_train ? " that can train" : "");
}

}  // namespace

std::vector<size_t> choose_weights(const importer::ModelFile& file, const std::vector<std::string>& train_only,
                                   const std::vector<std::string>& freeze) {
  for (const std::string& pattern : train_only) require_match(file, pattern, true);
  for (const std::string& pattern : freeze) require_match(file, pattern, false);
  std::vector<size_t> chosen;
  for (size_t i = 0; i < file.weights().size(); ++i) {
    const importer::WeightInfo& weight = file.weights()[i];
    const bool wanted = train_only.empty() || matches_any(train_only, weight.name);
    if (weight.trains && wanted && !matches_any(freeze, weight.name)) chosen.push_back(i);
  }
  if (chosen.empty()) {
    reject("{}: {}; `burnish inspect` says which weights can train, and why", file.name(),
           freeze.empty() ? "it has no weight to train" : "every weight is frozen, which leaves nothing to train");
  }
  return chosen;
}

Optimizer optimizer_from(const TrainOptions& options) {
  const auto require_amount = [](double value, std::string_view what) {
    if (!std::isfinite(value) || value < 0) reject("the {} must be zero or more, not {}", what, value);
  };
  require_amount(options.learning_rate.value_or(0), "learning rate");
  require_amount(options.momentum, "momentum");
  require_amount(options.weight_decay, "weight decay");
  require_amount(options.clip, "clipping norm");
  Optimizer optimizer{.momentum = options.momentum, .weight_decay = options.weight_decay, .clip = options.clip};
  if (options.optimizer == "sgd") {
    optimizer.kind = Optimizer::Kind::Sgd;
  } else if (options.optimizer == "adam") {
    optimizer.kind = Optimizer::Kind::Adam;
  } else if (options.optimizer != "adamw") {
    reject("there is no optimizer named '{}'; choose sgd, adam or adamw", options.optimizer);
  }
  if (options.momentum != 0 && optimizer.kind != Optimizer::Kind::Sgd) {
    reject("momentum is a setting of sgd, not of {}; choose sgd or leave it out", options.optimizer);
  }
  return optimizer;
}

Learner::Learner(Network network, std::vector<size_t> chosen, const Loss& loss, const Optimizer& optimizer)
    : frozen_(std::move(network)), chosen_(std::move(chosen)) {
  Arrays weights;
  std::vector<bool> decays;
  for (const size_t position : chosen_) {
    weights.push_back(std::exchange(frozen_.weights[position], {}));
    decays.push_back(!frozen_.file->weights()[position].is_bias_or_norm);
  }
  Objective objective{
      [frozen = frozen_, positions = chosen_](const ir::Values& values, const ir::Values& inputs, ir::Reader& reader) {
        const auto keys = inputs.begin() + std::ssize(frozen.file->inputs());  // see Examples::gather_for_step
        const ir::Value key = keys == inputs.end() ? ir::Value() : ir::reshape(ir::slice(*keys, 0, 0, 1), {});
        return ir::Values{frozen.trace({inputs.begin(), keys}, reader, positions, values, key)[0]};
      },
      [loss](const ir::Values& outputs, const ir::Values& targets) { return loss.total(outputs[0], targets[0]); }};
  step_ = std::make_unique<Step>(std::move(objective), std::move(weights), decays, optimizer, frozen_.target);
}

Score Learner::evaluate(Examples& examples) const { return train::evaluate(*step_, frozen_.target, examples); }

Network Learner::network() const {
  Network network = frozen_;
  const Arrays trained = step_->weights();
  for (size_t i = 0; i < chosen_.size(); ++i) network.weights[chosen_[i]] = trained[i];
  return network;
}

}  // namespace burnish::train
