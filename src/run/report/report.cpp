#include "run/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "burnish/detail/text.h"
#include "core/atomic_file.h"
#include "run/report/html.h"
#include "run/report/tables.h"

namespace burnish::run {
namespace {

using detail::loss_text;
using detail::metric_text;

std::string figure(std::string_view label, const std::string& value, const std::string& remark = "") {
  return fmt::format("<div><span>{}</span><b>{}</b><span>{}</span></div>", label, value, remark);
}

std::string classes_section(const Score& score) {
  constexpr size_t kMostClasses = 30;
  if (score.classes.empty()) return "";
  Rows rows = detail::hardest_classes(score, kMostClasses);
  for (std::vector<std::string>& row : rows) row[0] = escaped(row[0]);
  return section("Classes",
                 "<p class=remark>The hardest first.</p>" + table(rows, "l" + std::string(rows[0].size() - 1, 'r')));
}

}  // namespace

Report::Report(const std::string& model, const std::string& data, const std::vector<std::string>& other_paths,
               const TrainOptions& options)
    : Report(model, data, other_paths) {
  optimizer_ = options.optimizer;
}

Report::Report(const std::string& model, const std::string& data, const std::vector<std::string>& other_paths) {
  std::vector<std::string> paths = other_paths;
  paths.insert(paths.end(), {model, data});
  for (std::string& path : paths) {
    while (path.ends_with('/')) path.pop_back();
    // The files that come with a model may lie one folder up.
    for (auto folder = std::filesystem::path(path).parent_path(); folder.has_relative_path();
         folder = folder.parent_path())
      folders_.push_back(folder.string() + '/');
  }
  std::ranges::sort(folders_, std::greater(), &std::string::size);
  model_ = without_folders(model);
  data_ = without_folders(data);
}

std::string Report::without_folders(std::string text) const {
  for (const std::string& folder : folders_) {
    for (size_t at = text.find(folder); at != std::string::npos; at = text.find(folder, at))
      text.erase(at, folder.size());
  }
  return text;
}

void Report::add_validation(const ValidationReport& report) {
  if (!validations_.empty())
    validations_.back().score = {.loss = validations_.back().score.loss, .metrics = validations_.back().score.metrics};
  validations_.push_back(report);
}

void Report::add_step(const StepReport& step) {
  losses_.add(static_cast<double>(step.step), step.loss);
  rates_.add(static_cast<double>(step.step), step.learning_rate);
  samples_ += step.samples;
  seconds_ += step.seconds;
}

std::string Report::summary(const TrainResult& result, const std::string& ending) const {
  std::string html;
  std::string remark = "<p class=remark>Scores need validation data: give --validate.</p>";
  if (!validations_.empty()) remark.clear();
  if (const std::optional<Score>& after = result.after) {
    const Score before = result.before.value_or(Score());
    for (const std::string& name : detail::metric_names(*after)) {
      html += figure("Validation " + name, metric_text(name, after->metrics.at(name)),
                     before.metrics.contains(name) ? "from " + metric_text(name, before.metrics.at(name)) : "");
    }
    html += figure("Validation loss", loss_text(after->loss), result.before ? "from " + loss_text(before.loss) : "");
    if (!after->baseline.empty())
      remark = "<p class=remark>For comparison, " + escaped(detail::baseline_text(*after)) + ".</p>";
  }
  if (!ending.empty())
    remark += "<p class=remark>The run ended with an error: " + escaped(without_folders(ending)) + "</p>";
  const std::string kept = result.best_epoch ? fmt::format("kept epoch {}", *result.best_epoch) : "";
  html += figure("Steps", count_text(result.steps), result.stopped ? "interrupted" : kept);
  if (seconds_ > 0) {
    const auto speed = static_cast<double>(samples_) / seconds_;
    html += figure(
        "Time in steps", seconds_ < 1 ? fmt::format("{:.0f} ms", 1e3 * seconds_) : detail::duration_text(seconds_),
        (speed >= 100 ? count_text(std::llround(speed)) : fmt::format("{:.3g}", speed)) + " samples a second");
  }
  return "<div class=figures>" + html + "</div>" + remark;
}

std::string Report::curves() const {
  Series loss{"validation", true}, metric{"validation", true};
  const std::string name = validations_.empty() ? "" : validations_.back().score.main_metric;
  for (const auto& [step, epoch, score] : validations_) {
    loss.points.push_back({static_cast<double>(step), score.loss});
    if (score.metrics.contains(name))
      metric.points.push_back({static_cast<double>(step), (name == "accuracy" ? 100 : 1) * score.metrics.at(name)});
  }
  const std::string training =
      losses_.width() == 1 ? "training" : fmt::format("training, means of {} steps", losses_.width());
  return section("Curves", "<div class=charts>" + chart("Loss", {{training, false, losses_.points()}, loss}) +
                               chart(name == "accuracy" ? "Accuracy, %" : name, {metric}) +
                               chart("Learning rate", {{"", false, rates_.points()}}) + "</div>");
}

std::string Report::scores() const {
  if (validations_.empty()) return "";
  const std::vector<std::string> names = detail::metric_names(validations_.back().score);
  Rows rows{{"epoch", "step", "loss"}};
  rows[0].insert(rows[0].end(), names.begin(), names.end());
  for (const auto& [step, epoch, score] : validations_) {
    rows.push_back({count_text(epoch), count_text(step), loss_text(score.loss)});
    for (const std::string& name : names)
      rows.back().push_back(score.metrics.contains(name) ? metric_text(name, score.metrics.at(name)) : "");
  }
  return "<details><summary>Validation scores by epoch</summary>" + table(rows, std::string(rows[0].size(), 'r')) +
         "</details>";
}

std::string Report::settings() const {
  std::string html = table(
      {{},
       {"Task", escaped(plan_.task)},
       {"Loss", escaped(without_folders(plan_.loss))},
       {"Optimizer",
        escaped(fmt::format("{} at a learning rate of {:g} ({})", optimizer_, plan_.learning_rate, plan_.schedule))},
       {"Data", fmt::format("{}, {} a step", count_text(plan_.samples, "sample"), count_text(plan_.samples_per_step))},
       {"Weights", fmt::format("{} trained, {} frozen", count_text(plan_.trainable_parameters, "parameter"),
                               count_text(plan_.frozen_parameters))},
       {"Machine",
        fmt::format("{} of memory, {}", detail::bytes_text(plan_.memory_bytes), count_text(plan_.threads, "thread"))}},
      "ll");
  return section("The run", html + notes());
}

std::string Report::notes() const {
  std::string html;
  for (const std::string& note : notes_) html += "<p class=remark>Note: " + escaped(note) + "</p>";
  return html;
}

void Report::save(const std::string& path, const TrainResult& result, const std::string& ending) const {
  const Score last = result.after.value_or(validations_.empty() ? Score() : validations_.back().score);
  AtomicFile file(path);
  file.write(page(model_ + " trained on " + data_, summary(result, ending) + curves() + scores() +
                                                       classes_section(last) + confusion_section(last, plan_.classes) +
                                                       gallery_section(gallery_) + kernel_section(result.kernels) +
                                                       settings()));
  file.commit();
}

void Report::save(const std::string& path, const Score& score, const std::vector<std::string>& classes) const {
  std::string figures;
  for (const std::string& name : detail::metric_names(score))
    figures += figure(name, metric_text(name, score.metrics.at(name)));
  figures += figure("loss", loss_text(score.loss)) + figure("samples", count_text(score.samples));
  const std::string baseline =
      score.baseline.empty() ? ""
                             : "<p class=remark>For comparison, " + escaped(detail::baseline_text(score)) + ".</p>";
  AtomicFile file(path);
  file.write(page(model_ + " scored on " + data_,
                  "<div class=figures>" + figures + "</div>" + baseline + classes_section(score) +
                      confusion_section(score, classes) + gallery_section(gallery_) +
                      section("The run", table({{}, {"Task", escaped(score.task)}}, "ll") + notes())));
  file.commit();
}

}  // namespace burnish::run
