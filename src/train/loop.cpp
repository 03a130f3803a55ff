#include "train/loop.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "train/pieces.h"

namespace burnish::train {
namespace {

// A fault in reading a batch names its own file, but one that the model finds names only a node.
template <class Feed>
auto feeding_step(int64_t step, const Feed& feed) {
  try {
    return feed();
  } catch (const InputError& error) {
    reject("the batch of step {} does not suit the model: {}; correct the data", step, error.what());
  }
}

}  // namespace

Loop::Loop(Task& task, distributed::Group& replicas)
    : task_(task),
      replicas_(replicas),
      options_(task.options()),
      examples_(task.examples()),
      plan_(task.plan()),
      steps_per_epoch_(ceil_div(plan_.samples, plan_.samples_per_step)),
      needs_whole_pieces_(replicas.size() > 1 && task.network().fixed_batch() > 0),
      schedule_(options_.schedule, plan_.learning_rate, options_.warmup, plan_.steps) {
  plan_.replicas = replicas.size();
  if (!replicas.is_one_process()) require_same_run(task, replicas);
  if (!options_.checkpoint_dir.empty()) checkpoints_.emplace(task, replicas);
}

// A checkpoint comes before the validation that follows its step, so that a run that is made longer is the same as one
// that was that long from the start.
TrainResult Loop::run(Learner& learner) {
  Step& step = learner.step();
  start(step);
  TrainResult& result = standing_.result;
  const int64_t save_every = options_.checkpoint_every > 0 ? options_.checkpoint_every : steps_per_epoch_;
  while (true) {
    if (result.steps % steps_per_epoch_ == 0 || result.steps == plan_.steps) {
      const int64_t epoch = ceil_div(result.steps, steps_per_epoch_);
      validate(learner, epoch);
      if (result.steps == plan_.steps || (result.best_epoch && epoch - *result.best_epoch >= options_.early_stopping))
        break;
    }
    const StepReport report = take_step(step);
    result.stopped = any(replicas_, options_.on_step && !options_.on_step(report));
    if (result.stopped || result.steps % save_every == 0 || result.steps == plan_.steps) save(step);
    if (result.stopped) {
      standing_.best.clear();
      return {result.steps, true, result.before};
    }
  }
  save(step);  // if it stopped early
  return result;
}

// Every replica prepares with the same rows, so that all store their weights alike.
void Loop::start(Step& step) {
  const int64_t piece = std::min(examples_.piece(), plan_.samples);
  const Rows sample = Rows(examples_.rows()).first(needs_whole_pieces_ ? piece : ceil_div(piece, replicas_.size()));
  step.join(replicas_);
  plan_.memory_bytes +=
      step.prepare(examples_.gather_for_step(sample, {options_.seed, 1}, 1), plan_.samples_per_step > piece);
  if (auto resumed = checkpoints_ ? checkpoints_->restore(step) : std::nullopt) standing_ = std::move(*resumed);
  plan_.steps_done = saved_step_ = standing_.result.steps;
  if (options_.on_start) options_.on_start(plan_);
}

StepReport Loop::take_step(Step& step) {
  const int64_t done = standing_.result.steps;
  const int64_t epoch = done / steps_per_epoch_ + 1;
  if (options_.shuffle && std::exchange(shuffled_epoch_, epoch) != epoch)
    data::shuffle(examples_.rows(), options_.seed, epoch);
  const auto start = std::chrono::steady_clock::now();
  const int64_t first = done % steps_per_epoch_ * plan_.samples_per_step;
  const Rows rows = rows_from(first);
  StepReport report{done + 1, epoch, std::ssize(rows)};
  report.learning_rate = schedule_.rate(report.step);
  report.loss = learn_from(step, rows, rows_from(first + report.samples), report);
  if (!std::isfinite(report.loss)) {
    const std::string culprit = examples_.find_non_finite(rows);
    fail("the loss became {} at step {}, so training stopped; {}", std::isnan(report.loss) ? "NaN" : "infinite",
         report.step,
         culprit.empty() ? "try a lower learning rate, or clip the gradients" : culprit + ": correct the data");
  }
  ++standing_.result.steps;
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

double Loop::learn_from(Step& step, Rows rows, Rows next_rows, const StepReport& report) {
  const std::vector<Rows> pieces = own_pieces(rows);
  if (pieces.empty()) return step.update(report.learning_rate);
  const Augmentation augmentation{options_.seed, report.epoch};
  const auto gather = [&](Rows piece, Rows following, int64_t number) -> const Batch& {
    const Batch& batch = examples_.gather_for_step(piece, augmentation, number);
    examples_.expect(following, augmentation);
    return batch;
  };
  for (size_t i = 0; i + 1 < pieces.size(); ++i) {
    const Batch& batch = gather(pieces[i], pieces[i + 1], report.step);
    feeding_step(report.step, [&] { step.accumulate(batch); });
  }

  const std::vector<Rows> next_pieces = own_pieces(next_rows);
  const Rows next = next_pieces.empty() ? Rows() : next_pieces[0];
  const auto upload_next = [&] {
    try {
      if (!next.empty()) uploaded_ = &step.upload(gather(next, piece_after(next, examples_.rows()), report.step + 1));
    } catch (const InputError&) {
      uploaded_ = nullptr;  // its own step will meet the fault again, and report it
    }
  };
  const Batch* uploaded = std::exchange(uploaded_, nullptr);
  const Batch& last = uploaded != nullptr ? *uploaded : gather(pieces.back(), next, report.step);
  return feeding_step(report.step, [&] { return step.take(last, report.learning_rate, upload_next); });
}

Loop::Rows Loop::rows_from(int64_t first) const {
  return Rows(examples_.rows()).subspan(first, std::min(plan_.samples_per_step, plan_.samples - first));
}

std::vector<Loop::Rows> Loop::own_pieces(Rows rows) const {
  std::vector<Rows> pieces;
  const Rows walked = needs_whole_pieces_ ? share_of(rows, examples_.piece(), replicas_) : rows;
  for_each_piece(walked, examples_.piece(), [&](Rows piece) {
    if (const Rows own = needs_whole_pieces_ ? piece : share_of(piece, 1, replicas_); !own.empty())
      pieces.push_back(own);
  });
  return pieces;
}

void Loop::validate(Learner& learner, int64_t epoch) {
  if (task_.validation() == nullptr) return;
  TrainResult& result = standing_.result;
  const Score score = learner.evaluate(*task_.validation(), replicas_);
  if (options_.on_validation) options_.on_validation({result.steps, epoch, score});
  if (epoch == 0) result.before = score;
  if (options_.early_stopping == 0) {
    result.after = score;
  } else if (!result.after || score.loss < result.after->loss) {
    result.after = score;
    result.best_epoch = epoch;
    standing_.best.clear();  // so that there are never two
    standing_.best = learner.step().weights();
  }
}

void Loop::save(const Step& step) {
  if (checkpoints_ && std::exchange(saved_step_, standing_.result.steps) != standing_.result.steps)
    checkpoints_->save(step, standing_);
}

Network Loop::outcome(const Learner& learner) const {
  return standing_.best.empty() ? learner.network() : learner.network_with(standing_.best);
}

void Loop::require_finite(const Network& trained, int64_t steps) const {
  for (const size_t position : task_.chosen()) {
    if (steps > 0 && first_non_finite(trained.weights[position])) {
      fail("the weight '{}' holds NaN or infinity after step {}; try a lower learning rate, or clip the gradients",
           trained.file->weights()[position].name, steps);
    }
  }
}

}  // namespace burnish::train
