#include "train/task.h"

#include <algorithm>
#include <utility>

#include "core/available_memory.h"
#include "core/errors.h"
#include "train/batch_widening.h"
#include "train/default_rates.h"
#include "train/evaluation.h"
#include "train/settings.h"
#include "train/validation_data.h"
#include "train/weight_choice.h"

namespace burnish::train {
namespace {

using importer::WeightInfo;

bool has_branches(const importer::ModelFile& file) {
  return std::ranges::any_of(file.operators(), [](const auto& op) { return op.name == "If" || op.name == "Loop"; });
}

void tie_or_point_out(Network& network, const TrainOptions& options) {
  const std::vector<Tie> ties = find_ties(network);
  if (options.tie && ties.empty()) {
    reject("{}: no weight is a copy of an embedding table, so there is nothing to tie; leave that option out",
           network.file->name());
  }
  for (const Tie& tie : ties) {
    note(options.on_note, fmt::format("{} is a copy of the embedding {}; {}", listed_names(network, {tie.twin}),
                                      listed_names(network, {tie.source}),
                                      options.tie ? "they train as one" : "they train apart, unless --tie is given"));
  }
  if (options.tie) network.ties = ties;
}

TrainPlan plan_for(const Network& network, const std::vector<size_t>& chosen, Examples& examples,
                   const TrainOptions& options) {
  TrainPlan plan{
      .loss = examples.loss().name(), .threads = network.target.threads, .samples = std::ssize(examples.rows())};
  for (size_t i = 0; i < network.weights.size(); ++i) {
    const WeightInfo& weight = network.file->weights()[i];
    const bool changes = std::ranges::binary_search(chosen, i);
    if (changes && !weight.is_running_statistic) plan.weights.push_back(weight.shown_name());
    (changes && !weight.is_running_statistic ? plan.trained_numbers : plan.frozen_numbers) += network.weights[i].size();
    if (!changes || options.early_stopping > 0) plan.memory_bytes += network.weights[i].bytes();
  }
  plan.samples_per_step = std::min(plan.samples, options.batch_size * options.accumulate);
  const int64_t steps_per_epoch = ceil_div(plan.samples, plan.samples_per_step);
  plan.steps = options.steps.value_or(options.epochs.value_or(1) * steps_per_epoch);
  plan.epochs = ceil_div(plan.steps, steps_per_epoch);
  plan.classes = network.file->classes();
  return plan;
}

}  // namespace

Task::Task(Network network, const data::Table& data, const data::Table* validation, const TrainOptions& options,
           const OwnLoss& own_loss)
    : options_(checked(options, validation != nullptr)),
      optimizer_(optimizer_from(options)),
      network_(adapted(std::move(network), data)),
      chosen_(choose_weights()),
      examples_(network_, data, options.target, loss_choice(options, own_loss), options.batch_size, options.on_note),
      validation_(validation_for(network_, examples_, data, validation, options)) {
  drop_cut_off_weights();
  plan_ = plan_for(network_, chosen_, examples_, options);
  // Found out at the end, a shortage would lose the run.
  const size_t folded_bytes = adaptation_.folded_bytes(network_);
  require_memory(static_cast<double>(folded_bytes), "folding LoRA into the weights",
                 "give it fewer layers with --train-only");
  plan_.memory_bytes += folded_bytes;
  const Rates rates = options.learning_rate
                          ? Rates{*options.learning_rate, *options.learning_rate}
                          : default_rates(network_, chosen_, adaptation_, optimizer_, options.on_note);
  plan_.learning_rate = rates.usual;
  head_rate_ = rates.of_new_head;
  examples_.require_short_pieces(network_, plan_.samples_per_step);
  if (validation_) validation_->require_short_pieces(network_, std::ssize(validation_->rows()));
}

Network Task::adapted(Network network, const data::Table& data) {
  const Notes& notes = options_.on_note;
  network.file->require_supported();
  const bool takes_steps = options_.steps != 0 && options_.epochs != 0;
  if (takes_steps && (options_.lora == 0 || options_.batch_norm == "update"))
    Adaptation::split_constants(network, notes);
  const data::Column* target = find_target(*network.file, data, options_.target);
  const std::vector<std::string> words = target != nullptr ? target->words : std::vector<std::string>();
  if (options_.classes != 0) {
    adaptation_.set_classes(network, options_.classes, options_.seed, notes, words);
  } else if (!words.empty() && network.file->classes().empty()) {
    Adaptation::name_classes(network, words);
  }
  if (options_.lora != 0) {
    const WeightPatterns patterns(*network.file, options_, false);
    adaptation_.add_pairs(network, options_.lora, options_.seed, std::bind_front(&WeightPatterns::allow, &patterns),
                          notes);
  } else {
    tie_or_point_out(network, options_);
  }
  network.loss_at = options_.loss_at;
  if (const int64_t fixed = network.fixed_batch(); fixed > 0 && can_be_widened(network, data, target)) {
    network.is_widened = true;
    note(notes,
         fmt::format("the model's batch is fixed at {}, but it computes the same on wider ones, so it trains on those",
                     fixed));
  }
  return network;
}

std::vector<size_t> Task::choose_weights() {
  const importer::ModelFile& file = *network_.file;
  const WeightPatterns patterns(file, options_, options_.lora == 0);
  std::vector<size_t> chosen;
  size_t statistics = 0;
  for (size_t i = 0; i < file.weights().size(); ++i) {
    const WeightInfo& weight = file.weights()[i];
    const bool is_twin = std::ranges::find(network_.ties, i, &Tie::twin) != network_.ties.end();
    const bool learns =
        adaptation_.is_new(weight.name) || (options_.lora == 0 && weight.trains && !is_twin && patterns.allow(weight));
    const bool follows_data =
        options_.batch_norm == "update" && weight.is_running_statistic && !patterns.freeze(weight);
    if (learns || follows_data) chosen.push_back(i);
    statistics += follows_data ? 1 : 0;
  }
  if (chosen.size() == statistics) {
    reject("{}: {}; `burnish inspect` says which weights can train, and why", file.name(),
           options_.freeze.empty() ? "it has no weight to train"
                                   : "every weight is frozen, which leaves nothing to train");
  }
  if (options_.batch_norm == "update") {
    note(options_.on_note,
         statistics > 0 ? "batch norms use each batch's statistics, and update their running ones"
                        : "there are no batch-norm statistics to update: the exporter may have folded them away");
  } else if (std::ranges::any_of(file.weights(), &WeightInfo::is_running_statistic)) {
    note(options_.on_note, "batch-norm statistics stay frozen, unless --batch-norm update is given");
  }
  return chosen;
}

// Where the graph has branches, another batch may take one that does reach the weight.
void Task::drop_cut_off_weights() {
  const std::vector<size_t> cut_off = cut_off_weights(network_, chosen_, examples_.first_batch().inputs);
  if (cut_off.empty()) return;
  const std::string names = listed_names(network_, cut_off);
  if (cut_off.size() == chosen_.size()) {
    reject(
        "{}: the loss of '{}' depends on no weight that is to train ({}); choose other weights, or take the loss at "
        "another tensor",
        network_.file->name(), network_.prediction_name(), names);
  }
  const bool may_be_reached = has_branches(*network_.file);
  note(options_.on_note, fmt::format("no gradient of the loss of '{}' reaches {}{}", network_.prediction_name(), names,
                                     may_be_reached ? " in the first batch" : ", which will not change"));
  if (!may_be_reached)
    std::erase_if(chosen_, [&](size_t position) { return std::ranges::binary_search(cut_off, position); });
}

std::vector<WeightRule> Task::rules() const {
  const auto& head = adaptation_.head();
  std::vector<WeightRule> rules;
  for (const size_t position : chosen_) {
    const WeightInfo& weight = network_.file->weights()[position];
    const bool is_in_head = head && (weight.name == head->weight || weight.name == head->bias);
    rules.push_back(
        {.decays = !weight.is_bias_or_norm,
         .rate_factor = is_in_head && head_rate_ != plan_.learning_rate ? head_rate_ / plan_.learning_rate : 1,
         .is_statistic = weight.is_running_statistic});
  }
  return rules;
}

std::shared_ptr<const Backbone> Task::cache_features() {
  constexpr double kMostBytes = 4e9;
  const bool sees_rows_again = plan_.steps * plan_.samples_per_step >= plan_.samples * 3 / 2 && plan_.epochs > 1;
  const bool freezes_some =
      plan_.frozen_numbers > 0 && (options_.lora != 0 || !options_.freeze.empty() || !options_.train_only.empty());
  if (!sees_rows_again || !freezes_some || !examples_.can_use_features() || options_.batch_norm == "update")
    return nullptr;
  auto backbone = Backbone::find(network_, chosen_, examples_.first_batch().inputs);
  if (!backbone ||
      static_cast<double>(FeatureStore::bytes_per_row(*backbone)) * static_cast<double>(plan_.samples) > kMostBytes)
    return nullptr;
  note(options_.on_note, "the first layers are frozen and nothing is augmented, so their features are computed once");
  if (examples_.use_features(backbone.get()) && (!validation_ || validation_->use_features(backbone.get())))
    return backbone;
  note(options_.on_note,
       "there is no room for a temporary file of features, so they are computed at each step after all");
  examples_.use_features(nullptr);
  return nullptr;
}

Learner Task::take_learner() {
  is_widened_ = network_.is_widened;
  const std::shared_ptr<const Backbone> backbone = cache_features();
  std::vector<WeightRule> weight_rules = rules();
  return {std::exchange(network_, {}), chosen_, std::move(weight_rules), examples_.loss(), optimizer_, backbone};
}

std::optional<Score> Task::score_as_saved(const Network& finished) {
  const auto is_rounded = [&](size_t position) { return size_of(finished.weights[position].dtype()) < sizeof(float); };
  if (!validation_ || (adaptation_.pairs().empty() && std::ranges::none_of(chosen_, is_rounded))) return std::nullopt;
  Network network = finished;
  network.loss_at = options_.loss_at;
  network.is_widened = is_widened_;
  network.target.profile = nullptr;
  validation_->use_features(nullptr);
  return evaluate(network, *validation_);
}

std::optional<checkpoint::Safetensors> Task::adapter(const Network& trained) const {
  return adaptation_.pairs().empty() ? std::nullopt : std::optional(adapter_of(trained, chosen_, adaptation_));
}

}  // namespace burnish::train
