#include "run/model_handle.h"

#include "core/errors.h"
#include "model/adapt/adapter_file.h"

namespace burnish::run {
namespace {

[[noreturn]] void reject_in_training() {
  reject("the model is being trained, or lost its weights when training ran out of memory; wait, or load it again");
}

model::Session as_plain(const model::Session& session) {
  if (session.operands().empty()) return session;
  model::Network network = session.network();
  model::finish_training(network, session.operands());
  return model::Session(std::move(network));
}

}  // namespace

model::Session ModelHandle::session() const {
  const std::scoped_lock lock(mutex_);
  if (session_) return *session_;
  if (!snapshot_ || training_thread_ != std::this_thread::get_id()) reject_in_training();
  return snapshot_();
}

model::Session ModelHandle::plain() const {
  std::unique_lock lock(mutex_);
  if (plain_) return *plain_;
  const int64_t generation = generation_;
  lock.unlock();
  model::Session made = as_plain(session());
  lock.lock();
  if (session_ && generation == generation_) plain_ = made;
  return made;
}

model::Network ModelHandle::take() {
  model::Network network = plain().structure();
  const std::scoped_lock lock(mutex_);
  if (!session_) reject_in_training();
  session_.reset();
  plain_.reset();
  return network;
}

void ModelHandle::show(std::function<model::Session()> snapshot) {
  const std::scoped_lock lock(mutex_);
  snapshot_ = std::move(snapshot);
  training_thread_ = std::this_thread::get_id();
}

void ModelHandle::replace(model::Network network) {
  network.target.profile = nullptr;
  const std::scoped_lock lock(mutex_);
  snapshot_ = nullptr;
  session_.emplace(std::move(network));
  plain_.reset();
  ++generation_;
}

int64_t ModelHandle::generation() const {
  const std::scoped_lock lock(mutex_);
  return generation_;
}

}  // namespace burnish::run
