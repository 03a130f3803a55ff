#include "run/run.h"

#include "burnish/detail/text.h"
#include "core/errors.h"
#include "run/event_file.h"
#include "run/report/report.h"
#include "run/saving.h"
#include "run/step_log.h"
#include "run/strategy.h"
#include "run/warm_start.h"
#include "train/settings.h"

namespace burnish::run {
namespace {

using data::Purpose;

// Settles which data is trained on and which validated on, and gives the files that they come from.
Paths settle_data(TrainingData& data, const TrainOptions& options) {
  if (data.batches) {
    if (options.validation_share > 0 || !options.checkpoint_dir.empty() || options.strategy.replicas() > 1)
      reject(
          "a share to hold out, checkpoints and replicas need a whole data set, and not batches; a trainer has "
          "save_state");
    if (!options.schedule.empty() && options.schedule != "constant" && !options.steps)
      reject("a {} schedule needs to know where the batches end; give the number of steps", options.schedule);
    if (options.auto_epochs || (options.cooldown > 0 && !options.steps))
      reject("a run on batches cannot choose or foresee its end; give the number of steps, or a whole data set");
    data.table = data.batches();
    if (!data.table) reject("there are no batches to train on; give at least one");
    data.table->is_batch = true;
  }
  Paths files = files_of(*data.table);
  if (!options.validation_path.empty()) {
    if (data.validation) reject("both validation data and a path to some are given; give one");
    DatasetOptions reading = data.table->options;
    reading.split.clear();
    data.validation = data::read_table(options.validation_path, reading);
  }
  if (data.validation) {
    std::ranges::copy(files_of(*data.validation), std::back_inserter(files));
    if (data.validation->splits.empty()) data.validation->options.split.clear();
    data.validation = data.validation->part_for(Purpose::Score);
  } else if (options.validation_share == 0) {
    data.validation = data.table->validation_split();
  }
  data.table = data.table->part_for(Purpose::Train);
  if (options.early_stopping > 0 && !options.auto_epochs && options.validation_share == 0 && !data.validation)
    reject("early stopping needs something to validate on; give validation data, or a share to hold out");
  return files;
}

TrainOptions without_callbacks(TrainOptions options) {
  options.on_note = nullptr;
  options.on_step = nullptr;
  options.on_validation = nullptr;
  options.interruption = nullptr;
  return options;
}

std::string message_of(const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
    return "";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown exception";
  }
}

// The part of a run that a process's first replica does for all of them.
class Leader {
 public:
  Leader(ModelHandle& model, const model::Network& network, const TrainingData& data, const TrainOptions& options,
         const Paths& read)
      : model_(model), given_(options), options_(options), target_(network.target) {
    if (options.strategy.rank() != 0) return;
    outputs_.emplace(options, network, read);
    if (!options.tensorboard.empty()) EventFile::require_folder(options.tensorboard);
    if (options.report.empty() && options.log.empty() && options.tensorboard.empty()) return;
    Paths mentioned = read;
    mentioned.insert(mentioned.end(), {options.checkpoint_dir, options.init_from, options.loss_model, options.log,
                                       options.out, data.table->options.model});
    if (!options.report.empty())
      report_.emplace(network.path.empty() ? "a model" : network.path, data.table->source, mentioned, options);
    listen();
  }

  /// With callbacks that feed the log and the report too.
  const TrainOptions& options() const { return options_; }

  TrainResult train(ReplicaRun& run, const std::shared_ptr<runtime::Profile>& profile) {
    train::Trainer& trainer = run.make_trainer();
    model_.take();
    model_.show([&] { return trainer.snapshot(); });
    train::Ending ending;
    try {
      ending = run.run([&](const TrainPlan& plan, const std::optional<StepReport>& last) {
        if (profile) profile->clear();
        start(plan, last, run.validates());
      });
    } catch (...) {
      ending.failure = std::current_exception();
    }
    log_.reset();
    events_.reset();
    model::Network trained = trainer.finish(ending.progress.best);
    trained.target = target_;
    model_.replace(trained);
    if (profile) ending.progress.result.kernels = kernel_times(*profile, ending.progress.result.steps - steps_done_);
    return conclude(run, trained, std::move(ending));
  }

 private:
  void listen() {
    options_.on_note = [this](const std::string& text) {
      if (report_) report_->add_note(text);
      note(given_.on_note, text);
    };
    options_.on_step = [this](const StepReport& step) {
      if (log_) log_->add(step);
      if (events_) events_->add(step);
      if (report_) report_->add_step(step);
      return !given_.on_step || given_.on_step(step);
    };
    options_.on_validation = [this](const ValidationReport& validation) {
      if (log_) log_->add(validation);
      if (events_) events_->add(validation);
      if (report_) report_->add_validation(validation);
      if (given_.on_validation) given_.on_validation(validation);
    };
  }

  void start(const TrainPlan& plan, const std::optional<StepReport>& last, bool validates) {
    steps_done_ = plan.steps_done;
    if (outputs_ && !options_.log.empty())
      log_.emplace(options_.log, plan.steps_done, last, validates, options_.on_note);
    if (outputs_ && !options_.tensorboard.empty())
      events_.emplace(options_.tensorboard, plan.steps_done, options_.on_note);
    if (report_) report_->start(plan);
    if (options_.on_start) options_.on_start(plan);
  }

  TrainResult conclude(const ReplicaRun& run, model::Network& trained, train::Ending ending) {
    TrainResult& result = ending.progress.result;
    Outcome outcome = ending.failure                              ? Outcome::Failed
                      : result.interruption != Interruption::None ? Outcome::Interrupted
                                                                  : Outcome::Finished;
    if (!ending.failure && !result.stopped) {
      try {
        tasks::Gallery* gallery = report_ ? &report_->gallery() : nullptr;
        if (const std::optional<Score> score = run.score_as_saved(trained, result, gallery)) result.after = score;
        if (result.before && train::is_far_worse(*result.after, *result.before)) {
          outcome = Outcome::Worse;
          fail(
              "the validation score ended far worse than it began: from {} to {}; try a lower learning rate, or "
              "--early-stopping",
              detail::score_text(*result.before), detail::score_text(*result.after));
        }
        if (const std::optional<Score> score = result.steps > 0 ? run.calibrate(trained) : std::nullopt) {
          result.after = score;
          model_.replace(trained);
        }
      } catch (...) {
        ending.failure = std::current_exception();
        if (outcome != Outcome::Worse) outcome = Outcome::Failed;
      }
    }
    const bool has_work =
        !ending.failure || (result.best_epoch ? *result.best_epoch > 0 : result.steps > 0 && ending.has_good_weights);
    const bool waits_for_resuming = result.interruption == Interruption::Suspend && ending.is_checkpointed;
    if (outputs_ && has_work && !waits_for_resuming) result.written = outputs_->write(trained, outcome);
    if (ending.failure && !result.written.empty())
      note(given_.on_note, fmt::format("warning: the weights {} are in {}",
                                       result.best_epoch ? fmt::format("of epoch {}", *result.best_epoch)
                                                         : fmt::format("after step {}", result.steps),
                                       result.written));
    if (report_ && !waits_for_resuming && (result.steps > 0 || !ending.failure))
      report_->save(options_.report, result, message_of(ending.failure));
    if (ending.failure) std::rethrow_exception(ending.failure);
    return result;
  }

  ModelHandle& model_;
  const TrainOptions& given_;
  TrainOptions options_;
  runtime::Target target_;
  std::optional<WeightOutputs> outputs_;  // absent on all processes but the first
  std::optional<Report> report_;
  std::optional<StepLog> log_;
  std::optional<EventFile> events_;
  int64_t steps_done_ = 0;
};

}  // namespace

TrainResult train(ModelHandle& model, TrainingData data, TrainOptions options, const tasks::OwnLoss& loss_function) {
  const train::TimeBudget time(options.time_limit);
  if (time.is_limited() && !options.epochs && !options.steps && !data.batches) options.auto_epochs = true;
  train::require_sound(options, data.validation || !options.validation_path.empty());
  std::optional<model::Network> start = model.plain().structure();
  const Paths read = settle_data(data, options);
  Leader leader(model, *start, data, options, read);
  warm_start(*start, leader.options());
  const TrainOptions followers = without_callbacks(options);
  const auto profile =
      options.profile || !options.report.empty() ? std::make_shared<runtime::Profile>() : start->target.profile;

  const auto& strategy = detail::StrategyState::of(options.strategy);
  TrainResult result;
  strategy.run([&](distributed::Group& replicas) {
    const bool leads = strategy.position_of(replicas) == 0;
    model::Network network = *start;
    barrier(replicas);  // all have it before the first lets it go
    if (leads) start.reset();
    network.target = strategy.target_for(replicas, network.target);
    network.target.profile = leads ? profile : nullptr;
    ReplicaRun run(std::move(network), data, leads ? leader.options() : followers, loss_function, time, replicas);
    if (leads) {
      result = leader.train(run, profile);
      return;
    }
    run.make_trainer();
    if (const std::exception_ptr failure = run.run([](const auto&...) {}).failure) std::rethrow_exception(failure);
  });
  return result;
}

std::vector<KernelTime> kernel_times(const runtime::Profile& profile, int64_t steps) {
  const auto count = static_cast<double>(std::max<int64_t>(steps, 1));
  std::vector<KernelTime> times;
  for (const runtime::KernelTime& kernel : profile.kernels()) {
    times.push_back({kernel.kernel, kernel.implementation, kernel.node, kernel.shapes,
                     static_cast<double>(kernel.calls) / count, kernel.seconds / count});
  }
  return times;
}

}  // namespace burnish::run
