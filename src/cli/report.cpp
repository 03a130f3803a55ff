#include "cli/report.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "burnish/detail/front_ends.h"
#include "cli/report_html.h"
#include "cli/report_tables.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

// Calls `listener` before whatever `callback` did.
template <class Event, class Listener>
void prepend(std::function<void(const Event&)>& callback, Listener listener) {
  callback = [listener, rest = callback](const Event& event) {
    listener(event);
    if (rest) rest(event);
  };
}

std::string figure(std::string_view label, const std::string& value, const std::string& remark = "") {
  return fmt::format("<div><span>{}</span><b>{}</b><span>{}</span></div>", label, value, remark);
}

std::string accuracy_text(const Score& score) { return score.accuracy ? percent_text(*score.accuracy) : ""; }

}  // namespace

void Report::listen(TrainOptions& options) {
  options.profile = true;
  optimizer_ = options.optimizer;
  schedule_ = options.schedule;
  prepend(options.on_note, [this](const std::string& note) { notes_.push_back(note); });
  prepend(options.on_start, [this](const TrainPlan& plan) { plan_ = plan; });
  prepend(options.on_validation, [this](const ValidationReport& report) { validations_.push_back(report); });
  options.on_step = [this, rest = options.on_step](const StepReport& step) {
    add_step(step);
    return !rest || rest(step);
  };
}

void Report::add_step(const StepReport& step) {
  losses_.add(static_cast<double>(step.step), step.loss);
  rates_.add(static_cast<double>(step.step), step.learning_rate);
  samples_ += step.samples;
  seconds_ += step.seconds;
}

std::string Report::summary(const TrainResult& result) const {
  std::string html;
  if (result.after) {
    const auto before = [&](const std::string& value) { return result.before ? "from " + value : ""; };
    const Score first = result.before.value_or(Score());
    if (result.after->accuracy)
      html += figure("Validation accuracy", accuracy_text(*result.after), before(accuracy_text(first)));
    html += figure("Validation loss", loss_text(result.after->loss), before(loss_text(first.loss)));
  }
  const std::string ending = result.stopped      ? "interrupted"
                             : result.best_epoch ? fmt::format("kept epoch {}", *result.best_epoch)
                                                 : "";
  html += figure("Steps", count_text(result.steps), ending);
  if (seconds_ > 0) {
    const auto speed = static_cast<double>(samples_) / seconds_;
    html +=
        figure("Time in steps", seconds_ < 1 ? fmt::format("{:.0f} ms", 1e3 * seconds_) : duration_text(seconds_),
               (speed >= 100 ? count_text(std::llround(speed)) : fmt::format("{:.3g}", speed)) + " samples a second");
  }
  return "<div class=figures>" + html + "</div>";
}

std::string Report::curves() const {
  Series loss{"validation", true}, accuracy{"validation", true};
  for (const auto& [step, epoch, score] : validations_) {
    loss.points.push_back({static_cast<double>(step), score.loss});
    if (score.accuracy) accuracy.points.push_back({static_cast<double>(step), 100 * *score.accuracy});
  }
  const std::string training =
      losses_.width() == 1 ? "training" : fmt::format("training, means of {} steps", losses_.width());
  return section("Curves", "<div class=charts>" + chart("Loss", {{training, false, losses_.points()}, loss}) +
                               chart("Accuracy, %", {accuracy}) +
                               chart("Learning rate", {{"", false, rates_.points()}}) + "</div>");
}

std::string Report::scores() const {
  if (validations_.empty()) return "";
  Rows rows{{"Epoch", "Step", "Loss", "Accuracy"}};
  for (const auto& [step, epoch, score] : validations_) {
    rows.push_back({count_text(epoch), count_text(step), loss_text(score.loss), accuracy_text(score)});
  }
  return "<details><summary>Validation scores by epoch</summary>" + table(rows, "rrrr") + "</details>";
}

std::string Report::settings() const {
  std::string html = table(
      {{},
       {"Loss", escaped(plan_.loss)},
       {"Optimizer",
        escaped(fmt::format("{} at a learning rate of {:g} ({})", optimizer_, plan_.learning_rate, schedule_))},
       {"Data", fmt::format("{}, {} a step", count_text(plan_.samples, "sample"), count_text(plan_.samples_per_step))},
       {"Weights", fmt::format("{} trained, {} fixed", count_text(plan_.trained_numbers, "number"),
                               count_text(plan_.frozen_numbers))},
       {"Machine",
        fmt::format("{} of memory, {}", bytes_text(plan_.memory_bytes), count_text(plan_.threads, "thread"))}},
      "ll");
  for (const std::string& note : notes_) html += "<p class=remark>Note: " + escaped(note) + "</p>";
  return section("The run", html);
}

void Report::save(const std::string& path, const TrainResult& result) const {
  const Score* last = result.after ? &*result.after : validations_.empty() ? nullptr : &validations_.back().score;
  std::string html = page(model_ + " trained on " + data_, summary(result) + curves() + scores() +
                                                               confusion_section(last, plan_.classes) +
                                                               kernel_section(result.kernels) + settings());
  detail::save_file(path, [&] { return std::exchange(html, ""); });
}

}  // namespace burnish::cli
