#include "burnish/trainer.h"

#include "api/access.h"
#include "api/model_state.h"
#include "run/online_trainer.h"

namespace burnish {

struct [[gnu::visibility("hidden")]] Trainer::State {
  State(model::Network network, const TrainOptions& options)
      : trainer(std::move(network), options, api::own_loss_in(options)) {}

  std::mutex mutex;
  run::OnlineTrainer trainer;
};

Trainer detail::Access::trainer(const Model& model, const TrainOptions& options) {
  return Trainer(std::make_unique<Trainer::State>(state(model).handle.plain().structure(), options));
}

Trainer::Trainer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

double Trainer::step(const Dataset& batch) {
  const std::scoped_lock lock(state_->mutex);
  return state_->trainer.step(api::table_of(batch).part_for(data::Purpose::Train));
}

Model Trainer::snapshot() const {
  const std::scoped_lock lock(state_->mutex);
  return detail::Access::model(std::make_unique<detail::Access::ModelState>(state_->trainer.snapshot()));
}

void Trainer::save_state(const std::string& path) const {
  const std::scoped_lock lock(state_->mutex);
  state_->trainer.save_state(path);
}

void Trainer::load_state(const std::string& path) {
  const std::scoped_lock lock(state_->mutex);
  state_->trainer.load_state(path);
}

int64_t Trainer::steps() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->trainer.steps();
}

}  // namespace burnish
