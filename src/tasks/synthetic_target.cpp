#include "tasks/synthetic_target.h"

#include <algorithm>

#include "feed/synthetic.h"
#include "model/adapt/adapter_file.h"
#include "model/class_names.h"
#include "tasks/job.h"
#include "tasks/losses/criteria.h"

namespace burnish::tasks {

void fit_to_synthetic_data(model::Network& network, data::Table& table, TrainOptions* training) {
  for (const char* key : {model::kRecipeKey, model::kClassNamesKey}) network.metadata.erase(key);
  if (training == nullptr) return;
  std::string& loss = training->loss;
  const bool has_own_loss = training->loss_function || !training->loss_model.empty();
  const auto serves_task = [&](const Criterion& criterion) {
    return criterion.task == training->task || criterion.other_task == training->task;
  };
  if (const auto usual = std::ranges::find_if(all_criteria(), serves_task);
      loss.empty() && !has_own_loss && !training->task.empty() && usual != all_criteria().end())
    loss = usual->name;
  if (!loss.empty() && criterion_named(loss).apply == nullptr) return;  // its targets are its inputs

  Job job(network, table, {.loss_at = training->loss_at}, Purpose::Train);
  Shape shape = job.output().shape();
  shape[0] = table.find(network.file().inputs()[0].name)->rows();
  if (training->classes != 0) shape = {shape[0], training->classes};
  if (loss.empty() && !has_own_loss) loss = shape.size() == 2 && shape[1] > 1 ? "cross-entropy" : "mse";
  Array target = Array::uninitialized({DType::Float32, shape});
  for (int64_t i = 0; i < target.size(); ++i) target.set(i, 1.0);  // which every other loss takes
  if (!loss.empty() && criterion_named(loss).targets == TargetKind::Classes && shape.size() > 1 && shape[1] > 0) {
    const int64_t classes = shape[1];
    shape.erase(shape.begin() + 1);
    target = feed::whole_numbers_below(classes, {DType::Int64, shape});
  }
  training->target =
      table.columns.emplace_back(data::Column::of("synthetic target", "the synthetic target", target)).name;
}

}  // namespace burnish::tasks
