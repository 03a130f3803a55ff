#include "train/loop.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

#include "core/errors.h"

namespace burnish::train {
namespace {

constexpr double kDefaultLearningRate = 1e-3;  // PyTorch's

TrainOptions checked(const TrainOptions& options, bool has_validation_data) {
  static constexpr int64_t kMost = int64_t{1} << 31;  // keeps the products of these within 64 bits
  const auto require_count = [](int64_t value, int64_t least, std::string_view what) {
    if (value < least || value > kMost) reject("the {} must be from {} to {}, not {}", what, least, kMost, value);
  };
  if (options.epochs && options.steps) reject("both epochs and steps are set; give one of them");
  require_count(options.epochs.value_or(0), 0, "number of epochs");
  require_count(options.steps.value_or(0), 0, "number of steps");
  require_count(options.warmup, 0, "number of warm-up steps");
  require_count(options.batch_size, 1, "batch size");
  require_count(options.accumulate, 1, "number of batches to accumulate");
  require_count(options.early_stopping, 0, "number of epochs to wait before stopping early");
  const double share = options.validation_share;
  if (!(share >= 0 && share < 1)) reject("the share to hold out must be between 0 and 1, not {}", share);
  if (share > 0 && has_validation_data) reject("both validation data and a share to hold out are given; give one");
  if (options.early_stopping > 0 && share == 0 && !has_validation_data) {
    reject("early stopping needs something to validate on; give validation data, or a share to hold out");
  }
  return options;
}

// Takes a seeded share out of `rows`, whatever order the file is in.
std::vector<int64_t> hold_out(std::vector<int64_t>& rows, const TrainOptions& options) {
  const int64_t count = std::llround(options.validation_share * static_cast<double>(rows.size()));
  if (count == 0 || count == std::ssize(rows)) {
    reject("holding out {} of {} rows leaves none to {}; change the share", options.validation_share, rows.size(),
           count == 0 ? "validate on" : "train on");
  }
  data::shuffle(rows, options.seed, 0);
  std::vector<int64_t> held(rows.begin(), rows.begin() + count);
  rows.erase(rows.begin(), rows.begin() + count);
  std::ranges::sort(rows);
  std::ranges::sort(held);
  note(options.on_note, fmt::format("{} rows are held out for validation", count));
  return held;
}

// Features that come from a table are told apart only by their order.
void require_same_columns(const Examples& training, const Examples& validation) {
  for (size_t i = 0; i < training.inputs().feeds().size(); ++i) {
    const data::Column& first = training.inputs().feeds()[i].column();
    const data::Column& second = validation.inputs().feeds()[i].column();
    if (first.is_from_text && second.is_from_text && first.name != second.name) {
      reject("{}: its features are {}, but the training data's are {}; give both the same columns in the same order",
             second.place, second.name, first.name);
    }
  }
}

std::optional<Examples> validation_for(const Network& network, Examples& training, const data::Table& data,
                                       const data::Table* validation, const TrainOptions& options) {
  if (validation == nullptr && options.validation_share == 0) return std::nullopt;
  const LossChoice loss{.name = std::string(training.loss().name()), .words = training.target().words};
  Examples examples(network, validation != nullptr ? *validation : data, options.target, loss, options.batch_size,
                    nullptr);
  require_same_columns(training, examples);
  if (validation == nullptr) examples.rows() = hold_out(training.rows(), options);
  return examples;
}

TrainPlan plan_for(const Network& network, const std::vector<size_t>& chosen, Examples& examples,
                   const TrainOptions& options) {
  TrainPlan plan{.loss = std::string(examples.loss().name()),
                 .learning_rate = options.learning_rate.value_or(kDefaultLearningRate),
                 .threads = network.target.threads,
                 .samples = std::ssize(examples.rows())};
  for (size_t i = 0; i < network.weights.size(); ++i) {
    const bool trains = std::ranges::binary_search(chosen, i);
    if (trains) plan.weights.push_back(network.file->weights()[i].name);
    (trains ? plan.trained_numbers : plan.frozen_numbers) += network.weights[i].size();
    if (!trains || options.early_stopping > 0) plan.memory_bytes += network.weights[i].bytes();
  }
  plan.samples_per_step = std::min(plan.samples, options.batch_size * options.accumulate);
  const int64_t steps_per_epoch = ceil_div(plan.samples, plan.samples_per_step);
  plan.steps = options.steps.value_or(options.epochs.value_or(1) * steps_per_epoch);
  plan.epochs = ceil_div(plan.steps, steps_per_epoch);
  return plan;
}

// A file that fixes its batch may not take the short one that ends a step or an epoch. Find that out now.
void require_short_pieces(const Network& network, Examples& examples, int64_t rows_per_step) {
  if (network.fixed_batch() <= 1) return;
  const int64_t piece = examples.piece();
  const int64_t rows = std::ssize(examples.rows());
  for (const int64_t size : std::set{rows_per_step % piece, rows % rows_per_step % piece}) {
    if (size == 0) continue;
    bool works = false;
    try {
      const ir::Value output = network.sketch(examples.gather(std::span(examples.rows()).first(size)).inputs)[0];
      works = output.rank() > 0 && output.dim(0) == size;
    } catch (const InputError&) {
      works = false;
    }
    if (!works) {
      reject(
          "{0}: its batch is fixed at {1}, and it cannot take the {2} rows left over; make the batch size and the "
          "number of rows multiples of {1}, or export it with a free batch axis",
          network.file->name(), network.fixed_batch(), size);
    }
  }
}

}  // namespace

Loop::Loop(const Network& network, const data::Table& data, const data::Table* validation, const TrainOptions& options)
    : options_(checked(options, validation != nullptr)),
      optimizer_(optimizer_from(options)),
      examples_(network, data, options.target, {options.loss, options.label_smoothing}, options.batch_size,
                options.on_note),
      validation_(validation_for(network, examples_, data, validation, options)),
      chosen_(choose_weights(*network.file, options.train_only, options.freeze)),
      plan_(plan_for(network, chosen_, examples_, options)),
      schedule_(options.schedule, plan_.learning_rate, options.warmup, plan_.steps) {
  require_short_pieces(network, examples_, plan_.samples_per_step);
  if (validation_) require_short_pieces(network, *validation_, std::ssize(validation_->rows()));
}

Learner Loop::learner_for(Network network) const { return {std::move(network), chosen_, examples_.loss(), optimizer_}; }

TrainResult Loop::run(Learner& learner) {
  const std::span<int64_t> order = examples_.rows();
  const int64_t first_piece = std::min(examples_.piece(), plan_.samples);
  plan_.memory_bytes += learner.step().prepare(examples_.gather_for_step(order.first(first_piece), options_.seed, 1));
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
      report.loss = take_step(learner.step(), order.subspan(first, report.samples), report.step, report.learning_rate);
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

double Loop::take_step(Step& step, std::span<const int64_t> rows, int64_t number, double rate) {
  const auto accumulate = [&](auto piece) { step.accumulate(examples_.gather_for_step(piece, options_.seed, number)); };
  try {
    for_each_piece(rows, examples_.piece(), accumulate);
  } catch (const InputError& error) {
    reject("the batch of step {} does not suit the model: {}; correct the data", number, error.what());
  }
  const double loss = step.update(rate);
  if (std::isfinite(loss)) return loss;
  const std::string culprit = examples_.find_non_finite(rows);
  fail("the loss became {} at step {}, so training stopped; {}", std::isnan(loss) ? "NaN" : "infinite", number,
       culprit.empty() ? "try a lower learning rate, or clip the gradients" : culprit + ": correct the data");
}

void Loop::validate(const Learner& learner, int64_t epoch, TrainResult& result) {
  if (!validation_) return;
  const Score score = learner.evaluate(*validation_);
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
  for (const size_t position : chosen_) {
    if (steps > 0 && first_non_finite(trained.weights[position])) {
      fail("the weight '{}' holds NaN or infinity after step {}; try a lower learning rate, or clip the gradients",
           trained.file->weights()[position].name, steps);
    }
  }
}

}  // namespace burnish::train
