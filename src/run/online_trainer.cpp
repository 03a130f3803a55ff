#include "run/online_trainer.h"

#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "burnish/detail/options.h"
#include "checkpoint/folder.h"
#include "core/errors.h"
#include "data/text.h"
#include "model/adapt/adapter_file.h"
#include "model/adapt/head.h"
#include "model/class_names.h"
#include "run/inference.h"
#include "run/warm_start.h"
#include "tasks/scaling.h"
#include "train/automatic.h"
#include "train/settings.h"
#include "train/state_file.h"

namespace burnish::run {
namespace {

using checkpoint::Safetensors;

constexpr const char* kSavedRateKey = "run.learning_rate";

void require_stepping_options(const TrainOptions& options) {
  namespace rows = detail::options;
  rows::Training given{options};
  rows::Training usual;
  const rows::Options stepping = rows::for_stepping(given.options);
  const rows::Options all = rows::for_training(given);
  const rows::Options defaults = rows::for_training(usual);
  for (size_t i = 0; i < all.size(); ++i) {
    // A step is as large as its batch, and has one order.
    const bool has_no_effect = all[i].name == "batch-size" || all[i].name == "no-shuffle";
    if (all[i].text() != defaults[i].text() && !has_no_effect &&
        std::ranges::count(stepping, all[i].name, &rows::Option::name) == 0)
      reject(
          "a trainer takes one batch at a time and writes no files, so it has no use for the option '{}'; leave it out",
          all[i].name);
  }
  if (options.validation_share != 0 || options.strategy.replicas() > 1)
    reject("a trainer has no validation and no replicas; leave those options out");
  if (options.count_classes || options.balance_classes)
    reject("a trainer cannot count classes in batches that are yet to come; give their number, or their weights");
  if (options.schedule != "constant" && !options.steps)
    reject("a {} schedule needs to know where it ends; give the number of steps", options.schedule);
}

void require_fit(const train::StateLayout& layout, const Safetensors& state, const std::string& path) {
  if (const std::vector<std::string> faults = layout.weight_faults(state); !faults.empty())
    reject("{}: it is the state of another model, or of other options; make the trainer as that one was made\n  {}",
           path, fmt::join(faults, "\n  "));
  if (!layout.state_in(state))
    reject("{}: it lacks some of this optimizer's state; give the trainer the optimizer that it was saved with", path);
}

Safetensors read_state(const std::string& path) {
  Safetensors state = checkpoint::read_safetensors(path);
  const std::optional<int64_t> version = train::count_in(state, checkpoint::kVersionKey);
  if (!version) reject("{}: this is not a trainer's state; to load plain weights, use the init-from option", path);
  if (*version > checkpoint::kVersion)
    reject("{}: it has format version {}, and this build reads up to {}; update burnish", path, *version,
           checkpoint::kVersion);
  for (auto& [name, array] : state.arrays) array = array.copy();
  return state;
}

}  // namespace

OnlineTrainer::OnlineTrainer(model::Network network, TrainOptions options, tasks::OwnLoss loss_function)
    : network_(std::move(network)), options_(std::move(options)), loss_function_(std::move(loss_function)) {
  // A trainer's state is read before its task is known, and it has no end, so a task chooses neither of these.
  if (options_.schedule.empty()) options_.schedule = "constant";
  options_.ema = options_.ema.value_or(0);
  train::require_sound(options_, false);
  require_stepping_options(options_);
  train::optimizer_from(options_);
  warm_start(*network_, options_);
  network_->own_weights();
}

// A state that was loaded says what the task is and what the classes are called, so the next batch need not.
model::Network OnlineTrainer::with_recorded_task(const Safetensors* state, TrainOptions& options) const {
  model::Network network = *network_;
  train::part_merged_constants(network, options);
  if (state != nullptr) tasks::adopt_scaling(network, state->arrays);
  if (options.classes != 0) {
    const model::Network old = network;
    model::replace_head(network,
                        {.outputs = std::exchange(options.classes, 0),
                         .seed = options.seed,
                         .features = [&] { return features_of(old); }},
                        options.on_note);
    if (const auto recipe = tasks::recorded_recipe(old))
      network.metadata[model::kRecipeKey] = to_json(tasks::Recipe{.inputs = recipe->inputs});
  }
  for (const char* key : {model::kRecipeKey, model::kClassNamesKey}) {
    if (state != nullptr && state->metadata.contains(key)) network.metadata[key] = state->metadata.at(key);
  }
  return network;
}

std::pair<model::Network, std::vector<size_t>> OnlineTrainer::before_first_step(const Safetensors* state) const {
  TrainOptions options = options_;
  options.on_note = nullptr;
  model::Network network = with_recorded_task(state, options);
  std::vector<size_t> trainable = train::choose_trainable(network, options);
  if (state == nullptr) return {network, trainable};
  // Those that no gradient reaches are not in a state.
  std::erase_if(trainable,
                [&](size_t position) { return !state->arrays.contains(network.parameters[position].info.name); });
  const train::StateLayout layout(network, trainable, train::optimizer_from(options));
  require_fit(layout, *state, loaded_path_);
  const Arrays weights = layout.arrays_in(*state, options.ema > 0 ? "average" : "");
  for (size_t i = 0; i < trainable.size(); ++i) network.parameters[trainable[i]].value = weights[i];
  return {network, trainable};
}

void OnlineTrainer::restore(const Safetensors& state, train::Trainer& trainer) const {
  const train::StateLayout layout(trainer.structure(), trainer.trainable(), trainer.optimizer());
  require_fit(layout, state, loaded_path_);
  trainer.restore(*layout.state_in(state), *train::count_in(state, "step"));
}

feed::Loader OnlineTrainer::start(const data::Table& batch) {
  TrainOptions options = options_;
  const bool has_state = loaded_ && loaded_->metadata.contains(model::kRecipeKey);
  data::Table first = batch;
  first.is_batch = true;
  train::Setup setup =
      train::set_up(has_state ? with_recorded_task(&*loaded_, options) : *network_, first, options, loss_function_);
  feed::Loader loader = setup.loader;
  auto trainer = std::make_unique<train::Trainer>(std::move(setup));
  if (loaded_) restore(*loaded_, *trainer);
  trainer_ = std::move(trainer);
  return loader;
}

double OnlineTrainer::step(const data::Table& batch) {
  const bool is_first = !trainer_;
  try {
    const feed::Loader loader =
        is_first ? start(batch) : trainer_->pipeline().load(trainer_->session(), batch, data::Purpose::Train);
    tasks::require_no_nan(trainer_->structure().file(), loader, all_axes(loader.size()));
    const int64_t number = trainer_->steps() + 1;
    if (options_.schedule != "constant" && number > *options_.steps)
      reject("the {} schedule ended at step {}; make a trainer with more steps", options_.schedule, *options_.steps);
    batches_.clear();
    batches_.add(loader, {options_.seed, number});
    const train::StepData data = batches_.data();
    if (!rate_) rate_ = trainer_->tried_rate(data.batches, options_.on_note);
    const train::Schedule schedule(
        options_.schedule,
        train::rate_times(options_.learning_rate.value_or(*rate_), options_.learning_rate_factor.value_or(1)),
        options_.warmup.value_or(0), options_.steps.value_or(INT64_MAX));
    const double loss = trainer_->step(data.batches, schedule.rate(number)).mean;
    if (!std::isfinite(loss)) {
      const std::string culprit = data.find_non_finite();
      fail("the loss of step {} is {}, so the step was not taken; {}", number, loss,
           culprit.empty() ? "try a lower learning rate, or clip the gradients" : culprit + ": correct the data");
    }
    network_.reset();
    loaded_.reset();
    return loss;
  } catch (...) {
    if (is_first) trainer_.reset();
    throw;
  }
}

model::Session OnlineTrainer::snapshot() const {
  if (trainer_) return trainer_->snapshot();
  if (!loaded_ && options_.classes == 0 && options_.lora == 0) return model::Session(*network_);
  auto [network, trainable] = before_first_step(loaded_ ? &*loaded_ : nullptr);
  model::finish_training(network, trainable);
  return model::Session(std::move(network));
}

void OnlineTrainer::save_state(const std::string& path) const {
  if (!trainer_ && !loaded_)
    reject("{}: the trainer has taken no step, so it has no state to save; save the model instead", path);
  Safetensors state = trainer_ ? train::StateLayout::contents_of(*trainer_) : *loaded_;
  if (rate_) state.metadata[kSavedRateKey] = fmt::to_string(*rate_);
  state.metadata[checkpoint::kVersionKey] = std::to_string(checkpoint::kVersion);
  state.metadata[checkpoint::kChecksumKey] = "";
  checkpoint::write_safetensors(path, state);
}

void OnlineTrainer::load_state(const std::string& path) {
  Safetensors state = read_state(path);
  loaded_path_ = path;
  if (trainer_) {
    const auto names_in = [](const auto& metadata) {
      return metadata.contains(model::kClassNamesKey) ? metadata.at(model::kClassNamesKey) : "";
    };
    if (state.metadata.contains(model::kRecipeKey) &&
        names_in(state.metadata) != names_in(trainer_->structure().metadata))
      reject("{}: its classes are not this trainer's; load it into a new trainer", path);
    restore(state, *trainer_);
  } else {
    before_first_step(&state);
  }
  if (const auto saved = state.metadata.find(kSavedRateKey); saved != state.metadata.end() && !options_.learning_rate)
    rate_ = data::parse_number(saved->second);
  if (!trainer_) loaded_ = std::move(state);
}

int64_t OnlineTrainer::steps() const {
  return trainer_ ? trainer_->steps() : loaded_ ? *train::count_in(*loaded_, "step") : 0;
}

}  // namespace burnish::run
