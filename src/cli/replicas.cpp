#include "cli/replicas.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "cli/text.h"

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

void work_silently(const Strategy& strategy, const std::function<void(const Strategy&)>& work) {
  const int standard_error = silence_output();
  try {
    work(strategy);
  } catch (const std::exception& error) {
    // If rank 0 has the same fault, it reports that and ends the job meanwhile.
    std::this_thread::sleep_for(std::chrono::seconds(3));
    dup2(standard_error, STDERR_FILENO);
    const std::string message = fmt::format("rank {}: {}", strategy.rank(), error.what());
    if (dynamic_cast<const InputError*>(&error) != nullptr) throw InputError(message);
    throw Error(message);
  }
}

bool is_one_of_several_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* size = std::getenv(name); size != nullptr) return std::string_view(size) != "1";
  }
  return false;
}

}  // namespace

void with_strategy(const options::Training& training, const std::function<void(const Strategy&)>& work) {
  if (training.strategy != "mpi" && is_one_of_several_ranks())
    print_note("each MPI rank trains by itself, as --strategy mpi is not given");
  const Strategy chosen = Strategy::named(training.strategy, training.devices);
  chosen.rank() == 0 ? work(chosen) : work_silently(chosen, work);
}

}  // namespace burnish::cli
