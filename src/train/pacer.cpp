#include "train/pacer.h"

#include <algorithm>

#include "core/shape.h"

namespace burnish::train {

double cooldown_share(int64_t step, int64_t last_step, int64_t cooldown) {
  const int64_t left = last_step - step + 1;
  return left >= cooldown ? 1 : static_cast<double>(left) / static_cast<double>(cooldown);
}

// A resumed run has a budget of its own, so an end that time forced on the earlier one no longer holds.
Pacer::Pacer(const Plan& plan, Pace& pace, int64_t steps_done, distributed::Group& replicas)
    : plan_(plan), pace_(pace), replicas_(replicas) {
  const bool holds = pace.ends_for_time ? plan.time.is_limited() && steps_done < pace.last_step : plan.patience > 0;
  if (holds && steps_done <= pace.last_step) return;
  pace.last_step = pace.cooldown = 0;
  pace.ends_for_time = false;
}

int64_t Pacer::last_step() const {
  return std::min({plan_.last_step, pace_.last_step > 0 ? pace_.last_step : INT64_MAX, out_of_time_at_});
}

double Pacer::rate_share(int64_t step) const {
  return pace_.last_step > 0 ? cooldown_share(step, pace_.last_step, pace_.cooldown) : 1;
}

void Pacer::end_after(int64_t step, int64_t more_steps) {
  pace_.cooldown = more_steps;
  pace_.last_step = step + more_steps;
}

void Pacer::after_step(const StepReport& report) {
  constexpr double kForSaving = 0.03, kSlack = 0.9;
  if (report.step > plan_.last_step / 2)
    (report.step > plan_.last_step / 4 * 3 ? last_quarter_ : third_quarter_).add(report.loss);
  if (!plan_.time.is_limited()) return;
  if (++steps_taken_ == 2) step_seconds_ = {};  // the first is slow
  step_seconds_.add(report.seconds);
  const double seconds = plan_.time.left() - 1.5 * validation_seconds_ - kForSaving * plan_.time.total();
  const double each = step_seconds_.value() + validation_seconds_ / static_cast<double>(plan_.steps_per_epoch);
  const double affordable = std::ranges::min(gather(replicas_, std::clamp(seconds / each, 0.0, 1e15)));
  affordable_steps_ = static_cast<int64_t>(kSlack * affordable);
  if (affordable < 1) out_of_time_at_ = report.step;
  const bool falls_short = report.step + static_cast<int64_t>(affordable) < plan_.last_step;
  if (pace_.last_step == 0 && falls_short && 3 * affordable_steps_ <= report.step) {
    end_after(report.step, affordable_steps_);
    pace_.ends_for_time = true;
  }
}

// A metric on few samples moves in jumps, so a clear fall of the loss counts too, until next to none is left.
bool Pacer::improves(const Score& score) {
  constexpr double kGain = 0.002, kNegligibleLoss = 1e-3;
  if (std::isnan(pace_.first_loss)) pace_.first_loss = score.loss;
  const bool lowers_loss = !(score.loss >= pace_.best_loss - 2 * kGain * std::abs(pace_.best_loss));
  if (lowers_loss) pace_.best_loss = score.loss;
  const auto found = score.metrics.find(score.main_metric);
  if (found == score.metrics.end()) return lowers_loss;
  const double metric = score.lower_is_better ? -found->second : found->second;
  const bool raises_metric = !(metric <= pace_.best_metric + kGain * std::abs(pace_.best_metric));
  if (raises_metric) pace_.best_metric = metric;
  return raises_metric || (lowers_loss && score.loss > kNegligibleLoss * pace_.first_loss);
}

void Pacer::after_validation(const ValidationReport& report, double seconds) {
  validation_seconds_ = seconds;
  has_just_improved_ = improves(report.score);
  if (has_just_improved_) pace_.improved_epoch = report.epoch;
  if (plan_.patience == 0 || pace_.last_step > 0 || report.epoch == 0) return;
  const int64_t patience = std::max(plan_.patience, plan_.grows_patient ? report.epoch / 2 : 0);
  const int64_t cooldown = ceil_div(report.epoch, 4) * plan_.steps_per_epoch;
  const int64_t left = plan_.last_step - report.step;
  if (report.epoch - pace_.improved_epoch >= patience || cooldown >= left)
    end_after(report.step, std::min({cooldown, left, affordable_steps_}));
}

bool Pacer::was_still_improving() const {
  constexpr double kFall = 0.03, kLeastSteps = 4;
  return plan_.patience == 0 && has_just_improved_ && third_quarter_.count >= kLeastSteps &&
         last_quarter_.count >= kLeastSteps &&
         last_quarter_.value() < third_quarter_.value() - kFall * std::abs(third_quarter_.value());
}

}  // namespace burnish::train
