#include "cli/replicas.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include "cli/terminal.h"

namespace burnish::cli {
namespace {

// Gives a copy of the descriptor that standard error had.
int silence_output() {
  const int standard_error = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  close(nowhere);
  return standard_error;
}

// If rank 0 has the same fault, it reports that and ends the job meanwhile.
void wait_for_rank_zero() {
  static bool has_waited = false;
  if (!std::exchange(has_waited, true)) std::this_thread::sleep_for(std::chrono::seconds(3));
}

void work_silently(const TrainOptions& options, const std::function<void(const TrainOptions&)>& work) {
  const int standard_error = silence_output();
  try {
    work(options);
  } catch (const std::exception& error) {
    wait_for_rank_zero();
    dup2(standard_error, STDERR_FILENO);
    const std::string message = fmt::format("rank {}: {}", options.strategy.rank(), error.what());
    if (dynamic_cast<const InputError*>(&error) != nullptr) throw InputError(message);
    throw Error(message);
  }
}

// True if a launcher has set one of these variables, to something other than `usual`.
bool launcher_says_otherwise(std::initializer_list<const char*> names, std::string_view usual) {
  for (const char* name : names) {
    if (const char* setting = std::getenv(name); setting != nullptr) return setting != usual;
  }
  return false;
}

}  // namespace

void let_rank_zero_report_first() {
  if (launcher_says_otherwise({"OMPI_COMM_WORLD_RANK", "PMI_RANK"}, "0")) wait_for_rank_zero();
}

void with_strategy(const options::Training& training, const std::function<void(const TrainOptions&)>& work) {
  if (training.strategy != "mpi" && launcher_says_otherwise({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}, "1"))
    print_note("each MPI rank trains by itself, as --strategy mpi is not given");
  const TrainOptions chosen = training.resolved();
  chosen.strategy.rank() == 0 ? work(chosen) : work_silently(chosen, work);
}

}  // namespace burnish::cli
