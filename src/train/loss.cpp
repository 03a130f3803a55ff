#include "train/loss.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "train/inputs.h"

namespace burnish::train {
namespace {

using data::Column;
using ir::Value;

constexpr int64_t kIgnoredLabel = -100;  // PyTorch's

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

// The axis that labels of this shape choose along: the second, as in PyTorch, or else the last.
std::optional<int64_t> axis_of_labels(const Value& output, const Column& target) {
  for (const int64_t axis : {int64_t{1}, output.rank() - 1}) {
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

std::string_view choose_for(const Value& output, const Column& target) {
  if (!pairs_with_each(output, target)) {
    const bool whole = all_values(target, [](double value) { return value == std::floor(value); });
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

Loss::Loss(const LossChoice& choice, const Value& output, const Column& target, const Notes& notes)
    : criterion_(&criterion_named(choice.name.empty() ? choose_for(output, target) : choice.name)) {
  if (choice.name.empty()) note(notes, fmt::format("the loss is {}, chosen from the target '{}'", name(), target.name));
  if (choice.smoothing != 0 && criterion_->targets != Targets::Classes) {
    reject("label smoothing is for cross-entropy and nll, not for {}; leave it out", name());
  }
  if (!(choice.smoothing >= 0 && choice.smoothing <= 1)) {
    reject("label smoothing must be from 0 to 1, not {}", choice.smoothing);
  }
  options_.smoothing = choice.smoothing;
  if (criterion_->targets == Targets::Classes && !pairs_with_each(output, target)) {
    fit_labels(output, target);
  } else {
    fit_elements(output, target);
  }
  if (!target.words.empty()) require_word_for_each_class(output, target, notes);
  if (name() == "cross-entropy" && logits_behind_softmax(ir::move_axis(output, class_axis_, -1))) {
    note(notes, "the model ends in Softmax, so the loss is taken at the logits behind it");
  } else if (name() == "bce") {
    note(notes, logits_behind_sigmoid(output)
                    ? "the model ends in Sigmoid, so the loss is taken at the logits behind it"
                : is_probability(output) ? "bce takes the model's output as probabilities"
                                         : "the model does not end in Sigmoid, so bce takes its output as logits");
  }
}

// The model does not say what its classes are called, so with one missing the others could be numbered wrongly.
void Loss::require_word_for_each_class(const Value& output, const Column& target, const Notes& notes) const {
  constexpr size_t kMostListed = 20;
  const std::span listed(target.words.data(), std::min(target.words.size(), kMostListed));
  const std::string words = fmt::format("{}{}", listed, listed.size() < target.words.size() ? " and more" : "");
  if (criterion_->targets != Targets::Classes && criterion_->targets != Targets::Probabilities) {
    reject("{}: it holds words, {}, but {} needs numbers", target.place, words, name());
  }
  const int64_t classes = criterion_->targets == Targets::Classes ? output.dim(class_axis_) : 2;
  if (std::ssize(target.words) != classes) {
    reject(
        "{}: it has {} different labels, {}, but the model has {} classes; give every class a row, or number them "
        "from 0",
        target.place, target.words.size(), words, classes);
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
    if (label == kIgnoredLabel) {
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

std::pair<Value, Value> Loss::arrange(const Value& output, const Value& target) const {
  if (output.rank() == 0 || output.dim(0) != target.dim(0)) {
    reject(
        "the model gives {} for a batch of {}, where a loss needs one row for each sample; export it with a free "
        "batch axis",
        to_string(output.shape()), target.dim(0));
  }
  // A sum over a batch would overflow or lose its small terms in 16 bits.
  const Value widened = output.dtype() == DType::Float64 ? output : ir::convert(output, DType::Float32);
  const Value x = ir::move_axis(widened, class_axis_, -1);
  if (is_float(target.dtype())) return {x, ir::move_axis(ir::reshape(target, output.shape()), class_axis_, -1)};
  return {x, ir::reshape(target, Shape(x.shape().begin(), x.shape().end() - 1))};
}

ir::Values Loss::total(const Value& output, const Value& target) const {
  const auto [x, y] = arrange(output, target);
  const ir::Losses losses = criterion_->apply(x, y, options_);
  return {ir::sum(losses.each), losses.count};
}

ir::Values Loss::hits(const Value& output, const Value& target) const {
  const auto [x, y] = arrange(output, target);
  const auto count = [](const Value& flags) { return ir::sum(ir::convert(flags, DType::Float64)); };
  const auto all_count = [&](const Value& right) {
    return ir::Values{count(right), ir::scalar(static_cast<double>(right.size()), DType::Float64)};
  };
  switch (criterion_->targets) {
    case Targets::Classes:
      if (is_float(y.dtype())) return all_count(ir::equal(ir::argmax(x, -1), ir::argmax(y, -1)));
      return {count(ir::equal(ir::argmax(x, -1), y)), count(ir::greater_equal(y, 0))};
    case Targets::Probabilities:
      return all_count(ir::equal(ir::greater(x, is_probability(x) ? 0.5 : 0), ir::greater(y, 0.5)));
    case Targets::Signs:
      return all_count(ir::greater(x * y, 0));
    default:
      return {};
  }
}

}  // namespace burnish::train
