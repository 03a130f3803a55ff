#pragma once

#include "distributed/group.h"

namespace burnish::distributed {

/// The processes of an MPI job. The first call loads the MPI module, and starts MPI unless the program has.
/// Rejects a build or a machine that has no MPI.
Group& mpi_processes();

/// How a process shares its machine with the others of its group.
struct Neighbours {
  int position = 0;       // among those on the machine
  int on_same_cores = 1;  // with itself
};
Neighbours neighbours_in(Group& group);

}  // namespace burnish::distributed

/// The MPI module's one entry point. The group lives until the process ends.
extern "C" [[gnu::visibility("default")]] burnish::distributed::Group* burnish_mpi_processes();
