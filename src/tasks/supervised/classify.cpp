#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.h"
#include "data/text.h"
#include "graph/builder.h"
#include "model/class_names.h"
#include "ops/softmax.h"
#include "ops/vectors.h"
#include "tasks/choice.h"
#include "tasks/supervised/ranking.h"
#include "tasks/supervised/supervised.h"

// One class for each sample, or for each of its positions: from a score for each class, or from one score for two.
namespace burnish::tasks {
namespace {

constexpr int64_t kMostClassesInConfusion = 1000;

// The axis that labels of this shape choose along: the second, as in PyTorch, or the last. Where the shapes allow both,
// the last layer decides.
std::optional<int64_t> axis_of_labels(const ir::Value& output, const Shape& labels) {
  const int64_t last = output.rank() - 1;
  for (const int64_t axis : ends_in_dense_layer(output) ? Axes{last, 1} : Axes{1, last}) {
    if (axis > 0 && axis < output.rank() && output.dim(axis) > 1 &&
        sample_lengths(output.shape(), axis) == sample_lengths(labels))
      return axis;
  }
  return std::nullopt;
}

// A model that already gives shares, with no softmax to say so, is fitted to them as they are.
bool gives_shares_as_they_are(Job& job) {
  if (meaning_of(job.output()) != Meaning::Logits || job.network.head) return false;
  return rows_are_distributions(data::Dense::of(job.compute_output()));
}

std::string recognise_without_target(Job& job) {
  const ir::Value& output = job.output();
  const Meaning meaning = meaning_of(output);
  if (job.config()["problem_type"].text_or("") == "regression") return {};
  if (!ending_of(meaning).empty()) return fmt::format("the model ends in {}", ending_of(meaning));
  const int64_t count = output.dim(usual_class_axis(output));
  if (output.rank() < 2 || count < 2) return {};
  if (!known_class_names(job, count).empty()) return "the model's files name its classes";
  const bool is_named_so =
      job.recipe.outputs[0].find("logits") != std::string::npos || job.recipe.outputs[0].starts_with("prob");
  const bool sees_images = std::ranges::any_of(
      job.table.columns, [](const data::Column& column) { return column.as<data::Images>() != nullptr; });
  if (output.rank() == 2 && (is_named_so || sees_images || job.reads_text))
    return fmt::format("the model gives {} scores for each sample", count);
  return {};
}

std::string recognise_classify(Job& job) {
  add_new_head(job);
  if (job.targets.columns.empty()) return job.purpose == Purpose::Predict ? recognise_without_target(job) : "";
  if (job.options.own_loss) {
    const bool are_labels = job.target() != nullptr &&
                            (job.target()->as<data::Text>() != nullptr || !is_float(job.target()->dense().type.dtype));
    return are_labels && !pairs_with_each(job) && axis_of_labels(job.output(), target_shape(job))
               ? "the target holds labels"
               : "";
  }
  if (job.target() != nullptr && job.target()->as<data::Text>() != nullptr) {
    // A slip in a column of measurements is no class.
    const bool is_measure = pairs_with_each(job) && LabelSet::in(*job.target()).names.size() > 2 && !job.network.head;
    return is_measure ? "" : fmt::format("the target '{}' holds words", job.target()->name);
  }
  const data::Dense numbers = numbers_of(job.targets.columns);
  const auto is_whole = [](double value) { return value == std::floor(value); };
  if (!pairs_with_each(job)) {
    const bool fits = axis_of_labels(job.output(), numbers.type.shape).has_value();
    const bool are_labels =
        job.target() != nullptr &&
        (all_values(numbers, is_whole) ? fits || !is_float(numbers.type.dtype) : fits && job.network.head);
    return are_labels ? fmt::format("the target '{}' holds labels", job.target()->name) : "";
  }
  const Meaning meaning = meaning_of(job.output());
  if (meaning != Meaning::Sigmoids && rows_are_distributions(numbers))
    return gives_shares_as_they_are(job) ? "" : "each row of the target is a probability for each class";
  const bool is_mask = is_per_position(*job.targets.columns[0]) &&
                       (is_probability(meaning) || numbers.type.dtype == DType::UInt8) &&
                       all_values(numbers, [](double value) { return value == 0 || value == 255; });
  if (is_mask || all_values(numbers, is_flag)) return "the target says yes or no to each score";
  const bool has_two_labels = meaning == Meaning::Sigmoids && job.target() != nullptr &&
                              !all_values(numbers, is_share) && LabelSet::in(*job.target()).names.size() == 2;
  return has_two_labels ? "the model ends in Sigmoid, and the target has two labels" : "";
}

class Classify final : public SupervisedTask {
 public:
  Classify(Job& job, bool is_binary)
      : SupervisedTask(job, usual_loss(job, is_binary)), is_binary_(is_binary), top_(job.options.top) {
    const ir::Value& output = job.output();
    if (!is_binary_) class_axis_ = find_class_axis(job);
    classes_.count = is_binary_ ? 2 : output.dim(class_axis_);
    job.recipe.settings["class_axis"] = is_binary_ ? "none" : std::to_string(class_axis_);
    if (criterion_ != nullptr && criterion_->targets == TargetKind::Classes && is_binary_)
      reject("the model gives one number for each sample, and {} needs a score for each class; use bce or mse",
             loss_name_);
    advice_ = job.purpose != Purpose::Train ? ", or train the model on these classes first, with --classes auto"
              : job.network.head            ? ""
                                            : ", or give the model a new last layer with --classes auto";
    name_classes(job);
    criterion_ != nullptr && criterion_->targets == TargetKind::Classes ? weigh_classes(job)
                                                                        : require_no_class_options(job);
    note_meaning(job);
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    const auto [x, y] = arranged(outputs, targets);
    NamedValues summary;
    if (is_binary_) {
      const ir::Value logit = as_binary_logits(x, meaning_);
      summary["class"] = ir::convert(ir::greater(logit, 0), DType::Int64);
      if (purpose == Purpose::Predict) summary["probability"] = ir::sigmoid(ir::abs(logit));
      if (purpose == Purpose::Score && logit.size() == logit.dim(0)) summary["relevance"] = logit;
      const bool are_signs = criterion_ != nullptr && criterion_->targets == TargetKind::Signs;
      if (y) summary["truth"] = ir::convert(ir::greater(y, are_signs ? 0 : 0.5), DType::Int64);
      return summary;
    }
    const bool are_apart = loss_name_ == "bce";
    const ir::Value logits = are_apart ? as_binary_logits(x, meaning_) : as_class_logits(x, meaning_);
    summary["class"] = ir::argmax(logits, -1);
    if (purpose == Purpose::Predict) {
      const ir::Value all = are_apart ? ir::sigmoid(logits) : ir::softmax(logits, -1);
      summary["probability"] = ir::reduce(ir::Fn::Max, all, {logits.rank() - 1});
      if (top_ > 1 && classes_.count > 2 && all.size() == all.dim(0) * classes_.count) {
        summary["probabilities"] = ir::convert(all, DType::Float32);
        summary["logits"] = ir::convert(logits, DType::Float64);
      }
    }
    if (purpose == Purpose::Score && logits.shape() == Shape{logits.dim(0), 2})
      summary["relevance"] = ir::slice(logits, 1, 1, 1) - ir::slice(logits, 1, 0, 1);
    if (y) summary["truth"] = is_float(y.dtype()) ? ir::argmax(y, -1) : y;
    return summary;
  }

  void tally(const Outcome& outcome, Tally& tally) const override {
    const int64_t count = classes_.count;
    const int64_t first_cell = ClassCounts::kSumsPerClass * count;
    tally.sums.resize(first_cell + (count <= kMostClassesInConfusion ? count * count : 0));
    const Array& truth = outcome.results.at("truth");
    for (int64_t i = 0; i < truth.size(); ++i) {
      const int64_t label = truth.data<int64_t>()[i];
      const int64_t guess = outcome.results.at("class").data<int64_t>()[i];
      if (label < 0 || guess >= count) continue;
      if (outcome.loader.query_of && outcome.results.contains("relevance")) {
        add_candidate(tally, outcome.loader.query_of(outcome.batch.samples[i]),
                      outcome.results.at("relevance").get<double>(i), label == 1);
      }
      ClassCounts::add(tally.sums, label, true, guess == label);
      if (guess != label) ClassCounts::add(tally.sums, guess, false, true);
      if (count <= kMostClassesInConfusion) ++tally.sums[first_cell + label * count + guess];
    }
  }

  void score(const Tally& tally, Score& score) const override {
    ClassCounts::score(tally.sums, classes_, score);
    double all = 0, right = 0, commonest = 0, present = 0;
    for (int64_t i = 0; i < classes_.count; ++i) {
      const double truly = tally.sums[ClassCounts::kSumsPerClass * i];
      all += truly;
      right += tally.sums[ClassCounts::kSumsPerClass * i + 2];
      commonest = std::max(commonest, truly);
      present += truly > 0 ? 1 : 0;
    }
    score.metrics["accuracy"] = right / all;
    score.main_metric = "accuracy";
    score.baseline_name = "the commonest class";
    score.baseline = {{"accuracy", commonest / all},
                      {"macro_f1", ClassCounts::f1(commonest, commonest, all) / present}};
    score.confusion.assign(tally.sums.begin() + ClassCounts::kSumsPerClass * classes_.count, tally.sums.end());
    score_ranking(tally, score);
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    const Array& guesses = outcome.results.at("class");
    const Array& probabilities = outcome.results.at("probability");
    const int64_t positions = guesses.size() / std::ssize(outcome.batch.samples);
    std::vector<Answer::Fields> answers;
    for (int64_t first = 0; first < guesses.size(); first += positions) {
      Answer::List classes;
      Answer::List shares;
      for (int64_t i = first; i < first + positions; ++i) {
        if (std::isnan(probabilities.get<double>(i)))
          reject("{}: the model's scores for row {} are NaN (rows count from 0); correct the data",
                 outcome.loader.table.source, outcome.batch.samples[first / positions]);
        classes.push_back(class_answer(classes_.names, guesses.data<int64_t>()[i]));
        shares.push_back({static_cast<float>(probabilities.get<double>(i))});
      }
      answers.push_back({{"class", positions == 1 ? classes[0] : Answer{classes}},
                         {"probability", positions == 1 ? shares[0] : Answer{shares}}});
      if (outcome.results.contains("logits")) answers.back().push_back({"top", {likeliest(outcome.results, first)}});
    }
    return answers;
  }

 private:
  // By their logits, since probabilities round to ties.
  Answer::List likeliest(const NamedArrays& results, int64_t row) const {
    const double* logits = results.at("logits").data<double>() + row * classes_.count;
    const float* probabilities = results.at("probabilities").data<float>() + row * classes_.count;
    std::vector<int64_t> order = all_axes(classes_.count);
    const auto end = order.begin() + std::min(top_, classes_.count);
    std::ranges::partial_sort(order, end, {}, [&](int64_t i) { return std::pair(-logits[i], i); });
    Answer::List top;
    for (const int64_t i : std::ranges::subrange(order.begin(), end))
      top.push_back({Answer::Fields{{"class", class_answer(classes_.names, i)}, {"probability", {probabilities[i]}}}});
    return top;
  }

  static std::string_view usual_loss(Job& job, bool is_binary) {
    return is_binary || meaning_of(job.output()) == Meaning::Sigmoids ? "bce" : "cross-entropy";
  }

  int64_t find_class_axis(Job& job) const {
    const ir::Value& output = job.output();
    if (job.targets.columns.empty() || job.purpose == Purpose::Predict) {
      const auto recorded = data::parse_number(job.recorded_setting("classify", "class_axis"));
      return recorded && *recorded > 0 && *recorded < static_cast<double>(output.rank())
                 ? static_cast<int64_t>(*recorded)
                 : usual_class_axis(output);
    }
    if (pairs_with_each(job)) return output.dim(1) > 1 ? 1 : output.rank() - 1;
    if (const auto axis = axis_of_labels(output, target_shape(job))) return *axis;
    const bool has_one_label = sample_lengths(target_shape(job)).empty();
    reject(
        "{}: it is {}, but the model's output is {}; {} needs a label for each vector of class scores{}",
        job.targets.columns[0]->place, job.targets.columns[0]->contents(), output_shape_, loss_name_,
        has_one_label && !job.network.head ? "; to add a last layer for these classes, train with --classes auto" : "");
  }

  bool holds_labels(const feed::Columns& columns) const {
    if (columns.size() > 1) return false;
    if (columns[0]->as<data::Text>() != nullptr) return true;
    const data::Dense numbers = columns[0]->dense();
    if (!is_binary_) return sample_lengths(numbers.type.shape) != sample_lengths(output_type_.shape);
    return criterion_ != nullptr && criterion_->targets == TargetKind::Probabilities &&
           (!all_values(numbers, is_share) || !classes_.names.empty());
  }

  // Labels that fit the model's own classes keep those. Others are numbered in their order, if there is one for each
  // class.
  void name_classes(Job& job) {
    classes_.names = known_class_names(job, classes_.count);
    if (classes_.names.empty() && job.purpose != Purpose::Predict)
      classes_.names = names_in_schema(job, classes_.count);
    if (classes_.names.empty() && job.purpose != Purpose::Predict && holds_labels(job.targets.columns)) {
      const data::Column& column = *job.target();
      LabelSet labels = LabelSet::in(column);
      if (is_per_position(column)) std::erase(labels.names, "255");
      const auto count = std::ssize(labels.names);
      // Among numbers that fit the model, a word is a slip, which is named with its line when the labels are read.
      const auto indices = std::ranges::count_if(
          labels.names, [&](const std::string& name) { return LabelSet{{name}}.are_indices_below(classes_.count); });
      const bool has_slips = !job.network.head && indices == classes_.count;
      if (!labels.are_indices_below(classes_.count) && count == classes_.count) {
        classes_.names = labels.names;
        note(job.options.notes, "the classes, numbered from 0, are " + labels.listed());
      } else if (!labels.are_indices_below(classes_.count) && !has_slips &&
                 (column.as<data::Text>() != nullptr || job.network.head)) {
        if (count == 1)
          reject("{}: every row has the label {}, and the model does not name its classes; give rows of all {}",
                 column.place, labels.listed(), classes_.count);
        reject(
            "{}: it has {} different labels, {}, but the model has {} classes; give every class a row, number them "
            "from 0, or train with --classes auto, which here is --classes {}",
            column.place, count, labels.listed(), classes_.count, count);
      }
    }
    if (job.network.head) model::replace_classes(job.network, classes_.names, classes_.count);
    if (!classes_.names.empty()) model::name_classes(job.network, classes_.names);
  }

  void weigh_classes(const Job& job) {
    training_options_.smoothing = job.options.label_smoothing;
    std::vector<double> weights = job.options.class_weights;
    if (job.options.balance_classes) {
      if (!weights.empty() || job.targets.columns.empty() || !holds_labels(job.targets.columns))
        reject("classes can be balanced only by their labels, and with no weights given");
      weights = balancing_weights(read_target(job.targets.columns));
    }
    if (weights.empty()) return;
    if (std::ssize(weights) != classes_.count)
      reject("there are {} class weights, but the model has {} classes; give one each", weights.size(), classes_.count);
    if (!std::ranges::all_of(weights, [](double weight) { return std::isfinite(weight) && weight >= 0; }) ||
        std::ranges::max(weights) == 0)
      reject("the class weights must be zero or more, and not all zero");
    training_options_.weights = ir::numbers({classes_.count}, weights, DType::Float64);
  }

  // Each class that has labels counts as much in all, and a label counts one on average.
  std::vector<double> balancing_weights(const data::Dense& labels) const {
    std::vector<double> counts(classes_.count);
    labels.for_each_value([&](int64_t, double label) {
      if (label != feed::kIgnoredLabel) ++counts[static_cast<size_t>(label)];
    });
    const double share = std::reduce(counts.begin(), counts.end()) /
                         static_cast<double>(classes_.count - std::ranges::count(counts, 0.0));
    for (double& count : counts) count = count > 0 ? share / count : 0;
    return counts;
  }

  data::Dense read_target(const feed::Columns& columns) const override {
    if (!holds_labels(columns)) return checked_numbers(columns);
    data::Dense labels = classes_.indices_of(*columns[0], advice_);
    if (sample_lengths(labels.type.shape) != sample_lengths(output_type_.shape, is_binary_ ? 0 : class_axis_) &&
        output_type_.rank() <= 2) {
      reject("{}: it is {}, but the model's output is {}; {} needs a label for each vector of class scores",
             columns[0]->place, columns[0]->contents(), output_shape_, loss_name_);
    }
    if (is_binary_ && !all_values(labels, is_flag))
      reject(
          "{}: some of its labels are to be ignored, which bce cannot do; give the model two outputs with --classes 2",
          columns[0]->place);
    return labels;
  }

  bool is_binary_;
  int64_t top_;
  Classes classes_;
  std::string advice_;
};

bool has_one_score_for_two_classes(Job& job) {
  if (job.targets.columns.empty() || job.purpose == Purpose::Predict) {
    const std::string recorded = job.recorded_setting("classify", "class_axis");
    return recorded.empty()
               ? job.output().rank() == 1 ||
                     job.output().dim(job.output().rank() == 2 ? 1 : usual_class_axis(job.output())) == 1 ||
                     (job.output().rank() == 4 && job.output().dim(1) == 1)
               : recorded == "none";
  }
  if (!pairs_with_each(job)) return false;
  if (sample_lengths(job.output().shape()).empty()) return true;
  if (!job.options.loss.empty()) return criterion_for("classify", job.options.loss).targets != TargetKind::Classes;
  return job.target() == nullptr ? false : !rows_are_distributions(job.target()->dense());
}

std::unique_ptr<Task> make_classify(Job& job) {
  add_new_head(job);
  require_no_detector(job);
  job.require_target();
  return std::make_unique<Classify>(job, has_one_score_for_two_classes(job));
}

}  // namespace

TaskKind classify_task() { return {"classify", recognise_classify, make_classify}; }

}  // namespace burnish::tasks
