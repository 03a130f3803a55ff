#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/errors.h"
#include "graph/builder.h"
#include "model/class_names.h"
#include "tasks/supervised/label_lists.h"
#include "tasks/supervised/supervised.h"
#include "tasks/supervised/thresholds.h"

// Any number of classes for each sample, each with a score of its own.
namespace burnish::tasks {
namespace {

bool has_several_classes(const ir::Value& output) {
  if (output.rank() == 3) return ends_in_dense_layer(output) && output.dim(2) > 1;
  return output.rank() > 1 && output.dim(1) > 1 && (output.rank() == 2 || output.dim(output.rank() - 1) > 1);
}

bool has_class_for_each_cell(Job& job) {
  const data::RowText texts = job.target()->texts();
  std::set<std::string> cells;
  for (int64_t row = 0; row < job.target()->rows(); ++row) cells.insert(canonical_label(texts(row)));
  return std::ssize(cells) == job.output().dim(usual_class_axis(job.output()));
}

std::string recognise_multi_label(Job& job) {
  add_new_head(job);
  if (job.options.own_loss || !has_several_classes(job.output())) return {};
  const Meaning meaning = meaning_of(job.output());
  if (job.targets.columns.empty()) {
    if (job.purpose != Purpose::Predict) return {};
    if (job.config()["problem_type"].text_or("") == "multi_label_classification") return "config.json says so";
    return meaning == Meaning::Sigmoids ? "the model ends in a Sigmoid for each class" : "";
  }
  if (job.target() != nullptr && holds_label_lists(*job.target(), false))
    return fmt::format("the target '{}' holds lists of labels", job.target()->name);
  // With an output for each different cell, the sets are classes of their own.
  if (job.target() != nullptr && joins_labels(*job.target()) &&
      std::ssize(labels_in_lists(*job.target()).names) <= job.output().dim(usual_class_axis(job.output())) &&
      !has_class_for_each_cell(job))
    return fmt::format("the target '{}' holds names that are joined in a cell", job.target()->name);
  if ((job.target() != nullptr && job.target()->as<data::Text>() != nullptr) || !pairs_with_each(job)) return {};
  if (!job.options.loss.empty()) return "the target has a number for each class";
  const data::Dense numbers = numbers_of(job.targets.columns);
  const bool is_one_hot = meaning != Meaning::Sigmoids &&
                          job.config()["problem_type"].text_or("") != "multi_label_classification" &&
                          rows_are_distributions(numbers);
  return all_values(numbers, is_flag) && !is_one_hot ? "the target says yes or no to each class" : "";
}

class MultiLabel final : public SupervisedTask {
 public:
  explicit MultiLabel(Job& job) : SupervisedTask(job, "bce") {
    if (job.output().rank() < 2)
      reject("{}: it gives {}, where a score for each class is needed; train it with --classes auto",
             job.network.file().name(), output_shape_);
    class_axis_ = usual_class_axis(job.output());
    classes_.count = job.output().dim(class_axis_);
    advice_ = job.network.head ? "" : ", or train the model with --classes auto";
    name_classes(job);
    // Further training outdates them.
    calibrates_ = job.purpose == Purpose::Train;
    thresholds_ = thresholds_from(calibrates_ ? "" : job.recorded_setting("multi-label", kThresholdsSetting),
                                  classes_.count, job.network.file().name());
    require_no_class_options(job);
    note_meaning(job);
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const auto [x, y] = arranged(outputs, targets);
    NamedValues summary{{"probabilities", ir::convert(ir::sigmoid(as_binary_logits(x, meaning_)), DType::Float32)}};
    const bool are_signs = criterion_ != nullptr && criterion_->targets == TargetKind::Signs;
    if (y) summary["truth"] = ir::greater(y, are_signs ? 0 : 0.5);
    return summary;
  }

  // After the classes' counts comes that of the rows of flags, and in training a histogram for each class.
  void tally(const Outcome& outcome, Tally& tally) const override {
    const Array& probabilities = outcome.results.at("probabilities");
    const bool* truths = outcome.results.at("truth").data<bool>();
    tally.sums.resize(histogram_at(calibrates_ ? classes_.count : 0));
    const int64_t rows = probabilities.size() / classes_.count;
    tally.sums[ClassCounts::kSumsPerClass * classes_.count] += static_cast<double>(rows);
    for (int64_t i = 0; i < probabilities.size(); ++i) {
      const int64_t position = i % classes_.count;
      const float probability = probabilities.data<float>()[i];
      ClassCounts::add(tally.sums, position, truths[i], probability > thresholds_[position]);
      if (calibrates_) ++tally.sums[histogram_at(position) + histogram_bin(probability, truths[i])];
    }
  }

  bool calibrates() const override { return calibrates_; }

  void calibrate(const Tally& tally, Recipe& recipe, Score& result, const Notes& notes) const override {
    Tally counted = tally;
    std::vector<float> thresholds;
    for (int64_t i = 0; i < classes_.count; ++i) {
      const Threshold best = best_threshold(std::span(tally.sums).subspan(histogram_at(i), kHistogramBins));
      thresholds.push_back(best.value);
      counted.sums[ClassCounts::kSumsPerClass * i + 1] = best.predicted;
      counted.sums[ClassCounts::kSumsPerClass * i + 2] = best.both;
    }
    score(counted, result);
    if (thresholds == thresholds_) return;
    recipe.settings[kThresholdsSetting] = fmt::format("{}", fmt::join(thresholds, ","));
    note(notes, fmt::format("each class has the threshold that suits the validation data, from {} to {}",
                            std::ranges::min(thresholds), std::ranges::max(thresholds)));
  }

  void score(const Tally& tally, Score& score) const override {
    ClassCounts::score(tally.sums, classes_, score);
    const double rows = tally.sums[ClassCounts::kSumsPerClass * classes_.count];
    double truly = 0, predicted = 0, both = 0, commonest = 0, present = 0;
    for (int64_t i = 0; i < classes_.count; ++i) {
      const double* counts = &tally.sums[ClassCounts::kSumsPerClass * i];
      truly += counts[0];
      predicted += counts[1];
      both += counts[2];
      commonest = std::max(commonest, counts[0]);
      present += counts[0] > 0 ? 1 : 0;
    }
    score.metrics["micro_f1"] = ClassCounts::f1(both, truly, predicted);
    score.main_metric = "micro_f1";
    score.baseline_name = "the commonest class";
    score.baseline = {{"micro_f1", ClassCounts::f1(commonest, truly, rows)},
                      {"macro_f1", ClassCounts::f1(commonest, commonest, rows) / std::max(present, 1.0)}};
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    const Array& probabilities = outcome.results.at("probabilities");
    if (probabilities.size() != std::ssize(outcome.batch.samples) * classes_.count)
      reject("the model gives classes for each position, {}; `burnish run` writes those", output_shape_);
    std::vector<Answer::Fields> answers;
    for (const int64_t sample : outcome.batch.samples) {
      Answer::List classes;
      Answer::List shares;
      for (int64_t i = 0; i < classes_.count; ++i) {
        const float probability = probabilities.data<float>()[std::ssize(answers) * classes_.count + i];
        if (std::isnan(probability))
          reject("{}: the model's scores for row {} are NaN (rows count from 0); correct the data",
                 outcome.loader.table.source, sample);
        if (probability <= thresholds_[i]) continue;
        classes.push_back(class_answer(classes_.names, i));
        shares.push_back({probability});
      }
      answers.push_back({{"classes", {classes}}, {"probabilities", {shares}}});
    }
    return answers;
  }

 private:
  int64_t histogram_at(int64_t position) const {
    return ClassCounts::kSumsPerClass * classes_.count + 1 + kHistogramBins * position;
  }

  void name_classes(Job& job) {
    classes_.names = known_class_names(job, classes_.count);
    if (classes_.names.empty() && job.purpose != Purpose::Predict)
      classes_.names = names_in_schema(job, classes_.count);
    if (classes_.names.empty() && job.purpose != Purpose::Predict) {
      if (job.target() == nullptr && std::ssize(job.targets.columns) == classes_.count) {
        for (const data::Column* column : job.targets.columns) classes_.names.push_back(column->name);
      } else if (job.target() != nullptr && holds_label_lists(*job.target(), true)) {
        const LabelSet labels = labels_in_lists(*job.target());
        if (!labels.are_indices_below(classes_.count) && std::ssize(labels.names) != classes_.count) {
          reject("{}: it has {} different labels, {}, but the model has {} classes; train it with --classes auto",
                 job.target()->place, labels.names.size(), labels.listed(), classes_.count);
        }
        if (!labels.are_indices_below(classes_.count)) classes_.names = labels.names;
      }
    }
    if (job.network.head) model::replace_classes(job.network, classes_.names, classes_.count);
    if (!classes_.names.empty()) model::name_classes(job.network, classes_.names);
  }

  // Columns that are named after the classes go by those names, in whatever order they are given.
  data::Dense read_target(const feed::Columns& given) const override {
    if (given.size() == 1 && holds_label_lists(*given[0], true)) return flags_of_lists(*given[0], classes_, advice_);
    feed::Columns columns = given;
    const auto match = classes_.matcher();
    const auto class_of = [&](const data::Column* column) { return match(canonical_label(column->name)); };
    if (!classes_.names.empty() &&
        std::ranges::all_of(columns, [&](const data::Column* column) { return class_of(column).has_value(); }))
      std::ranges::sort(columns, {}, class_of);
    return checked_numbers(columns);
  }

  Classes classes_;
  std::string advice_;
  std::vector<float> thresholds_;
  bool calibrates_ = false;
};

std::unique_ptr<Task> make_multi_label(Job& job) {
  add_new_head(job);
  job.require_target();
  return std::make_unique<MultiLabel>(job);
}

}  // namespace

TaskKind multi_label_task() { return {"multi-label", recognise_multi_label, make_multi_label}; }

}  // namespace burnish::tasks
