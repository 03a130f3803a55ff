#include "api/model_state.h"

#include <utility>

#include "core/errors.h"
#include "train/loop.h"

namespace burnish {
namespace {

std::vector<ModelInfo::Port> describe(const std::vector<importer::Port>& ports) {
  std::vector<ModelInfo::Port> described;
  described.reserve(ports.size());
  for (const importer::Port& port : ports) {
    described.push_back({port.name, port.dtype, port.shape, train::declared_type(port)});
  }
  return described;
}

ModelInfo describe(const importer::ModelFile& file) {
  ModelInfo info{file.opset(), describe(file.inputs()), describe(file.outputs())};
  for (const importer::WeightInfo& weight : file.weights()) {
    info.weights.push_back({weight.name, weight.type.dtype, weight.type.shape, weight.trains, weight.reason});
  }
  for (const importer::OperatorCount& op : file.operators())
    info.operators.push_back({op.name, op.count, op.supported});
  return info;
}

[[noreturn]] void reject_in_training() {
  reject("the model is being trained, or lost its weights when training ran out of memory; wait, or load it again");
}

}  // namespace

runtime::Function api::Compiled::derivative(const std::vector<std::string>& key,
                                            const std::function<runtime::Function()>& make) {
  constexpr size_t kKept = 4;
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, function] : derivatives_) {
    if (known == key) return function;
  }
  if (derivatives_.size() == kKept) derivatives_.erase(derivatives_.begin());
  return derivatives_.emplace_back(key, make()).second;
}

Model::State::State(train::Network network)
    : info_(describe(*network.file)), compiled_(std::make_shared<api::Compiled>(std::move(network))) {}

std::shared_ptr<api::Compiled> Model::State::current() const {
  const std::scoped_lock lock(mutex_);
  if (compiled_) return compiled_;
  if (learner_ == nullptr || training_thread_ != std::this_thread::get_id()) reject_in_training();
  return std::make_shared<api::Compiled>(learner_->network());
}

train::Network Model::State::take() {
  const std::scoped_lock lock(mutex_);
  if (!compiled_) reject_in_training();
  return std::exchange(compiled_, nullptr)->network;
}

TrainResult Model::State::train(const data::Table& data, const data::Table* validation, const TrainOptions& options) {
  train::Loop loop(current()->network, data, validation, options);
  train::Learner learner = loop.learner_for(take());
  {
    const std::scoped_lock lock(mutex_);
    learner_ = &learner;
    training_thread_ = std::this_thread::get_id();
  }
  const auto give_back = [&] {
    const std::scoped_lock lock(mutex_);
    learner_ = nullptr;
    learner.step().finish();  // makes room for the copy of the weights
    compiled_ = std::make_shared<api::Compiled>(loop.outcome(learner));
  };
  TrainResult result;
  try {
    result = loop.run(learner);
  } catch (...) {
    give_back();
    throw;
  }
  give_back();
  loop.require_finite(current()->network, result.steps);
  return result;
}

}  // namespace burnish
