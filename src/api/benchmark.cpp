#include "burnish/benchmark.h"

#include <chrono>
#include <limits>
#include <numeric>

#include "api/access.h"
#include "api/model_state.h"
#include "core/errors.h"
#include "train/loop.h"
#include "train/made_up.h"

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

void time_inference(const train::Network& network, const Arrays& inputs, Pass& pass) {
  const runtime::Function function = network.inference();
  Arrays outputs;
  for (bool more = true; more;) {
    const auto start = std::chrono::steady_clock::now();
    function.run(inputs, outputs);
    more = pass.wants_more_after(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

void time_training(train::Network& network, const data::Table& table, TrainOptions options, Pass& pass) {
  options.on_step = [&](const StepReport& report) { return pass.wants_more_after(report.seconds); };
  train::Task task(std::move(network), table, nullptr, options);
  train::Learner learner = task.take_learner();
  train::Loop(task).run(learner);
  network = task.finished(learner.network());
}

// Leaves out the rows of a short last batch, whose step would take less time than the others.
void keep_whole_batches(data::Table& table, int64_t rows, int64_t batch_size) {
  for (data::Column& column : table.columns) {
    if (column.type.rank() > 0 && column.rows() == rows) column.type.shape[0] = rows / batch_size * batch_size;
  }
}

}  // namespace

Benchmark benchmark(Model model, const BenchmarkOptions& options) {
  if (options.steps < 0 || options.batch_size < 0) reject("the number of steps and the batch size must be positive");
  train::Network network = detail::Access::state(model).take();
  network.file->require_supported();
  TrainOptions training{.target = options.target,
                        .loss = options.loss,
                        .optimizer = options.optimizer,
                        .learning_rate = kLearningRate,
                        .steps = std::numeric_limits<int32_t>::max(),
                        .on_note = options.on_note};
  const int64_t usual = network.fixed_batch() > 0 ? network.fixed_batch() : options.train ? training.batch_size : 1;
  const int64_t wanted = options.batch_size > 0 ? options.batch_size : usual;
  if (network.fixed_batch() > 0 && wanted != usual) {
    train::note(options.on_note, fmt::format("the model's batch is fixed at {}, so that is what is timed", usual));
  }
  data::Table table =
      options.data ? api::table_of(*options.data) : train::made_up_inputs(network, wanted, options.on_note);
  if (options.train && !options.data) training.target = train::add_made_up_target(table, network, training.loss);

  train::Inputs inputs(network, table, train::find_target(*network.file, table, training.target), nullptr);
  Benchmark result{.batch_size = wanted, .threads = network.target.threads};
  Arrays batch;
  if (options.train || options.data) {
    training.batch_size = result.batch_size = inputs.piece_for(wanted);
    keep_whole_batches(table, inputs.rows(), result.batch_size);
    if (!options.train) inputs.gather(all_axes(result.batch_size), batch);
  } else {
    result.batch_size = network.fixed_batch() > 0 ? usual : wanted;
    batch = inputs.whole();
  }
  const auto time = [&](int64_t steps) {
    Pass pass(steps, network.target.profile);
    if (options.train) {
      time_training(network, table, training, pass);
    } else {
      time_inference(network, batch, pass);
    }
    return pass.times();
  };

  result.step_seconds = time(options.steps);
  training.on_note = nullptr;
  network.target.profile = std::make_shared<runtime::Profile>();
  const int64_t steps = std::ssize(time(std::min(std::ssize(result.step_seconds), kMostProfiledSteps)));
  result.kernels = api::kernel_times(*network.target.profile, steps);
  return result;
}

}  // namespace burnish
