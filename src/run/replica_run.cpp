#include "run/replica_run.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backend/weights_held_once.h"
#include "burnish/detail/options.h"
#include "checkpoint/checksum.h"
#include "core/available_memory.h"
#include "core/errors.h"
#include "core/memory_use.h"
#include "data/bytes.h"
#include "data/text.h"
#include "model/adapt/adapter_file.h"
#include "model/adapt/lora.h"
#include "model/class_names.h"
#include "runtime/transfer.h"
#include "train/automatic.h"
#include "train/default_rates.h"
#include "train/frozen_features.h"
#include "train/head_fit.h"
#include "train/hold_out.h"
#include "train/settings.h"

namespace burnish::run {
namespace {

using data::Purpose;
using Rule = train::Fingerprint::Rule;

constexpr const char* kScheduleKey = "run.schedule";
constexpr const char* kRateKey = "run.learning_rate";
constexpr const char* kRateFactorKey = "run.learning_rate_factor";

std::optional<train::Checkpoints> open_checkpoints(const TrainOptions& options, distributed::Group& replicas) {
  if (options.checkpoint_dir.empty()) return std::nullopt;
  return std::make_optional<train::Checkpoints>(options, replicas);
}

std::string schedule_text(const TrainOptions& options, int64_t steps) {
  std::string text =
      options.schedule == "constant" ? "constant" : fmt::format("{} to step {}", options.schedule, steps);
  return options.warmup > 0 ? fmt::format("{} after {} steps of warm-up", text, *options.warmup) : text;
}

// A table that several graphs look up is always one parameter, and does not count.
bool has_tied_weights(const model::Network& network) {
  return std::ranges::any_of(network.graphs, [](const model::Graph& graph) {
    std::set<size_t> parameters;
    for (const model::Binding& binding : graph.weights) parameters.insert(binding.parameter);
    return parameters.size() < graph.weights.size();
  });
}

// Each row of the table of options says whether it counts.
void add_options(train::Fingerprint& fingerprint, const TrainOptions& options, DatasetOptions reading) {
  namespace rows = detail::options;
  rows::Training training{options};
  for (const rows::Option& row :
       rows::joined({rows::for_training(training), rows::for_reading(reading), rows::for_augmenting(reading)})) {
    if (row.on_resume != rows::OnResume::Ignored)
      fingerprint.entries["option." + row.name] = {
          "--" + row.name, row.text(), row.on_resume == rows::OnResume::Same ? Rule::Same : Rule::MayChange};
  }
}

}  // namespace

// A resumed run goes on as it began, whatever the defaults have become since.
ReplicaRun::ReplicaRun(model::Network network, const TrainingData& data, const TrainOptions& options,
                       const tasks::OwnLoss& loss_function, const train::TimeBudget& time, distributed::Group& replicas)
    : options_(options),
      time_(time),
      replicas_(replicas),
      earlier_peak_(peak_resident_memory()),
      checkpoints_(open_checkpoints(options, replicas)),
      setup_(train::set_up(std::move(network), *data.table, options, loss_function,
                           checkpoints_ ? checkpoints_->earlier_choices() : train::EarlierChoices())),
      pipeline_(setup_->pipeline),
      loader_(setup_->loader),
      is_stratified_(!checkpoints_ || checkpoints_->saved("run.hold_out") != "unstratified"),
      tries_rate_(setup_->tries_rate),
      is_large_(train::is_large(setup_->network)),
      has_one_rate_(
          !setup_->network.head &&
          std::ranges::all_of(setup_->rules, [](const train::WeightRule& rule) { return rule.rate_factor == 1; })),
      patience_(options.early_stopping) {
  const tasks::TrainingDefaults defaults = pipeline_.task().training_defaults();
  options_ = train::with_defaults(options, defaults, !data.batches || options.steps);
  if (options.auto_epochs) options_ = train::with_open_length(options_, loader_.size(), data.validation.has_value());
  part_data(data);
  make_plan();
  if (!options_.warmup && options.auto_epochs) options_.warmup = train::automatic_warmup(steps_per_epoch(), time);
  if (!options_.warmup)
    options_.warmup = static_cast<int64_t>(defaults.warmup_share * static_cast<double>(plan_.steps));
  is_schedule_open_ = setup_->network.head && !options.learning_rate && !options.auto_epochs &&
                      options.schedule.empty() && !options.warmup && options.cooldown == 0 &&
                      defaults.schedule == "constant";
  if (checkpoints_ && checkpoints_->saved(kScheduleKey).value_or("").starts_with("linear")) tune_gently();
  if (data.batches) {
    const auto next = [this, batches = data.batches]() -> std::optional<feed::Loader> {
      const std::optional<data::Table> table = batches();
      return table ? std::optional(pipeline_.load(trainer_->session(), *table, Purpose::Train)) : std::nullopt;
    };
    sampler_ = std::make_unique<train::GivenSampler>(loader_, next, options);
  }
  check_data();
  if (checkpoints_ || !replicas.is_one_process()) make_fingerprint();
}

void ReplicaRun::part_data(const TrainingData& data) {
  samples_ = data.batches ? std::vector<int64_t>() : all_axes(loader_.size());
  if (data.validation) {
    for (const std::string& decided : data.validation->notes) note(options_.on_note, decided);
    validation_ = {pipeline_.load(model::Session(setup_->network), *data.validation, Purpose::Score, options_.on_note)};
    validation_->samples = all_axes(validation_->loader.size());
  } else if (const double share = options_.validation_share; share > 0) {
    train::Split split = is_stratified_ ? train::hold_out(loader_, share, options_.seed, setup_->network.target.threads)
                                        : train::hold_out_unstratified(loader_.size(), share, options_.seed);
    note(options_.on_note, fmt::format("{} rows are held out for validation", split.validation.size()));
    samples_ = std::move(split.training);
    validation_ = {loader_, std::move(split.validation)};
  }
}

void ReplicaRun::make_plan() {
  const model::Network& network = setup_->network;
  const std::string& loss = pipeline_.recipe().loss;
  plan_ = {.task = pipeline_.recipe().task,
           .loss = !loss.empty()                 ? loss
                   : options_.loss_model.empty() ? "the given"
                                                 : options_.loss_model,
           .learning_rate = setup_->learning_rate,
           .threads = network.target.threads,
           .steps = options_.steps.value_or(0),
           .epochs = options_.steps ? 0 : options_.epochs.value_or(1),
           .classes = model::class_names(network),
           .replicas = replicas_.size(),
           .schedule = options_.schedule};
  for (size_t i = 0; i < network.parameters.size(); ++i) {
    const importer::WeightInfo& weight = network.parameters[i].info;
    const bool changes = std::ranges::binary_search(setup_->trainable, i);
    if (changes && !weight.is_running_statistic) plan_.weights.push_back(weight.shown_name());
    (changes && !weight.is_running_statistic ? plan_.trainable_parameters : plan_.frozen_parameters) +=
        weight.type.size();
    is_rounded_ = is_rounded_ || network.lora || (changes && size_of(weight.type.dtype) < sizeof(float));
  }
  if (samples_.empty()) return;
  auto sampler =
      std::make_unique<train::DataSampler>(loader_, samples_, options_, setup_->couples_samples(), replicas_);
  plan_.samples = std::ssize(samples_);
  plan_.samples_per_step = sampler->samples_per_step();
  plan_.steps = sampler->steps();
  plan_.epochs = ceil_div(plan_.steps, sampler->steps_per_epoch());
  visited_ = sampler->visited();
  sampler_ = std::move(sampler);
  if (pipeline_.task().couples_samples() && !loss.empty() && loader_.most_samples > 0 &&
      loader_.most_samples < plan_.samples_per_step) {
    reject(
        "{}: its batch is fixed at {}, and the loss {} needs a step's samples together; export it with a free batch "
        "axis",
        network.file().name(), loader_.most_samples, loss);
  }
}

// Validation data is decoded by the validation that comes before the first step.
void ReplicaRun::check_data() const {
  const importer::ModelFile& file = setup_->network.file();
  const feed::Samples own =
      distributed::shard_of(visited_, 1, replicas_.is_one_process() ? replicas_ : distributed::alone());
  tasks::require_no_nan(file, loader_, own);
  if (validation_) tasks::require_no_nan(file, validation_->loader, validation_->samples);
  if (loader_.check) feed::on_threads(plan_.threads, std::ssize(own), [&](int64_t i) { loader_.check(own[i]); });
}

void ReplicaRun::make_fingerprint() {
  const model::Network& network = setup_->network;
  fingerprint_.add_model(*setup_);
  add_options(fingerprint_, options_, loader_.table.options);
  fingerprint_.entries.insert({
      {"data.rows", {"the number of rows in the data", fmt::to_string(plan_.samples)}},
      {"validation.rows",
       {"the number of rows in the validation data", fmt::to_string(validation_ ? validation_->samples.size() : 0)}},
      {"run.samples_per_step", {"the number of samples in a step", fmt::to_string(plan_.samples_per_step)}},
      {"run.task", {"the task", plan_.task}},
      {"run.loss", {"the loss", plan_.loss}},
      {"run.optimizer", {"the optimizer", options_.optimizer + (options_.momentum != 0 ? " with momentum" : "")}},
      {"run.tie", {"tying", has_tied_weights(network) ? "on" : "off"}},
      {"run.hold_out", {"how rows are held out", is_stratified_ ? "stratified" : "unstratified"}},
      {"run.early_stopping", {"early stopping", options_.early_stopping > 0 ? "on" : "off"}},
      {kScheduleKey, {"the schedule", schedule_text(options_, plan_.steps), Rule::MayChange}},
  });
  if (!options_.loss_model.empty())
    fingerprint_.entries["run.loss_model"] = {
        "the loss model", fmt::to_string(checkpoint::checksum(data::text_of(MappedFile(options_.loss_model)))),
        Rule::Checksum};
  const auto saved_number = [&](const char* key) {
    return data::parse_number(checkpoints_ ? checkpoints_->saved(key).value_or("") : "");
  };
  if (const auto saved = saved_number(kRateKey); saved && tries_rate_) {
    plan_.learning_rate = *saved;
    tries_rate_ = false;
  }
  if (options_.auto_epochs && !options_.learning_rate && !options_.learning_rate_factor)
    options_.learning_rate_factor = saved_number(kRateFactorKey);
  fingerprint_.entries[kRateKey] = {"the learning rate", fmt::to_string(plan_.learning_rate), Rule::MayChange};
  fingerprint_.entries[kRateFactorKey] = {"the learning rate's factor",
                                          fmt::to_string(options_.learning_rate_factor.value_or(1)), Rule::MayChange};
  if (!replicas_.is_one_process()) {
    fingerprint_.require_same_on(replicas_);
    require_same(replicas_,
                 fmt::format("{} {} {} {} {} {}", time_.total(), plan_.steps, options_.batch_size,
                             options_.early_stopping, options_.checkpoint_dir.empty(), options_.checkpoint_every),
                 "the batch size, or when they validate, save or end");
  }
  if (!checkpoints_) return;
  const auto add_data = [&](int version) {
    on_first(replicas_, [&] {
      fingerprint_.add_data("data", loader_, samples_, version);
      if (validation_) fingerprint_.add_data("validation", validation_->loader, validation_->samples, version);
    });
  };
  add_data(checkpoints_->version());
  checkpoints_->require_resumable(*setup_, fingerprint_, plan_.steps);
  if (checkpoints_->version() != checkpoint::kVersion) add_data(checkpoint::kVersion);
}

void ReplicaRun::cache_features() {
  constexpr double kMostBytes = 4e9;
  const bool sees_rows_again =
      plan_.steps * plan_.samples_per_step >= plan_.samples * 3 / 2 && plan_.epochs > 1 && !samples_.empty();
  const bool freezes_some =
      plan_.frozen_parameters > 0 && (options_.lora != 0 || !options_.freeze.empty() || !options_.train_only.empty());
  if (!sees_rows_again || !freezes_some || loader_.is_augmented || pipeline_.draws() || options_.batch_norm == "update")
    return;
  feed::Batch batch;
  loader_.collate(loader_.batches_of(std::span(samples_).first(std::min<size_t>(samples_.size(), 3)), 3)[0], {}, batch);
  const auto backbone = train::Backbone::find(*setup_, batch.inputs);
  if (!backbone) return;
  double bytes = 0;
  for (const Type& type : backbone->feature_types())
    bytes += static_cast<double>(type.bytes()) * static_cast<double>(plan_.samples);
  if (bytes > kMostBytes) return;
  note(options_.on_note, "the first layers are frozen and nothing is augmented, so their features are computed once");
  std::optional<feed::Loader> features = train::with_frozen_features(loader_, samples_, *backbone);
  if (features && validation_)
    validation_features_ = train::with_frozen_features(validation_->loader, validation_->samples, *backbone);
  if (!features || (validation_ && !validation_features_))
    return note(options_.on_note,
                "there is no room for a temporary file of features, so they are computed at each step after all");
  const bool couples = setup_->couples_samples();
  loader_ = std::move(*features);
  sampler_ = std::make_unique<train::DataSampler>(loader_, samples_, options_, couples, replicas_);
  setup_->forward = forward_ = [backbone](model::Trace& model, const ir::Values& inputs, Purpose) {
    return backbone->head(model, inputs);
  };
}

// Statistics that update would soon give other features than those that it was fitted to.
void ReplicaRun::fit_new_head() {
  constexpr double kShareOfTime = 0.2;
  if (!setup_->network.head || options_.learning_rate || samples_.empty() || plan_.steps == 0 ||
      options_.batch_norm == "update" || (checkpoints_ && checkpoints_->resumes()))
    return;
  if (train::fit_head(*setup_, samples_, kShareOfTime * time_.total(), replicas_, options_.on_note)) tune_gently();
}

// Adam's first steps, and full-sized last ones, would undo more of a fitted model than the others add.
void ReplicaRun::tune_gently() {
  if (!is_schedule_open_) return;
  options_.schedule = plan_.schedule = "linear";
  options_.warmup = plan_.steps / 10;
  if (fingerprint_.entries.contains(kScheduleKey))
    fingerprint_.entries[kScheduleKey].value = schedule_text(options_, plan_.steps);
}

train::Trainer& ReplicaRun::make_trainer() {
  const backend::WeightsHeldOnce once;
  fit_new_head();
  cache_features();
  visited_ = {};
  return trainer_.emplace(*std::exchange(setup_, std::nullopt), replicas_);
}

int64_t ReplicaRun::steps_per_epoch() const {
  return samples_.empty() ? INT64_MAX : ceil_div(plan_.samples, plan_.samples_per_step);
}

// Gives the bytes by which validation passes a step's arena, which it borrows.
double ReplicaRun::fit_validation(const tasks::Evaluator& evaluator, const train::StepMemory& step) {
  const feed::Loader& loader = validation_features_ ? *validation_features_ : validation_->loader;
  const double room = step.workers * (step.room_in(trainer_->budget()) - step.arena) + step.arena;
  int64_t& batch_size = validation_->batch_size = options_.batch_size;
  for (;; batch_size = ceil_div(batch_size, 2)) {
    const auto arena = static_cast<double>(
        evaluator.arena_bytes(trainer_->stored_weights(), loader, validation_->samples, batch_size));
    if (arena > room && batch_size > 1 && loader.most_samples == 0) continue;
    train::Trial trial{.memory = step, .rows = 1};
    trial.memory.arena += std::max(arena - step.arena, 0.0) / step.workers;
    train::require_within(trainer_->budget(), trial, "validation");
    batch_size = std::ranges::min(gather(replicas_, batch_size));  // they share the samples out by it
    return std::max(arena - step.arena, 0.0);
  }
}

// What is resident now is measured, and what is yet to be filled is added. LoRA is folded in once the step is freed.
double ReplicaRun::expected_peak(const train::StepMemory& step, double scoring, double folding) const {
  const train::MemoryBudget& budget = trainer_->budget();
  if (runtime::device_of(trainer_->structure().target) != nullptr) return budget.taken + step.total() + scoring;
  release_spare_memory();
  const double later = std::max(step.unfilled + scoring, folding / budget.shares);
  const double so_far = peak_resident_memory();
  return std::max(resident_memory() / budget.shares + later, so_far > earlier_peak_ ? so_far / budget.shares : 0);
}

void ReplicaRun::settle_rate(const std::function<Score(feed::Samples)>& score) {
  if (tries_rate_ && options_.steps != 0 && options_.epochs != 0) {
    sampler_->seek(0);
    plan_.learning_rate = trainer_->tried_rate(sampler_->peek()->batches, options_.on_note);
  }
  if (options_.auto_epochs && !options_.learning_rate && !options_.learning_rate_factor && plan_.steps_done == 0) {
    const auto loss_on_some = [&](int64_t most) {
      const std::vector<int64_t>& all = validation_->samples;
      std::vector<int64_t> some(std::min(most, std::ssize(all)));
      for (size_t i = 0; i < some.size(); ++i) some[i] = all[i * all.size() / some.size()];
      return score(some).loss;
    };
    const train::RateSearch search{*trainer_,         *sampler_, loss_on_some, plan_.learning_rate,
                                   steps_per_epoch(), is_large_, time_,        replicas_};
    options_.learning_rate_factor = search.best_factor(options_.on_note);
  }
  const double factor = options_.learning_rate_factor.value_or(1);
  if (fingerprint_.entries.contains(kRateKey)) {
    fingerprint_.entries[kRateKey].value = fmt::to_string(plan_.learning_rate);
    fingerprint_.entries[kRateFactorKey].value = fmt::to_string(factor);
  }
  plan_.learning_rate = train::rate_times(plan_.learning_rate, factor);
}

train::Pacer::Plan ReplicaRun::pacing() const {
  return {.last_step = !samples_.empty() || options_.steps ? plan_.steps : INT64_MAX,
          .steps_per_epoch = steps_per_epoch(),
          .patience = !options_.auto_epochs ? 0
                      : patience_ > 0       ? patience_
                                            : train::automatic_patience(steps_per_epoch(), is_large_),
          .grows_patient = patience_ == 0,
          .time = time_};
}

void ReplicaRun::note_ending(const train::Ending& ending) const {
  const auto& [result, best, last_step, pace] = ending.progress;
  if (ending.failure || result.stopped) return;
  const bool is_cut = result.steps < pace.last_step;
  if (pace.ends_for_time || (is_cut && time_.is_limited())) {
    note(options_.on_note, fmt::format("the time limit ended the run after step {}", result.steps));
  } else if (ending.was_still_improving) {
    note(options_.on_note,
         "the run ended while it was still improving; --epochs auto trains for as long as that helps");
  }
  if (!options_.auto_epochs || is_cut) return;
  const std::string rate = options_.learning_rate || has_one_rate_
                               ? fmt::format("--lr {}", plan_.learning_rate)
                               : fmt::format("--lr-factor {}", options_.learning_rate_factor.value_or(1));
  note(options_.on_note,
       "these options repeat the run: " + train::options_to_repeat(options_, pace, steps_per_epoch(), rate));
}

train::Ending ReplicaRun::run(const std::function<void(const TrainPlan&, const std::optional<StepReport>&)>& on_start) {
  train::Trainer& trainer = *trainer_;
  const backend::WeightsHeldOnce once;
  // Found out at the end, a shortage would lose the run.
  const train::MemoryBudget whole = trainer.budget();
  auto folding = static_cast<double>(model::bytes_to_fold(trainer.structure()));
  require_memory(folding, "folding LoRA into the weights", "give it fewer layers with --train-only");
  if (runtime::device_of(trainer.structure().target) == nullptr)
    train::require_within(whole, {{.copies = folding / whole.shares}}, "holding the model");
  trainer.halve_frozen_weights();
  folding += whole.taken - trainer.budget().taken;
  const train::StepMemory step = sampler_->prepare(trainer);
  double scoring = 0;
  train::Progress progress = (checkpoints_ ? checkpoints_->restore(trainer) : std::nullopt).value_or(train::Progress());
  plan_.steps_done = progress.result.steps;
  std::function<Score(feed::Samples)> score;
  if (validation_) {
    const feed::Loader& loader = validation_features_ ? *validation_features_ : validation_->loader;
    const tasks::Evaluator evaluator(trainer.session(), pipeline_, loader, Purpose::Score, forward_);
    scoring = fit_validation(evaluator, step);
    score = [&, evaluator](feed::Samples samples) {
      return evaluator.score(trainer.session(), loader, samples, validation_->batch_size, replicas_);
    };
  }
  barrier(replicas_);  // so that the process's memory is measured with all of them prepared
  plan_.memory_bytes = static_cast<size_t>(expected_peak(step, scoring, folding));
  settle_rate(score);
  TrainPlan shown = plan_;
  if (options_.auto_epochs) shown.steps = shown.epochs = 0;
  on_start(shown, progress.last_step);

  const train::Pacer::Plan length = pacing();
  train::Loop loop{.options = options_,
                   .trainer = trainer,
                   .sampler = *sampler_,
                   .schedule = {options_.schedule, plan_.learning_rate, *options_.warmup, length.last_step},
                   .pacing = length,
                   .last_epoch = length.last_step == INT64_MAX ? plan_.epochs : INT64_MAX,
                   .replicas = replicas_};
  if (validation_) loop.validate = [&] { return score(validation_->samples); };
  if (checkpoints_)
    loop.save_checkpoint = [&](const train::Progress& so_far) {
      return checkpoints_->save(trainer, so_far, fingerprint_);
    };
  train::Ending ending = loop.run(std::move(progress));
  note_ending(ending);
  return ending;
}

std::optional<Score> ReplicaRun::calibrate(model::Network& finished) const {
  if (!validation_ || !pipeline_.task().calibrates()) return std::nullopt;
  const backend::WeightsHeldOnce once;
  const model::Session session(finished);
  tasks::Recipe recipe = *tasks::recorded_recipe(finished);
  Score score = tasks::Evaluator(session, pipeline_, validation_->loader, Purpose::Score)
                    .calibrate(session, validation_->loader, validation_->samples, validation_->batch_size, recipe,
                               options_.on_note);
  finished.metadata[model::kRecipeKey] = to_json(recipe);
  if (finished.adapter) {
    checkpoint::Safetensors adapter = *finished.adapter;
    adapter.metadata[model::kRecipeKey] = to_json(recipe);
    finished.adapter = std::make_shared<const checkpoint::Safetensors>(std::move(adapter));
  }
  return score;
}

// A best score that came from a checkpoint has no figures for each class.
std::optional<Score> ReplicaRun::score_as_saved(const model::Network& finished, const TrainResult& result,
                                                tasks::Gallery* gallery) const {
  if (!validation_ || !result.after) return std::nullopt;
  const bool can_differ = is_rounded_ || result.after->task.empty();
  if (!can_differ && gallery == nullptr) return std::nullopt;
  const backend::WeightsHeldOnce once;
  const model::Session session(finished);
  const Score score = tasks::Evaluator(session, pipeline_, validation_->loader, Purpose::Score)
                          .score(session, validation_->loader, validation_->samples, validation_->batch_size,
                                 distributed::alone(), gallery);
  return can_differ ? std::optional(score) : std::nullopt;
}

}  // namespace burnish::run
