#include "distributed/processes.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <array>

#include "core/errors.h"
#include "core/modules.h"
#include "distributed/kept_signals.h"

namespace burnish::distributed {
namespace {

Group* start_mpi() {
  const std::string path = module_path("libburnish_mpi.so");
  if (access(path.c_str(), F_OK) != 0) {
    reject("this build has no MPI module ({}); build burnish where MPI is installed, or use another strategy", path);
  }
  const KeptSignals signals;
  // Some MPI libraries load plug-ins that expect their symbols to be global.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "burnish_mpi_processes");
  if (entry == nullptr) reject("MPI cannot be loaded: {}; install it, or use another strategy", dlerror());
  return reinterpret_cast<decltype(&burnish_mpi_processes)>(entry)();
}

struct Place {
  std::array<char, 256> machine{};
  cpu_set_t cores{};
};

}  // namespace

Group& mpi_processes() {
  static Group* const group = start_mpi();
  return *group;
}

Neighbours neighbours_in(Group& group) {
  Place mine;
  gethostname(mine.machine.data(), mine.machine.size() - 1);
  sched_getaffinity(0, sizeof mine.cores, &mine.cores);
  const std::vector<Place> places = gather(group, mine);
  Neighbours neighbours;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (rank == group.rank() || places[rank].machine != mine.machine) continue;
    neighbours.position += rank < group.rank() ? 1 : 0;
    neighbours.on_same_cores += CPU_EQUAL(&places[rank].cores, &mine.cores) ? 1 : 0;
  }
  return neighbours;
}

}  // namespace burnish::distributed
