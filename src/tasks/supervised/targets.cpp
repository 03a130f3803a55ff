#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/formats/cells.h"
#include "model/adapt/head.h"
#include "model/class_names.h"
#include "tasks/choice.h"
#include "tasks/supervised/label_lists.h"
#include "tasks/supervised/supervised.h"

// What a model's output and a data set's target are like, before a task is fitted to them.
namespace burnish::tasks {
namespace {

int64_t classes_in_data(Job& job) {
  job.require_target();
  const data::Column* column = job.target();
  if (column == nullptr) return std::ssize(job.targets.columns);
  if (!column->class_names.empty()) return std::ssize(column->class_names);
  if (holds_label_lists(*column, job.options.task == "multi-label") ||
      (job.options.task.empty() && joins_labels(*column)))
    return std::ssize(labels_in_lists(*column).names);
  const auto* numbers = column->as<data::Dense>();
  const bool is_measure =
      job.options.task == "regress" || (numbers != nullptr && job.options.task.empty() && job.options.loss.empty() &&
                                        !all_values(*numbers, [](double value) { return value == std::floor(value); }));
  if (numbers != nullptr && numbers->type.rank() == 2 && numbers->type.shape[1] > 1 && job.output().rank() == 2)
    return numbers->type.shape[1];
  if (is_measure) return 1;
  LabelSet labels = LabelSet::in(*column);
  if (is_per_position(*column) && labels.names.size() > 2) std::erase(labels.names, "255");
  if (labels.names.size() < 2)
    reject("{}: every row has the label {}, so there is nothing to tell apart; give rows of other classes too",
           column->place, labels.listed());
  return std::ssize(labels.names);
}

}  // namespace

void add_new_head(Job& job) {
  if (job.network.head || !job.options.wants_new_head()) return;
  require_no_detector(job);
  const int64_t outputs = job.options.count_classes ? classes_in_data(job) : job.options.classes;
  model::Network adapted = job.network;
  model::replace_head(adapted,
                      {.outputs = outputs, .seed = job.options.seed, .features = [&] { return job.output().type(); }},
                      job.options.notes);
  job.network = std::move(adapted);
  job.network_changed();
}

Shape sample_lengths(const Shape& shape, int64_t without_axis) {
  Shape lengths;
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    if (axis != without_axis && shape[axis] != 1) lengths.push_back(shape[axis]);
  }
  return lengths;
}

data::Dense numbers_of(const feed::Columns& targets) {
  return targets.size() == 1 ? targets[0]->dense() : data::side_by_side(targets, DType::Float64);
}

Shape target_shape(const Job& job) {
  const data::Column* column = job.target();
  if (column == nullptr) return {job.targets.columns[0]->rows(), std::ssize(job.targets.columns)};
  return column->as<data::Text>() != nullptr ? Shape{column->rows()} : column->dense().type.shape;
}

bool pairs_with_each(Job& job) { return sample_lengths(job.output().shape()) == sample_lengths(target_shape(job)); }

bool all_values(const data::Dense& numbers, bool (*test)(double)) {
  bool all = true;
  numbers.for_each_value([&](int64_t, double value) { all = all && test(value); });
  return all;
}

bool rows_are_distributions(const data::Dense& numbers) {
  if (sample_lengths(numbers.type.shape).size() != 1 || !all_values(numbers, is_share)) return false;
  bool all = true;
  numbers.for_each_chunk([&](int64_t, const Array& rows) {
    for (int64_t row = 0, width = rows.shape()[1]; row < rows.shape()[0]; ++row) {
      double total = 0;
      for (int64_t i = 0; i < width; ++i) total += rows.get<double>(row * width + i);
      all = all && std::abs(total - 1) < 1e-3;
    }
  });
  return all;
}

int64_t usual_class_axis(const ir::Value& output) {
  const int64_t last = output.rank() - 1;
  return last < 1 || output.dim(1) == 1 || (ends_in_dense_layer(output) && output.dim(last) > 1) ? last : 1;
}

std::vector<std::string> names_in_schema(const Job& job, int64_t count) {
  const bool has_them = job.target() != nullptr && std::ssize(job.target()->class_names) == count;
  return has_them ? job.target()->class_names : std::vector<std::string>();
}

std::vector<std::string> known_class_names(const Job& job, int64_t count) {
  if (job.network.head && !job.network.metadata.contains(model::kClassNamesKey)) return {};
  std::vector<std::string> names = model::class_names(job.network);
  if (std::ssize(names) == count) return names;
  names.clear();
  const data::Setting listed = job.config()["id2label"];
  for (int64_t i = 0; listed[std::to_string(i)].is_text(); ++i) names.push_back(listed[std::to_string(i)].text());
  // Transformers' own names say nothing.
  return std::ssize(names) == count && names[0] != "LABEL_0" ? names : std::vector<std::string>();
}

}  // namespace burnish::tasks
