#include "train/automatic.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "data/text.h"
#include "train/schedule.h"

namespace burnish::train {
namespace {

constexpr int64_t kMostEpochs = 2000;
constexpr double kSearchShareOfTime = 0.25;

class RateTrials {
 public:
  explicit RateTrials(const RateSearch& search)
      : search_(search),
        start_(search.trainer.copied_state()),
        steps_(search.is_large ? std::clamp<int64_t>(search.steps_per_epoch / 2, 16, 50)
                               : std::clamp<int64_t>(2 * search.steps_per_epoch, 150, 500)),
        deadline_(search.time.spent() + kSearchShareOfTime * search.time.total()) {}

  int64_t steps() const { return steps_; }

  /// Infinite for a rate that diverges, and absent once the search is out of time.
  std::optional<double> loss_at(double factor) const {
    const std::optional<double> loss = run(rate_times(search_.rate, factor));
    search_.trainer.restore(start_, 0);
    return loss;
  }

 private:
  std::optional<double> run(double rate) const {
    constexpr int64_t kSamplesForLarge = 256, kSamplesForSmall = 2048;
    const Schedule schedule("linear", rate, steps_ / 5, steps_);
    Sampler& sampler = search_.sampler;
    sampler.seek(0);
    for (int64_t step = 1; step <= steps_; ++step, sampler.advance()) {
      if (search_.time.is_limited() && any(search_.replicas, search_.time.spent() > deadline_)) return std::nullopt;
      if (!sampler.peek()) sampler.next_epoch();
      if (!std::isfinite(search_.trainer.step(sampler.peek()->batches, schedule.rate(step)).mean)) return INFINITY;
    }
    try {
      return search_.validation_loss(search_.is_large ? kSamplesForLarge : kSamplesForSmall);
    } catch (const InputError&) {
      throw;
    } catch (const Error&) {
      return INFINITY;
    }
  }

  const RateSearch& search_;
  StepState start_;
  int64_t steps_;
  double deadline_;
};

}  // namespace

TrainOptions with_open_length(TrainOptions options, int64_t samples, bool has_validation_data) {
  constexpr double kLeastHeld = 100, kMostHeld = 5000, kUsualShare = 0.1, kLargestShare = 0.2;
  if (!has_validation_data && options.validation_share == 0) {
    const auto rows = static_cast<double>(samples);
    const double share = std::min({std::max(kUsualShare, kLeastHeld / rows), kLargestShare, kMostHeld / rows});
    options.validation_share = *data::parse_number(fmt::format("{:.1g}", share));
  }
  options.epochs = options.early_stopping = kMostEpochs;
  options.schedule = "constant";
  return options;
}

int64_t automatic_warmup(int64_t steps_per_epoch, const TimeBudget& time) {
  return std::clamp<int64_t>(steps_per_epoch / 2, 5, time.is_limited() ? 20 : 100);
}

// A small model's steps are cheap, and it may cross a long plateau.
int64_t automatic_patience(int64_t steps_per_epoch, bool is_large) {
  constexpr int64_t kStepsForLarge = 50, kStepsForSmall = 1000, kLongEpoch = 200, kMost = 100;
  const int64_t least = !is_large ? 4 : steps_per_epoch >= kLongEpoch ? 1 : 2;
  return std::clamp(ceil_div(is_large ? kStepsForLarge : kStepsForSmall, steps_per_epoch), least, kMost);
}

double rate_times(double rate, double factor) {
  return factor == 1 ? rate : data::parse_number(fmt::format("{:.12g}", rate * factor)).value_or(rate * factor);
}

// A short run favours a high rate, so each step away from the default must earn its place.
double RateSearch::best_factor(const Notes& notes) const {
  constexpr double kMargin = 0.01;
  constexpr std::array kHigher{3.0, 10.0, 30.0}, kLower{0.3, 0.1, 0.03};
  const RateTrials trials(*this);
  std::vector<std::string> tried;
  double best = 1, least = INFINITY;
  const auto wins = [&](double factor) {
    const std::optional<double> loss = trials.loss_at(factor);
    if (!loss) return false;
    tried.push_back(fmt::format("{:.4g} at {:g}", *loss, rate * factor));
    if (std::isfinite(least) && *loss >= least - kMargin * std::abs(least)) return false;
    best = factor;
    least = *loss;
    return true;
  };
  if (wins(1) && std::isfinite(least)) {
    // A large model that is not pretrained needs far more than its default.
    for (const double factor : std::span(kHigher).first(is_large ? 3 : 2)) {
      if (!wins(factor)) break;
    }
  }
  for (size_t i = 0; best <= 1 && i < kLower.size() && wins(kLower[i]);) ++i;
  note(notes, tried.size() < 2
                  ? std::string("there is no time to try other learning rates")
                  : fmt::format("the learning rate is {:g}: trials of {} steps gave a validation loss of {}",
                                rate * best, trials.steps(), fmt::join(tried, ", ")));
  return best;
}

std::string options_to_repeat(const TrainOptions& settled, const Pace& pace, int64_t steps_per_epoch,
                              const std::string& rate) {
  const int64_t epochs = ceil_div(pace.last_step, steps_per_epoch);
  std::string text = pace.last_step % steps_per_epoch == 0 ? fmt::format("--epochs {}", epochs)
                                                           : fmt::format("--steps {}", pace.last_step);
  text += fmt::format(" {} --schedule constant --warmup {} --cooldown {} --early-stopping {}", rate, *settled.warmup,
                      pace.cooldown, epochs);
  return settled.validation_share > 0 ? fmt::format("{} --validate {}", text, settled.validation_share) : text;
}

}  // namespace burnish::train
