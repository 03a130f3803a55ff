#include "tasks/supervised/supervised.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "feed/image_inputs.h"
#include "graph/builder.h"
#include "graph/reference.h"

namespace burnish::tasks {
namespace {

// A target with a value for each pixel has its height and width last, or before a last axis of a few channels.
std::optional<int64_t> first_pixel_axis(const Shape& target, const Shape& output) {
  const auto rank = std::ssize(target);
  if (rank < 3 || output.size() < 3 || sample_lengths(target).size() < 2) return std::nullopt;
  return rank == 4 && target[3] < target[1] && target[3] < target[2] ? 1 : rank - 2;
}

}  // namespace

SupervisedTask::SupervisedTask(Job& job, std::string_view usual_loss)
    : Task(job.recipe.outputs),
      meaning_(meaning_of(job.output())),
      output_type_(job.output().type()),
      output_shape_(job.output_shape()),
      own_loss_(job.options.own_loss) {
  const TaskOptions& options = job.options;
  if (own_loss_) {
    loss_name_ = "the given";
    if (job.targets.columns.empty()) return;
    Type target{job.target() != nullptr && job.target()->as<data::Text>() != nullptr
                    ? DType::Int64
                    : numbers_of(job.targets.columns).type.dtype,
                target_shape(job)};
    target.dtype = is_float(target.dtype) ? at_least_float32(job.output()).dtype() : DType::Int64;
    target.shape[0] = output_type_.shape[0];
    couples_samples_ = own_losses(job.output(), ir::parameter(target)).size() == 1;
    return;
  }
  const bool is_recorded = job.recorded && job.recorded->task == job.recipe.task && !job.recorded->loss.empty();
  loss_name_ = !options.loss.empty() ? options.loss : is_recorded ? job.recorded->loss : std::string(usual_loss);
  criterion_ = &criterion_for(job.recipe.task, loss_name_);
  job.recipe.loss = loss_name_;
  if (options.loss.empty() && !is_recorded && job.purpose != Purpose::Predict)
    note(options.notes,
         fmt::format("the loss is {}, chosen from the target {}", loss_name_, feed::names_of(job.targets.columns)));
}

void SupervisedTask::require_no_class_options(const Job& job) const {
  if (job.options.label_smoothing != 0)
    reject("label smoothing is for cross-entropy and nll, not for {}; leave it out", loss_name_);
  if (!job.options.class_weights.empty() || job.options.balance_classes)
    reject("class weights are for cross-entropy and nll, not for {}; leave them out", loss_name_);
}

void SupervisedTask::note_meaning(const Job& job) const {
  if (job.purpose == Purpose::Predict || (loss_name_ != "cross-entropy" && loss_name_ != "bce")) return;
  if (!ending_of(meaning_).empty() && (loss_name_ != "bce" || meaning_ == Meaning::Sigmoids)) {
    note(job.options.notes,
         fmt::format("the model ends in {}, so the loss is taken at the logits behind it", ending_of(meaning_)));
  } else if (is_probability(meaning_)) {
    note(job.options.notes, fmt::format("{} takes the model's output as probabilities", loss_name_));
  } else if (loss_name_ == "bce") {
    note(job.options.notes, "the model does not end in Sigmoid, so bce takes its output as logits");
  }
}

data::Dense SupervisedTask::checked_numbers(const feed::Columns& columns) const {
  const data::Column& column = *columns[0];
  if (column.as<data::Text>() != nullptr)
    reject("{}: {} needs numbers, but {}", column.place, loss_name_, column.as<data::Text>()->first_word);
  data::Dense numbers = numbers_of(columns);
  if (criterion_ == nullptr) return numbers;
  if (sample_lengths(output_type_.shape) != sample_lengths(numbers.type.shape)) {
    const bool may_be_labels =
        sample_lengths(numbers.type.shape).size() + 1 == sample_lengths(output_type_.shape).size();
    reject("{}: it is {}, but the model's output is {}; {} needs one target for each output, and never broadcasts{}",
           column.place, to_string(numbers.type), output_shape_, loss_name_,
           may_be_labels ? "; if these are class labels, use cross-entropy" : "");
  }
  const auto require = [&](bool (*test)(double), std::string_view allowed) {
    numbers.for_each_value([&](int64_t row, double value) {
      if (!test(value))
        reject("{}: {} holds {}, but {} needs {}", column.place, column.place_of(row), value, loss_name_, allowed);
    });
  };
  const TargetKind kind = criterion_->targets;
  if (kind == TargetKind::Classes) require(is_share, "labels, or probabilities from 0 to 1");
  if (kind == TargetKind::Probabilities) require(is_share, "targets from 0 to 1");
  if (kind == TargetKind::Signs) require([](double value) { return std::abs(value) == 1; }, "targets of -1 or 1");
  if (kind == TargetKind::Flags) require(is_flag, "1 at each of a sample's classes and 0 elsewhere");
  return numbers;
}

feed::Loader SupervisedTask::load(const data::Table& table, Purpose purpose, feed::Request request,
                                  feed::InputRecipe& recipe) const {
  feed::Loader loader = feed::load_inputs(table, request, recipe).loader;
  if (purpose == Purpose::Predict) return loader;
  if (request.targets.empty())
    reject("{}: there is no target among its arrays ({}); give it the training data's columns", table.source,
           table.contents());
  for (const data::Column* column : request.targets) loader.require_row_each(*column);
  const data::Dense target = read_target(request.targets);
  const bool are_labels =
      criterion_ == nullptr
          ? !is_float(target.type.dtype)
          : sample_lengths(target.type.shape) != sample_lengths(output_type_.shape) ||
                (target.type.rank() < output_type_.rank() && criterion_->targets == TargetKind::Classes);
  const feed::DenseFeed feed(target, {are_labels                             ? DType::Int64
                                      : output_type_.dtype == DType::Float64 ? DType::Float64
                                                                             : DType::Float32,
                                      target.type.shape});
  const std::optional<int64_t> pixel_axis =
      recipe.images ? first_pixel_axis(target.type.shape, output_type_.shape) : std::nullopt;
  loader.target_names.emplace_back("target");
  loader.collators.emplace_back([=, is_augmented = loader.is_augmented](feed::Batch& batch, const auto& augmentation) {
    Array rows = feed.gather(batch.samples, batch.scratch);
    // A mask of the picture's own size is cropped with it too. Any other is taken to be the model's already.
    const bool follows =
        pixel_axis && !batch.placements.empty() &&
        ((augmentation && is_augmented) || (rows.shape()[*pixel_axis] == batch.picture_sizes[0].height &&
                                            rows.shape()[*pixel_axis + 1] == batch.picture_sizes[0].width));
    batch.targets.push_back(
        follows ? feed::placed_like_pictures(rows, *pixel_axis, are_labels ? feed::kIgnoredLabel : 0, batch) : rows);
  });
  loader.streams = loader.streams || feed.streams();
  if (request.targets.size() == 1 && request.targets[0]->as<data::Dense>() != nullptr)
    loader.numbers.push_back(*request.targets[0]);
  if (target.type.size() == target.rows() &&
      (are_labels || (criterion_ != nullptr && criterion_->targets != TargetKind::Numbers))) {
    loader.class_of = [target](int64_t sample) {
      Complex label;
      target.read(sample, 1, reinterpret_cast<std::byte*>(&label));
      return std::llround(Array::borrow({target.type.dtype, {}}, &label).get<double>(0));
    };
  }
  return loader;
}

std::pair<ir::Value, ir::Value> SupervisedTask::arranged(const NamedValues& outputs, const NamedValues& targets) const {
  const ir::Value& output = outputs.at("output");
  const ir::Value x = ir::move_axis(at_least_float32(output), class_axis_, -1);
  if (!targets.contains("target")) return {x, {}};
  const ir::Value& target = targets.at("target");
  if (output.rank() == 0 || output.dim(0) != target.dim(0)) {
    reject(
        "the model gives {} for a batch of {}, where a loss needs one row for each sample; export it with a free batch "
        "axis",
        to_string(output.shape()), target.dim(0));
  }
  if (target.size() == output.size()) return {x, ir::move_axis(ir::reshape(target, output.shape()), class_axis_, -1)};
  return {x, target.size() * x.dim(-1) == x.size() ? ir::reshape(target, Shape(x.shape().begin(), x.shape().end() - 1))
                                                   : ir::Value()};
}

ir::Value SupervisedTask::own_losses(const ir::Value& output, const ir::Value& target) const {
  struct ConstantReader final : ir::Reader {
    Array read(const ir::Value& value) override {
      if (!value.node()->is_static()) reject("a loss of your own may not branch on values; choose with Where instead");
      return evaluator(value);
    }
    ir::ReferenceEvaluator evaluator;
  } reader;
  const ir::Value losses = own_loss_(at_least_float32(output), target, reader);
  require_row_of_losses(losses, output, "the given loss");
  return at_least_float32(losses);
}

std::vector<LossTerm> SupervisedTask::loss(const NamedValues& outputs, const NamedValues& targets,
                                           Purpose purpose) const {
  if (criterion_ == nullptr) {
    const ir::Value& output = outputs.at("output");
    const ir::Value losses = own_losses(output, targets.at("target"));
    const auto count = static_cast<double>(losses.size() == 1 ? output.dim(0) : losses.size());
    return {{loss_name_, losses.size() == 1 ? ir::sum(losses) * count : ir::sum(losses),
             ir::scalar(count, losses.dtype())}};
  }
  auto [x, y] = arranged(outputs, targets);
  if (!y)
    reject("the model gives {}, which the target, {}, does not fit", to_string(x.shape()),
           to_string(targets.at("target").shape()));
  ir::ClassOptions options = purpose == Purpose::Train ? training_options_ : ir::ClassOptions();
  if (options.weights) options.weights = ir::convert(options.weights, x.dtype());
  if (!is_float(y.dtype())) options.ignore_index = feed::kIgnoredLabel;
  if (criterion_->targets == TargetKind::Probabilities) {
    x = as_binary_logits(x, meaning_);
    const ir::Value counts = is_float(y.dtype()) ? ir::Value() : ir::expand_dims(ir::greater_equal(y, 0), y.rank());
    if (counts) {
      const ir::Value each =
          criterion_->apply(x, ir::convert(ir::one_hot(ir::maximum(y, 0), x.dim(-1)), x.dtype()), options).each;
      return {{loss_name_, ir::sum(ir::select(counts, each, 0)),
               ir::sum(ir::convert(counts, x.dtype())) * static_cast<double>(x.dim(-1))}};
    }
  }
  if (loss_name_ == "cross-entropy") x = as_class_logits(x, meaning_);
  const ir::Losses losses = criterion_->apply(x, y, options);
  return {{loss_name_, ir::sum(losses.each), losses.count}};
}

void ClassCounts::add(std::vector<double>& sums, int64_t position, bool is_true, bool is_predicted) {
  sums[kSumsPerClass * position] += is_true ? 1 : 0;
  sums[kSumsPerClass * position + 1] += is_predicted ? 1 : 0;
  sums[kSumsPerClass * position + 2] += is_true && is_predicted ? 1 : 0;
}

void ClassCounts::score(std::span<const double> sums, const Classes& classes, Score& score) {
  double total_f1 = 0;
  for (int64_t i = 0; i < classes.count; ++i) {
    const double truly = sums[kSumsPerClass * i], predicted = sums[kSumsPerClass * i + 1],
                 both = sums[kSumsPerClass * i + 2];
    if (truly + predicted == 0) continue;
    score.classes.push_back({classes.names.empty() ? std::to_string(i) : classes.names[i], std::llround(truly),
                             both > 0 ? both / predicted : 0, both > 0 ? both / truly : 0, f1(both, truly, predicted)});
    total_f1 += score.classes.back().f1;
  }
  score.metrics["macro_f1"] = score.classes.empty() ? 0 : total_f1 / static_cast<double>(score.classes.size());
}

}  // namespace burnish::tasks
