#include <array>

#include "tasks/task.h"

namespace burnish::tasks {

// Each of these is defined in the file of its name.
// clang-format off
#define BURNISH_TASKS(TASK) \
  TASK(seq2seq) \
  TASK(transcribe) \
  TASK(activity) \
  TASK(detect) \
  TASK(segment) \
  TASK(restore) \
  TASK(tag) \
  TASK(language) \
  TASK(embed) \
  TASK(multi_label) \
  TASK(classify) \
  TASK(regress)
// clang-format on

#define BURNISH_DECLARE_TASK(name) TaskKind name##_task();
BURNISH_TASKS(BURNISH_DECLARE_TASK)

std::span<const TaskKind> task_kinds() {
#define BURNISH_LIST_TASK(name) name##_task(),
  static const std::array kKinds{BURNISH_TASKS(BURNISH_LIST_TASK)};
  return kKinds;
}

}  // namespace burnish::tasks
