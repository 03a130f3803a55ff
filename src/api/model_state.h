#pragma once

#include <mutex>
#include <thread>

#include "burnish/model.h"
#include "train/task.h"

namespace burnish {
namespace api {

/// A network and what has been compiled for its weights. Training drops the whole of it.
class Compiled {
 public:
  explicit Compiled(train::Network source) : network(std::move(source)), inference(network.inference()) {}

  /// The function for a derivative that `key` describes. The last few are kept.
  runtime::Function derivative(const std::vector<std::string>& key, const std::function<runtime::Function()>& make);

  const train::Network network;
  const runtime::Function inference;

 private:
  std::mutex mutex_;
  std::vector<std::pair<std::vector<std::string>, runtime::Function>> derivatives_;
};

/// The means over `steps` steps.
std::vector<KernelTime> kernel_times(const runtime::Profile& profile, int64_t steps);

}  // namespace api

/// Holds a model's weights, and lends them to training. A nested class would be exported with its owner unless hidden.
class [[gnu::visibility("hidden")]] Model::State {
 public:
  explicit State(train::Network network);

  const ModelInfo& info() const { return info_; }

  /// During training: a copy for the thread that trains, and a rejection for any other.
  std::shared_ptr<api::Compiled> current() const;

  /// Takes the weights out, leaving nothing that shares them.
  train::Network take();

  /// Puts weights in, whether or not they are out. The file may be another.
  void replace(train::Network network);

  /// Of the last training, if that was with LoRA.
  const std::optional<checkpoint::Safetensors>& adapter() const { return adapter_; }

  TrainResult train(const data::Table& data, const data::Table* validation, const TrainOptions& options);

 private:
  /// As this process's first replica, which borrows the model's weights.
  TrainResult lead(train::Task& task, distributed::Group& replicas, const runtime::Target& own_target);

  ModelInfo info_;
  std::shared_ptr<const importer::ModelFile> described_;
  mutable std::mutex mutex_;
  std::shared_ptr<api::Compiled> compiled_;  // null while the weights are out
  std::optional<checkpoint::Safetensors> adapter_;
  std::function<train::Network()> network_in_training_;
  std::thread::id training_thread_;
};

}  // namespace burnish
