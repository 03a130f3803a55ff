#include "tasks/choice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "graph/builder.h"
#include "tasks/losses/criteria.h"

namespace burnish::tasks {
namespace {

const TaskKind* kind_named(std::string_view name) {
  const auto found = std::ranges::find(task_kinds(), name, &TaskKind::name);
  return found == task_kinds().end() ? nullptr : &*found;
}

// A loss may serve two tasks, as bce does. The first that recognises the job has it, and else the last.
const TaskKind& kind_for_loss(Job& job) {
  const Criterion& criterion = criterion_named(job.options.loss);
  const bool takes_first = !criterion.other_task.empty() && !kind_named(criterion.other_task)->recognise(job).empty();
  return *kind_named(takes_first ? criterion.other_task : criterion.task);
}

}  // namespace

std::pair<const TaskKind*, std::string> recognised_task(Job& job) {
  for (const TaskKind& kind : task_kinds()) {
    if (std::string reason = kind.recognise(job); !reason.empty()) return {&kind, std::move(reason)};
  }
  return {};
}

const TaskKind& choose_task(Job& job) {
  const TaskOptions& options = job.options;
  if (!options.task.empty()) {
    if (const TaskKind* kind = kind_named(options.task)) return *kind;
    reject("there is no task named '{}'; choose from {}", options.task,
           fmt::join(std::views::transform(task_kinds(), &TaskKind::name), ", "));
  }
  const bool keeps_loss = options.loss.empty() || (job.recorded && job.recorded->loss == options.loss);
  if (job.recorded && !job.recorded->task.empty() && keeps_loss && options.loss_at.empty()) {
    const TaskKind* kind = kind_named(job.recorded->task);
    if (kind == nullptr)
      reject("{}: it was tuned for the task '{}', which this build lacks; update burnish", job.network.file().name(),
             job.recorded->task);
    note(options.notes, fmt::format("the task is {}, as the model's recipe says", kind->name));
    return *kind;
  }
  if (!options.loss.empty()) return kind_for_loss(job);
  const auto [kind, reason] = recognised_task(job);
  if (kind != nullptr) {
    note(options.notes, fmt::format("the task is {}: {}", kind->name, reason));
    return *kind;
  }
  require_no_detector(job);
  job.require_target();
  reject("{}: nothing says what its output {} stands for; name the task, such as --task classify or --task regress",
         job.network.file().name(), job.output_shape());
}

void require_no_detector(Job& job) {
  const importer::ModelFile& file = job.network.file();
  if (!job.options.loss_at.empty() || job.options.own_loss) return;
  const auto names_boxes = [](const importer::Port& port) { return port.name.find("boxes") != std::string::npos; };
  const auto is_sigmoid = [](const ir::Value& part) { return ir::is(part, ir::Fn::Sigmoid); };
  const bool takes_images = file.inputs().size() == 1 && file.inputs()[0].shape && file.inputs()[0].shape->size() == 4;
  const bool is_detector =
      (file.outputs().size() > 1 && std::ranges::any_of(file.outputs(), names_boxes)) ||
      std::ranges::count(file.operators(), "NonMaxSuppression", &importer::OperatorCount::name) > 0 ||
      (file.metadata().contains("task") && file.metadata().at("task") == "detect") ||
      (takes_images && job.output().rank() == 3 && job.output().made_by<ir::Concat>() != nullptr &&
       std::ranges::any_of(job.output().node()->inputs(), is_sigmoid));
  if (is_detector) {
    reject(
        "{}: it gives boxes, as a detector does, so only --task detect can take it; `burnish run` gives its raw "
        "outputs",
        file.name());
  }
}

}  // namespace burnish::tasks
