#include "train/loop.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/errors.h"
#include "train/pieces.h"

namespace burnish::train {

Loop::Loop(Task& task)
    : task_(task),
      options_(task.options()),
      examples_(task.examples()),
      plan_(task.plan()),
      schedule_(options_.schedule, plan_.learning_rate, options_.warmup, plan_.steps) {}

TrainResult Loop::run(Learner& learner) {
  const std::span<int64_t> order = examples_.rows();
  const int64_t first_piece = std::min(examples_.piece(), plan_.samples);
  plan_.memory_bytes +=
      learner.step().prepare(examples_.gather_for_step(order.first(first_piece), {options_.seed, 1}, 1));
  if (options_.on_start) options_.on_start(plan_);

  TrainResult result;
  validate(learner, 0, result);
  result.before = result.after;
  for (int64_t epoch = 1; result.steps < plan_.steps; ++epoch) {
    if (options_.shuffle) data::shuffle(order, options_.seed, epoch);
    for (int64_t first = 0; first < plan_.samples && result.steps < plan_.steps; first += plan_.samples_per_step) {
      const auto start = std::chrono::steady_clock::now();
      StepReport report{++result.steps, epoch, std::min(plan_.samples_per_step, plan_.samples - first)};
      report.learning_rate = schedule_.rate(report.step);
      report.loss = take_step(learner.step(), order.subspan(first, report.samples), report);
      report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (options_.on_step && !options_.on_step(report)) {
        best_.reset();
        return {result.steps, true, result.before};
      }
    }
    validate(learner, epoch, result);
    if (result.best_epoch && epoch - *result.best_epoch >= options_.early_stopping) break;
  }
  return result;
}

double Loop::take_step(Step& step, std::span<const int64_t> rows, const StepReport& report) {
  const int64_t number = report.step;
  const Augmentation augmentation{options_.seed, report.epoch};
  const auto accumulate = [&](std::span<const int64_t> piece) {
    const Batch& batch = examples_.gather_for_step(piece, augmentation, number);
    examples_.expect(piece_after(piece, examples_.rows()), augmentation);
    step.accumulate(batch);
  };
  try {
    for_each_piece(rows, examples_.piece(), accumulate);
  } catch (const InputError& error) {
    reject("the batch of step {} does not suit the model: {}; correct the data", number, error.what());
  }
  const double loss = step.update(report.learning_rate);
  if (std::isfinite(loss)) return loss;
  const std::string culprit = examples_.find_non_finite(rows);
  fail("the loss became {} at step {}, so training stopped; {}", std::isnan(loss) ? "NaN" : "infinite", number,
       culprit.empty() ? "try a lower learning rate, or clip the gradients" : culprit + ": correct the data");
}

void Loop::validate(const Learner& learner, int64_t epoch, TrainResult& result) {
  if (task_.validation() == nullptr) return;
  const Score score = learner.evaluate(*task_.validation());
  if (options_.on_validation) options_.on_validation({result.steps, epoch, score});
  if (options_.early_stopping == 0) {
    result.after = score;
  } else if (!result.after || score.loss < result.after->loss) {
    result.after = score;
    result.best_epoch = epoch;
    best_.reset();  // so that there are never two
    best_ = learner.network();
  }
}

Network Loop::outcome(const Learner& learner) const { return best_ ? *best_ : learner.network(); }

void Loop::require_finite(const Network& trained, int64_t steps) const {
  for (const size_t position : task_.chosen()) {
    if (steps > 0 && first_non_finite(trained.weights[position])) {
      fail("the weight '{}' holds NaN or infinity after step {}; try a lower learning rate, or clip the gradients",
           trained.file->weights()[position].name, steps);
    }
  }
}

}  // namespace burnish::train
