#pragma once

#include "distributed/sums.h"
#include "mpi/session.h"

namespace burnish::mpi {

/// Sums by messages: each rank is sent its share of a bucket by all the others, and sends them back the sum.
///
/// That moves as few bytes as a ring does, and adds in the order of the ranks. MPI_Iallreduce promises neither.
/// The two communicators carry the two phases, so that a bucket can be in either while later ones start.
std::unique_ptr<distributed::Sums> make_message_sums(const distributed::Buckets& buckets, MPI_Comm outward,
                                                     MPI_Comm back);

}  // namespace burnish::mpi
