#include "train/loop.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "runtime/transfer.h"

namespace burnish::train {
namespace {

constexpr const char* kAdviceOnDivergence = "try a lower learning rate, or clip the gradients";

// Scores from a checkpoint of version 1 have few metrics, and some tasks name none.
bool have_main_metric(const Score& score, const Score& other) {
  return score.metrics.contains(score.main_metric) && other.metrics.contains(score.main_metric);
}

bool is_finite(const Array& weight) {
  if (weight.dtype() == DType::Float32) {
    // Without a branch, so that it is vectorised.
    constexpr uint32_t kExponent = 0x7F800000;
    uint32_t worst = 0;
    for (const uint32_t bits : std::span(weight.data<uint32_t>(), weight.size()))
      worst = std::max(worst, bits & kExponent);
    return worst != kExponent;
  }
  return std::ranges::all_of(weight.to_vector<Complex>(), [](Complex value) { return std::isfinite(std::abs(value)); });
}

class Running {
 public:
  Running(const Loop& loop, Progress progress)
      : loop_(loop),
        options_(loop.options),
        ending_{std::move(progress)},
        saved_step_(result().steps),
        pacer_(loop.pacing, ending_.progress.pace, result().steps, loop.replicas) {}

  Ending run() && {
    try {
      take_epochs();
      require_finite_weights();
      ending_.was_still_improving = !result().stopped && pacer_.was_still_improving();
    } catch (...) {
      ending_.failure = std::current_exception();
      ending_.has_good_weights = ending_.has_good_weights && !first_bad_weight();
    }
    if (ending_.has_good_weights) save();
    ending_.is_checkpointed = loop_.save_checkpoint && saved_step_ == result().steps && is_saved_;
    if (result().stopped || ending_.failure) compare_last_weights();
    return std::move(ending_);
  }

 private:
  TrainResult& result() { return ending_.progress.result; }

  // A run that ends early keeps its best epoch, unless the steps since have done better.
  void compare_last_weights() {
    if (options_.early_stopping == 0) return result().after.reset();
    const bool is_resumed_later = result().interruption == Interruption::Suspend && loop_.save_checkpoint;
    if (is_resumed_later || !ending_.has_good_weights || !ending_.progress.last_step ||
        (ending_.failure && loop_.replicas.size() > 1))
      return;
    try {
      validate(ending_.progress.last_step->epoch);
    } catch (...) {
      if (!ending_.failure) ending_.failure = std::current_exception();
    }
  }

  // A checkpoint comes before the validation that follows its step, so that a run that is made longer is the same as
  // one that was that long from the start.
  void take_epochs() {
    int64_t epoch = loop_.sampler.seek(result().steps);
    if (result().steps == 0) end_epoch(0);
    for (bool has_steps = result().steps > 0; pacer_.last_step() > 0 && loop_.last_epoch > 0;
         ++epoch, has_steps = false, loop_.sampler.next_epoch()) {
      for (; result().steps < pacer_.last_step() && take_step(epoch); has_steps = true) {
        if (result().stopped) return;
        if (options_.checkpoint_every > 0 && result().steps % options_.checkpoint_every == 0) save_if_finite();
      }
      if (!has_steps)
        reject(
            "the batches ran out before epoch {}; give some that start again, such as a list, or train for one epoch",
            epoch);
      if (options_.checkpoint_every == 0 || result().steps == pacer_.last_step()) save_if_finite();
      end_epoch(epoch);
      const bool has_waited = result().best_epoch && epoch - *result().best_epoch >= options_.early_stopping;
      if (result().steps == pacer_.last_step() || epoch == loop_.last_epoch || has_waited) return;
    }
  }

  void end_epoch(int64_t epoch) {
    const TimeBudget clock;
    if (const std::optional<Score> score = validate(epoch))
      pacer_.after_validation({result().steps, epoch, *score}, clock.spent());
  }

  // False at the end of an epoch.
  bool take_step(int64_t epoch) {
    const auto start = std::chrono::steady_clock::now();
    const std::optional<StepData> data = loop_.sampler.peek();
    if (!data) return false;
    StepReport report{result().steps + 1, epoch, data->samples};
    report.learning_rate = loop_.schedule.rate(report.step) *
                           std::min(pacer_.rate_share(report.step),
                                    cooldown_share(report.step, loop_.pacing.last_step, options_.cooldown));
    Loss loss = loop_.trainer.step(data->batches, report.learning_rate);
    if (!std::isfinite(loss.mean)) fail_on_loss(loss.mean, report.step, data->find_non_finite());
    report.loss = loss.mean;
    report.terms = std::move(loss.terms);
    if (!first_loss_) first_loss_ = report.loss;
    loop_.sampler.advance();
    result().steps = report.step;
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    ending_.progress.last_step = report;
    pacer_.after_step(report);

    const bool is_stopped = options_.on_step && !options_.on_step(report);
    const Interruption asked = options_.interruption ? options_.interruption() : Interruption::None;
    result().stopped = any(loop_.replicas, is_stopped || asked != Interruption::None);
    if (result().stopped) result().interruption = std::ranges::max(gather(loop_.replicas, asked));
    return true;
  }

  // Weights that still do well on a sound batch are worth keeping: then it is this batch that they cannot take.
  [[noreturn]] void fail_on_loss(double loss, int64_t step, const std::string& culprit) {
    constexpr double kDiverged = 10;
    ending_.has_good_weights =
        !first_loss_ || loop_.trainer.measure(loop_.sampler.example()) <= kDiverged * (std::abs(*first_loss_) + 1);
    fail("the loss became {} at step {}, so training stopped; {}", std::isnan(loss) ? "NaN" : "infinite", step,
         culprit.empty() ? kAdviceOnDivergence : culprit + ": correct the data");
  }

  std::optional<size_t> first_bad_weight() const {
    const Arrays weights = loop_.trainer.stored_weights();
    const auto found =
        std::ranges::find_if_not(weights, [](const Array& weight) { return is_finite(runtime::to_host(weight)); });
    return found == weights.end() ? std::nullopt : std::optional(loop_.trainer.trainable()[found - weights.begin()]);
  }

  // An update can leave NaN in a weight with no loss to show it.
  void require_finite_weights() {
    if (const auto position = result().steps > 0 ? first_bad_weight() : std::nullopt) {
      fail("the weight '{}' holds NaN or infinity after step {}; {}",
           loop_.trainer.structure().parameters[*position].info.name, result().steps, kAdviceOnDivergence);
    }
  }

  std::optional<Score> validate(int64_t epoch) {
    if (!loop_.validate) return std::nullopt;
    Score score;
    try {
      score = loop_.validate();
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      if (epoch == 0) throw;
      ending_.has_good_weights = false;
      fail("after epoch {}: {}; {}", epoch, error.what(), kAdviceOnDivergence);
    }
    if (epoch == 0) result().before = score;
    if (options_.early_stopping == 0) {
      result().after = score;
    } else if (!result().after || is_better(score, *result().after)) {
      result().after = score;
      result().best_epoch = epoch;
      ending_.progress.best.clear();  // so that there are never two
      ending_.progress.best = loop_.trainer.weights();
    }
    if (options_.on_validation) options_.on_validation({result().steps, epoch, score});
    return score;
  }

  void save_if_finite() {
    if (!loop_.save_checkpoint || saved_step_ == result().steps) return;
    require_finite_weights();
    save();
  }

  void save() {
    if (loop_.save_checkpoint && std::exchange(saved_step_, result().steps) != result().steps)
      is_saved_ = loop_.save_checkpoint(ending_.progress);
  }

  const Loop& loop_;
  const TrainOptions& options_;
  Ending ending_;
  int64_t saved_step_;
  Pacer pacer_;
  bool is_saved_ = true;
  std::optional<double> first_loss_;
};

}  // namespace

Ending Loop::run(Progress progress) const { return Running(*this, std::move(progress)).run(); }

bool is_better(const Score& score, const Score& best) {
  if (!have_main_metric(score, best)) return score.loss < best.loss;
  const double gain = score.metrics.at(score.main_metric) - best.metrics.at(score.main_metric);
  return gain == 0 ? score.loss < best.loss : (gain < 0) == score.lower_is_better;
}

bool is_far_worse(const Score& after, const Score& before) {
  constexpr double kLeastFall = 0.1, kRise = 1.5, kShareOfBaseline = 0.05;
  if (!(after.loss > before.loss)) return false;
  if (!have_main_metric(after, before)) return after.loss - before.loss > std::abs(before.loss) + kLeastFall;
  const double then = before.metrics.at(after.main_metric);
  const double now = after.metrics.at(after.main_metric);
  // A share of n samples has a standard error of at most 0.5 / sqrt(n).
  if (!after.lower_is_better)
    return then - now > std::max(kLeastFall, 1.5 / std::sqrt(static_cast<double>(after.samples)));
  const auto baseline = after.baseline.find(after.main_metric);
  return now > kRise * then && (baseline == after.baseline.end() || now - then > kShareOfBaseline * baseline->second);
}

}  // namespace burnish::train
