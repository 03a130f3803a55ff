#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "tasks/supervised/supervised.h"

// Numbers for each sample.
namespace burnish::tasks {
namespace {

std::string recognise_regress(Job& job) {
  add_new_head(job);
  if (!job.targets.columns.empty())
    return fmt::format("the target {} holds measurements", feed::names_of(job.targets.columns));
  if (job.purpose != Purpose::Predict) return {};
  if (job.config()["problem_type"].text_or("") == "regression") return "config.json says so";
  return sample_lengths(job.output().shape()).empty() ? "the model gives one number for each sample" : "";
}

class Regress final : public SupervisedTask {
 public:
  explicit Regress(Job& job) : SupervisedTask(job, "mse") {
    require_no_class_options(job);
    width_ = job.output().rank() == 2 ? job.output().dim(1) : 1;
    target_names_ =
        job.recorded && job.recorded->task == "regress" ? job.recorded->targets : std::vector<std::string>();
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const auto [x, y] = arranged(outputs, targets);
    NamedValues summary{{"value", x}};
    if (y && y.size() == x.size()) summary["truth"] = y;
    return summary;
  }

  // Each of a few outputs has sums of its own, as each has its own mean. The pixels of a picture share theirs.
  void tally(const Outcome& outcome, Tally& tally) const override {
    if (!outcome.results.contains("truth")) return;
    const Array& values = outcome.results.at("value");
    const Array& truths = outcome.results.at("truth");
    tally.sums.resize(kSums * width_);
    for (int64_t i = 0; i < values.size(); ++i) {
      const auto truth = truths.get<double>(i);
      const double error = values.get<double>(i) - truth;
      double* sums = &tally.sums[kSums * (i % width_)];
      sums[kCount] += 1;
      sums[kAbsoluteErrors] += std::abs(error);
      sums[kSquaredErrors] += error * error;
      sums[kTruths] += truth;
      sums[kSquaredTruths] += truth * truth;
    }
  }

  // r2 is scikit-learn's: the mean of each output's.
  void score(const Tally& tally, Score& score) const override {
    if (tally.sums.empty()) return;  // a loss of the user's own may take a target of any shape
    double count = 0, absolute = 0, squared = 0, spread = 0, r2 = 0;
    for (int64_t i = 0; i < width_; ++i) {
      const double* sums = &tally.sums[kSums * i];
      const double deviations = std::max(sums[kSquaredTruths] - sums[kTruths] * sums[kTruths] / sums[kCount], 0.0);
      count += sums[kCount];
      absolute += sums[kAbsoluteErrors];
      squared += sums[kSquaredErrors];
      spread += deviations;
      const bool is_constant = deviations <= 1e-14 * sums[kSquaredTruths];
      r2 += !is_constant ? 1 - sums[kSquaredErrors] / deviations : sums[kSquaredErrors] == 0 ? 1 : 0;
    }
    score.metrics = {
        {"mae", absolute / count}, {"rmse", std::sqrt(squared / count)}, {"r2", r2 / static_cast<double>(width_)}};
    // With another loss, that is what its user wants least of.
    if (loss_name_ == "mse" || loss_name_ == "l1") score.main_metric = loss_name_ == "l1" ? "mae" : "rmse";
    score.lower_is_better = true;
    score.baseline_name = "the mean";
    score.baseline = {{"rmse", std::sqrt(spread / count)}, {"r2", 0}};
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    const Array& values = outcome.results.at("value");
    const int64_t each = values.size() / std::ssize(outcome.batch.samples);
    std::vector<Answer::Fields> answers;
    for (const int64_t sample : outcome.batch.samples) {
      Answer::List numbers;
      for (int64_t i = 0; i < each; ++i) {
        const auto value = values.get<double>(std::ssize(answers) * each + i);
        if (!std::isfinite(value))
          reject("{}: the model gives {} for row {} (rows count from 0); correct the data", outcome.loader.table.source,
                 value, sample);
        numbers.push_back(values.dtype() == DType::Float64 ? Answer{value} : Answer{static_cast<float>(value)});
      }
      answers.push_back({{"value", each == 1 ? numbers[0] : Answer{numbers}}});
    }
    return answers;
  }

 private:
  enum Sum : uint8_t { kCount, kAbsoluteErrors, kSquaredErrors, kTruths, kSquaredTruths, kSums };

  // Columns that the model was trained on go by their names, in whatever order they are given.
  data::Dense read_target(const feed::Columns& given) const override {
    feed::Columns columns = given;
    std::ranges::stable_sort(
        columns, {}, [&](const data::Column* column) { return std::ranges::find(target_names_, column->name); });
    return checked_numbers(columns);
  }

  int64_t width_;
  std::vector<std::string> target_names_;
};

std::unique_ptr<Task> make_regress(Job& job) {
  add_new_head(job);
  job.require_target();
  return std::make_unique<Regress>(job);
}

}  // namespace

TaskKind regress_task() { return {"regress", recognise_regress, make_regress}; }

}  // namespace burnish::tasks
