#pragma once

#include "tasks/job.h"

namespace burnish::tasks {

/// The task for a job. It notes the reason, unless the options name the task. Rejects a job that none recognises.
const TaskKind& choose_task(Job& job);

/// The first task that recognises the job, and its reason. Null if there is none.
std::pair<const TaskKind*, std::string> recognised_task(Job& job);

/// Rejects a model whose outputs are boxes, since no task here would train or score it rightly.
void require_no_detector(Job& job);

}  // namespace burnish::tasks
