// Which MPI is running. Under the standard ABI no macro tells, so workarounds are chosen at run time.
#pragma once

#include "coll/data/mpi.hpp"

namespace coll::detail::mpi {

/// An MPI that is not known gets the workarounds for all.
enum class flavor : std::uint8_t { open_mpi, mpich, unknown };

[[gnu::cold, gnu::noinline]] inline flavor find_flavor() {
  char version[MPI_MAX_LIBRARY_VERSION_STRING]{};
  mpi_query(MPI_Get_library_version, version);
  if (std::strstr(version, "Open MPI") != nullptr) return flavor::open_mpi;
  for (const char* descendant : {"MPICH", "Intel(R) MPI", "MVAPICH"})
    if (std::strstr(version, descendant) != nullptr) return flavor::mpich;
  return flavor::unknown;
}

inline bool may_be(flavor suspect) {
  static const flavor running = find_flavor();
  return running == suspect || running == flavor::unknown;
}

}  // namespace coll::detail::mpi
