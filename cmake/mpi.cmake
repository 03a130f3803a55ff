# The MPI module, which the library loads only when the mpi strategy is asked for.
set(MPI_CXX_SKIP_MPICXX ON)
# With no compiler wrapper that works, CMake finds MPI by its header and library.
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  burnish_layer(mpi SHARED USES distributed LINKS MPI::MPI_CXX)
  target_link_options(burnish_mpi PRIVATE LINKER:--no-undefined)
  add_dependencies(burnish_api burnish_mpi)
else()
  message(STATUS "MPI was not found, so the mpi strategy is left out")
endif()
