#pragma once

#include <mutex>
#include <thread>

#include "burnish/model.h"
#include "train/learner.h"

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

  TrainResult train(const data::Table& data, const data::Table* validation, const TrainOptions& options);

 private:
  ModelInfo info_;
  mutable std::mutex mutex_;
  std::shared_ptr<api::Compiled> compiled_;  // null while the weights are out
  const train::Learner* learner_ = nullptr;
  std::thread::id training_thread_;
};

}  // namespace burnish
