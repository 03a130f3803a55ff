#include "api/model_state.h"

#include <utility>

#include "api/access.h"
#include "api/strategy_state.h"
#include "api/transform_scope.h"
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
    info.weights.push_back(
        {weight.name, weight.type.dtype, weight.type.shape, weight.trains, weight.reason, weight.alias});
  }
  for (const importer::OperatorCount& op : file.operators())
    info.operators.push_back({op.name, op.count, op.supported});
  info.classes = file.classes();
  return info;
}

train::OwnLoss own_loss_in(const TrainOptions& options) {
  if (!options.loss_function) return nullptr;
  return [function = options.loss_function](const ir::Value& prediction, const ir::Value& target, ir::Reader& reader) {
    const api::TransformScope scope(&reader);
    return api::value_of(function(api::tensor_of(prediction), api::tensor_of(target)));
  };
}

// For a replica on another thread than the caller's.
TrainOptions without_callbacks(TrainOptions options) {
  options.on_note = nullptr;
  options.on_start = nullptr;
  options.on_step = nullptr;
  options.on_validation = nullptr;
  return options;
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

std::vector<KernelTime> api::kernel_times(const runtime::Profile& profile, int64_t steps) {
  const auto count = static_cast<double>(std::max<int64_t>(steps, 1));
  std::vector<KernelTime> times;
  for (const runtime::KernelTime& kernel : profile.kernels()) {
    times.push_back({kernel.kernel, kernel.implementation, kernel.node, kernel.shapes,
                     static_cast<double>(kernel.calls) / count, kernel.seconds / count});
  }
  return times;
}

Model::State::State(train::Network network) { replace(std::move(network)); }

std::shared_ptr<api::Compiled> Model::State::current() const {
  const std::scoped_lock lock(mutex_);
  if (compiled_) return compiled_;
  if (!network_in_training_ || training_thread_ != std::this_thread::get_id()) reject_in_training();
  return std::make_shared<api::Compiled>(network_in_training_());
}

train::Network Model::State::take() {
  const std::scoped_lock lock(mutex_);
  if (!compiled_) reject_in_training();
  return std::exchange(compiled_, nullptr)->network;
}

void Model::State::replace(train::Network network) {
  const std::scoped_lock lock(mutex_);
  network_in_training_ = nullptr;
  network.target.profile = nullptr;
  if (network.file != described_) info_ = describe(*network.file);
  described_ = network.file;
  compiled_ = std::make_shared<api::Compiled>(std::move(network));
}

TrainResult Model::State::train(const data::Table& data, const data::Table* validation, const TrainOptions& options) {
  const auto& strategy = detail::StrategyState::of(options.strategy);
  TrainResult result;
  strategy.run([&](distributed::Group& replicas) {
    train::Network network = current()->network;
    barrier(replicas);  // all have it before the first takes it
    const runtime::Target own_target = std::exchange(network.target, strategy.target_for(replicas, network.target));
    const bool leads = strategy.position_of(replicas) == 0;
    train::Task task(std::move(network), data, validation, leads ? options : without_callbacks(options),
                     own_loss_in(options));
    if (leads) {
      result = lead(task, replicas, own_target);
    } else {
      train::Loop loop(task, replicas);
      train::Learner learner = task.take_learner();
      loop.run(learner);
    }
  });
  return result;
}

TrainResult Model::State::lead(train::Task& task, distributed::Group& replicas, const runtime::Target& own_target) {
  const TrainOptions& options = task.options();
  train::Loop loop(task, replicas);
  const auto profile = options.profile ? std::make_shared<runtime::Profile>() : nullptr;
  task.network().target.profile = profile;
  train::Learner learner = task.take_learner();
  take();
  {
    const std::scoped_lock lock(mutex_);
    network_in_training_ = [&] { return task.finished(learner.network()); };
    training_thread_ = std::this_thread::get_id();
  }
  const auto give_back = [&] {
    learner.step().finish();  // makes room for the copy of the weights
    train::Network trained = loop.outcome(learner);
    adapter_ = task.adapter(trained);
    train::Network finished = task.finished(trained);
    finished.target = own_target;
    replace(std::move(finished));
    return trained;
  };
  TrainResult result;
  try {
    if (profile) profile->clear();
    result = loop.run(learner);
  } catch (...) {
    give_back();
    throw;
  }
  loop.require_finite(give_back(), result.steps);
  if (profile) result.kernels = api::kernel_times(*profile, result.steps);
  if (const auto score = result.stopped ? std::nullopt : task.score_as_saved(current()->network)) result.after = score;
  return result;
}

}  // namespace burnish
