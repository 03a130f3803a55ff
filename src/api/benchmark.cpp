#include "burnish/benchmark.h"

#include <chrono>
#include <limits>
#include <numeric>
#include <utility>

#include "api/access.h"
#include "api/model_state.h"
#include "core/errors.h"
#include "feed/synthetic.h"
#include "model/inference.h"
#include "tasks/raw_outputs.h"
#include "tasks/synthetic_target.h"
#include "train/settings.h"

namespace burnish {
namespace {

constexpr int64_t kWarmUpSteps = 3;
constexpr int64_t kFewestSteps = 5;
constexpr int64_t kMostProfiledSteps = 200;
constexpr double kSeconds = 2;

// Small enough that one batch, seen again and again, is not learnt until its gradients vanish.
constexpr double kLearningRate = 1e-6;

/// Collects the times of steps after the warm-up, and says when there are enough.
class Pass {
 public:
  Pass(int64_t steps, std::shared_ptr<runtime::Profile> profile) : steps_(steps), profile_(std::move(profile)) {}

  bool wants_more_after(double seconds) {
    if (++seen_ <= kWarmUpSteps) {
      if (profile_) profile_->clear();
      return true;
    }
    times_.push_back(seconds);
    total_ += seconds;
    return steps_ > 0 ? std::ssize(times_) < steps_ : std::ssize(times_) < kFewestSteps || total_ < kSeconds;
  }

  const std::vector<double>& times() const { return times_; }

 private:
  int64_t steps_;
  std::shared_ptr<runtime::Profile> profile_;
  int64_t seen_ = 0;
  double total_ = 0;
  std::vector<double> times_;
};

void time_inference(const model::Network& network, const Arrays& inputs, Pass& pass) {
  const model::Session session(network);
  Arrays outputs;
  for (bool more = true; more;) {
    const auto start = std::chrono::steady_clock::now();
    model::infer(session, inputs, outputs);
    more = pass.wants_more_after(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

// LoRA leaves the weights shared, and would be added a second time to what it gives back.
void time_training(model::Network& network, const data::Table& table, TrainOptions options, Pass& pass) {
  options.on_step = [&](const StepReport& report) { return pass.wants_more_after(report.seconds); };
  run::ModelHandle handle(model::Session(options.lora != 0 ? network : std::exchange(network, {})));
  run::train(handle, {.table = table}, options, api::own_loss_in(options));
  if (options.lora == 0) network = handle.take();
}

// Leaves out the rows of a short last batch, whose step would take less time than the others.
void keep_whole_batches(data::Table& table, int64_t batch_size) {
  int64_t rows = 0;
  for (const data::Column& column : table.columns)
    rows = std::max(rows, column.as<data::Unreadable>() == nullptr ? column.rows() : 0);
  const int64_t kept = rows < batch_size ? rows : rows / batch_size * batch_size;
  const auto cut = [&]<class Kind>(Kind& kind) {
    if constexpr (std::is_same_v<Kind, data::Dense>) {
      if (kind.type.rank() > 0 && kind.rows() == rows) kind.type.shape[0] = kept;
    } else if constexpr (!std::is_same_v<Kind, data::Unreadable>) {
      if (kind.rows == rows) kind.rows = kept;
    }
  };
  for (data::Column& column : table.columns) std::visit(cut, column.kind);
}

// The task decides, and it is known only from a table.
int64_t default_batch_size(model::Network network, const BenchmarkOptions& options, TrainOptions training) {
  training.on_note = nullptr;
  training.batch_size = tasks::kUsualBatchSize;
  data::Table table = options.data ? api::table_of(*options.data).part_for(data::Purpose::Train)
                                   : feed::synthetic_inputs(network.file(), training.batch_size, nullptr);
  if (!options.data) tasks::fit_to_synthetic_data(network, table, &training);
  const tasks::TaskOptions given = train::task_options(training, api::own_loss_in(training));
  const auto [pipeline, loader] = tasks::Pipeline::fit(network, table, given, data::Purpose::Train);
  return pipeline.task().training_defaults().batch_size;
}

// The same steps, with no end, and nothing around them.
TrainOptions steps_to_time(const BenchmarkOptions& options) {
  TrainOptions training = options.training;
  if (!options.target.empty()) training.target = options.target;
  if (!options.loss.empty()) training.loss = options.loss;
  if (!options.optimizer.empty()) training.optimizer = options.optimizer;
  training.learning_rate = training.learning_rate.value_or(kLearningRate);
  training.learning_rate_factor.reset();
  training.auto_epochs = false;
  training.time_limit = 0;
  training.tensorboard.clear();
  training.epochs.reset();
  training.steps = std::numeric_limits<int32_t>::max();
  training.validation_share = 0;
  training.early_stopping = 0;
  training.resume = false;
  for (std::string* path : {&training.validation_path, &training.checkpoint_dir, &training.out, &training.save_adapter,
                            &training.log, &training.report})
    path->clear();
  training.on_note = options.on_note;
  return training;
}

}  // namespace

Benchmark benchmark(Model model, const BenchmarkOptions& options) {
  if (options.steps < 0 || options.batch_size < 0) reject("the number of steps and the batch size must be positive");
  model::Network network = detail::Access::state(model).handle.take();
  network.file().require_supported();
  TrainOptions training = steps_to_time(options);
  const int64_t fixed = network.fixed_batch();
  if (training.batch_size == 0 && options.train && options.batch_size == 0 && fixed == 0)
    training.batch_size = default_batch_size(network, options, training);
  const int64_t wanted = options.batch_size > 0 ? options.batch_size : options.train ? training.batch_size : 1;
  if (fixed > 0 && options.batch_size > 0 && wanted != fixed)
    note(options.on_note, fmt::format("the model's batch is fixed at {}, so that is what is timed", fixed));
  Benchmark result{.batch_size = training.batch_size = fixed > 0 ? fixed : wanted, .threads = network.target.threads};
  data::Table table =
      options.data ? api::table_of(*options.data).part_for(data::Purpose::Train)
                   : feed::synthetic_inputs(network.file(), result.batch_size * training.accumulate, options.on_note);
  if (!options.data) tasks::fit_to_synthetic_data(network, table, options.train ? &training : nullptr);

  feed::Batch batch;
  if (options.train) {
    keep_whole_batches(table, training.batch_size * training.accumulate);
    training.on_start = [&](const TrainPlan& plan) {
      result.batch_size = std::min(plan.samples, plan.samples_per_step);
    };
  } else {
    const feed::Loader loader =
        tasks::raw_inputs(model::Session(network), table, {.target = training.target, .notes = options.on_note});
    if (options.data) {
      loader.collate(loader.batches_of(all_axes(loader.size()), result.batch_size)[0], {}, batch);
      result.batch_size = std::ssize(batch.samples);
    } else {
      batch.inputs = loader.whole();
    }
  }
  const auto time = [&](int64_t steps) {
    Pass pass(steps, network.target.profile);
    options.train ? time_training(network, table, training, pass) : time_inference(network, batch.inputs, pass);
    return pass.times();
  };

  result.step_seconds = time(options.steps);
  training.on_note = nullptr;
  const auto profile = network.target.profile = std::make_shared<runtime::Profile>();
  const int64_t steps = std::ssize(time(std::min(std::ssize(result.step_seconds), kMostProfiledSteps)));
  result.kernels = run::kernel_times(*profile, steps);
  return result;
}

}  // namespace burnish
