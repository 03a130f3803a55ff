#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "ops/softmax.h"
#include "ops/vectors.h"
#include "train/inputs.h"
#include "train/labels.h"
#include "train/loss.h"

namespace burnish::train {
namespace {

using data::Column;
using ir::Value;

// One sample's lengths, without those of one: they change no order, so [N] may stand for [N,1].
Shape sample_lengths(const Shape& shape, int64_t without_axis = 0) {
  Shape lengths;
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    if (axis != without_axis && shape[axis] != 1) lengths.push_back(shape[axis]);
  }
  return lengths;
}

bool pairs_with_each(const Value& output, const Column& target) {
  return sample_lengths(output.shape()) == sample_lengths(target.type.shape);
}

// True if the last axis is that of a dense layer's outputs, as where each token gets a class.
bool ends_in_dense_layer(Value value) {
  while (value.made_by<ir::MatMul>() == nullptr) {
    if (!ir::is_one_of<ir::Elementwise, ir::Convert, ir::Reshape, ir::Softmax>(value.node()->op())) return false;
    const ir::Values& inputs = value.node()->inputs();
    const auto data =
        std::ranges::find_if(inputs, [](const Value& input) { return input.made_by<ir::Broadcast>() == nullptr; });
    if (data == inputs.end() || data->rank() == 0 || data->dim(-1) != value.dim(-1)) return false;
    value = Value(*data);
  }
  return true;
}

// The axis that labels of this shape choose along: the second, as in PyTorch, or the last. Where the shapes allow both,
// the last layer decides.
std::optional<int64_t> axis_of_labels(const Value& output, const Column& target) {
  const int64_t last = output.rank() - 1;
  for (const int64_t axis : ends_in_dense_layer(output) ? Axes{last, 1} : Axes{1, last}) {
    if (axis > 0 && axis < output.rank() && output.dim(axis) > 1 &&
        sample_lengths(output.shape(), axis) == sample_lengths(target.type.shape)) {
      return axis;
    }
  }
  return std::nullopt;
}

bool all_values(const Column& column, bool (*test)(double)) {
  bool all = true;
  data::for_each_value(column, [&](int64_t, double value) { all = all && test(value); });
  return all;
}

bool is_flag(double value) { return value == 0 || value == 1; }
bool is_share(double value) { return value >= 0 && value <= 1; }

bool rows_are_distributions(const Column& column) {
  if (sample_lengths(column.type.shape).size() != 1 || !all_values(column, is_share)) return false;
  std::vector<double> totals(column.rows());
  data::for_each_value(column, [&](int64_t row, double value) { totals[row] += value; });
  return std::ranges::all_of(totals, [](double total) { return std::abs(total - 1) < 1e-3; });
}

bool has_sigmoid_for_each_class(const Value& output, const Column& target) {
  return !pairs_with_each(output, target) && axis_of_labels(output, target) && logits_behind_sigmoid(output);
}

std::string_view choose_for(const Value& output, const Column& target) {
  if (!pairs_with_each(output, target)) {
    const bool whole = all_values(target, [](double value) { return value == std::floor(value); });
    if (whole && has_sigmoid_for_each_class(output, target)) return "bce";
    return whole && (axis_of_labels(output, target) || !is_float(target.type.dtype)) ? "cross-entropy" : "mse";
  }
  if (!logits_behind_sigmoid(output) && rows_are_distributions(target)) return "cross-entropy";
  return all_values(target, is_flag) ? "bce" : "mse";
}

std::string sample_shape(const Value& output) {
  const std::string text = to_string(Shape(output.shape().begin() + 1, output.shape().end()));
  return output.rank() == 1 ? "[N]" : "[N," + text.substr(1);
}

}  // namespace

Loss::Loss(const LossChoice& choice, const Value& output, const Column* target, const Notes& notes) : choice_(choice) {
  if (choice.name.empty()) {
    choice_.name = choose_for(output, *target);
    note(notes, fmt::format("the loss is {}, chosen from the target '{}'", name(), target->name));
  }
  if (!choice.own) criterion_ = &criterion_named(name());
  if (choice.smoothing != 0 && (choice.own || criterion_->targets != Targets::Classes)) {
    reject("label smoothing is for cross-entropy and nll, not for {}; leave it out", name());
  }
  if (!(choice.smoothing >= 0 && choice.smoothing <= 1)) {
    reject("label smoothing must be from 0 to 1, not {}", choice.smoothing);
  }
  options_.smoothing = choice.smoothing;
  if (choice.own) {
    fit_own(output, *target);
  } else if (source() == Source::Data) {
    fit_target(output, *target, notes);
  } else {
    fit_tokens(output, notes);
  }
  fit_class_weights(target);
}

void Loss::fit_target(const Value& output, const Column& target, const Notes& notes) {
  const bool takes_labels = criterion_->targets == Targets::Classes || (criterion_->targets == Targets::Probabilities &&
                                                                        has_sigmoid_for_each_class(output, target));
  if (takes_labels && !pairs_with_each(output, target)) {
    fit_labels(output, target);
  } else {
    fit_elements(output, target);
  }
  classes_ = takes_labels ? output.dim(class_axis_) : 2;
  if (!target.words.empty()) require_word_for_each_class(target, notes);
  note_logits(output, notes);
}

void Loss::note_logits(const Value& output, const Notes& notes) const {
  const Value scores = ir::move_axis(output, class_axis_, -1);
  if (name() == "cross-entropy") {
    const auto [logits, ending] = logits_of(scores);
    if (!ending.empty())
      note(notes, fmt::format("the model ends in {}, so the loss is taken at the logits behind it", ending));
  } else if (name() == "bce") {
    note(notes, logits_behind_sigmoid(output)
                    ? "the model ends in Sigmoid, so the loss is taken at the logits behind it"
                : is_probability(output) ? "bce takes the model's output as probabilities"
                                         : "the model does not end in Sigmoid, so bce takes its output as logits");
  }
}

// The model does not say what its classes are called, so with one missing the others could be numbered wrongly.
void Loss::require_word_for_each_class(const Column& target, const Notes& notes) const {
  constexpr size_t kMostListed = 20;
  const std::span listed(target.words.data(), std::min(target.words.size(), kMostListed));
  const std::string words = fmt::format("{}{}", listed, listed.size() < target.words.size() ? " and more" : "");
  if (criterion_->targets != Targets::Classes && criterion_->targets != Targets::Probabilities) {
    reject("{}: it holds words, {}, but {} needs numbers", target.place, words, name());
  }
  if (std::ssize(target.words) != classes_) {
    reject(
        "{}: it has {} different labels, {}, but the model has {} classes; give every class a row, number them "
        "from 0, or give the model a new last layer with --classes {}",
        target.place, target.words.size(), words, classes_, target.words.size());
  }
  note(notes, "the classes, numbered from 0, are " + words);
}

void Loss::fit_labels(const Value& output, const Column& target) {
  const auto axis = axis_of_labels(output, target);
  if (!axis) {
    reject("{}: it is {}, but the model's output is {}; {} needs a label for each vector of class scores", target.place,
           to_string(target.type), sample_shape(output), name());
  }
  class_axis_ = *axis;
  target_type_ = {DType::Int64, target.type.shape};
  if (!target.words.empty()) return;  // they are counted instead
  const int64_t classes = output.dim(class_axis_);
  data::for_each_value(target, [&](int64_t row, double label) {
    if (label == kIgnoredLabel && criterion_->targets == Targets::Classes) {
      options_.ignore_index = kIgnoredLabel;
    } else if (!(label >= 0 && label < static_cast<double>(classes)) || label != std::floor(label)) {
      reject(
          "{}: row {} has the label {}, which is out of range: the model has {} classes, so labels must be whole "
          "numbers from 0 to {} (rows count from 0)",
          target.place, row, label, classes, classes - 1);
    }
  });
}

void Loss::fit_elements(const Value& output, const Column& target) {
  if (!pairs_with_each(output, target)) {
    reject("{}: it is {}, but the model's output is {}; {} needs one target for each output, and never broadcasts{}",
           target.place, to_string(target.type), sample_shape(output), name(),
           axis_of_labels(output, target) ? "; if these are class labels, use cross-entropy" : "");
  }
  const auto require = [&](bool (*test)(double), std::string_view allowed) {
    if (!target.words.empty()) return;
    data::for_each_value(target, [&](int64_t row, double value) {
      if (!test(value)) {
        reject("{}: row {} holds {}, but {} needs {} (rows count from 0)", target.place, row, value, name(), allowed);
      }
    });
  };
  switch (criterion_->targets) {
    case Targets::Classes:
      if (sample_lengths(output.shape()).empty()) {
        reject("the model gives one number for each sample, and {} needs a score for each class; use bce or mse",
               name());
      }
      class_axis_ = output.dim(1) > 1 ? 1 : -1;
      require(is_share, "labels, or probabilities from 0 to 1");
      break;
    case Targets::Probabilities:
      require(is_share, "targets from 0 to 1");
      break;
    case Targets::Signs:
      require([](double value) { return std::abs(value) == 1; }, "targets of -1 or 1");
      break;
    case Targets::Flags:
      require(is_flag, "1 at each of a sample's classes and 0 elsewhere");
      break;
    case Targets::Numbers:
      break;
  }
  target_type_ = {output.dtype() == DType::Float64 ? DType::Float64 : DType::Float32, target.type.shape};
}

void Loss::fit_own(const Value& output, const Column& target) {
  const DType real = output.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  target_type_ = {is_float(target.type.dtype) ? real : DType::Int64, target.type.shape};
  Type batch = target_type_;
  batch.shape[0] = output.dim(0);
  mixes_samples_ = own_losses(output, ir::parameter(batch)).size() == 1;
  if (const auto axis = axis_of_labels(output, target);
      axis && !is_float(batch.dtype) && !pairs_with_each(output, target)) {
    class_axis_ = *axis;
    classes_ = output.dim(*axis);
  }
}

void Loss::fit_tokens(const Value& output, const Notes& notes) {
  const bool takes_pairs = source() == Source::Pairs;
  if (output.rank() != 3 && (!takes_pairs || output.rank() != 2)) {
    reject("the model gives {}, but {} needs {}; choose another tensor to take the loss of", sample_shape(output),
           name(), takes_pairs ? "an embedding of each text or token" : "a score for each word at each position");
  }
  mixes_samples_ = takes_pairs;
  if (!takes_pairs) options_.ignore_index = kIgnoredLabel;
  note(notes,
       !takes_pairs
           ? "each token predicts the next, and padding is ignored"
           : fmt::format("each first text must pick its partner among the batch's second ones, by the cosine of {}",
                         output.rank() == 3 ? "the mean of their tokens" : "their embeddings"));
}

void Loss::fit_class_weights(const Column* target) {
  std::vector<double> weights = choice_.class_weights;
  if (weights.empty() && !choice_.balances_classes) return;
  if (criterion_ == nullptr || criterion_->targets != Targets::Classes || source() != Source::Data) {
    reject("class weights are for cross-entropy and nll, not for {}; leave them out", name());
  }
  if (choice_.balances_classes) {
    if (!weights.empty() || is_float(target_type_.dtype))
      reject("classes can be balanced only by their labels, and with no weights given");
    weights = balancing_weights(*target, classes_);
  }
  if (std::ssize(weights) != classes_)
    reject("there are {} class weights, but the model has {} classes; give one each", weights.size(), classes_);
  if (!std::ranges::all_of(weights, [](double weight) { return std::isfinite(weight) && weight >= 0; }) ||
      std::ranges::max(weights) == 0) {
    reject("the class weights must be zero or more, and not all zero");
  }
  options_.weights = ir::numbers({classes_}, weights, DType::Float64);
}

}  // namespace burnish::train
