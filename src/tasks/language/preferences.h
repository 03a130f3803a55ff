#pragma once

#include "tasks/job.h"

namespace burnish::tasks {

/// Direct preference optimisation, for rows with a chosen and a rejected answer.
std::unique_ptr<Task> make_preferences(Job& job);

}  // namespace burnish::tasks
