// Keeps MPI from ending the job over a message that does not fit, or that nobody has received.
#pragma once

#include <mutex>

#include "coll/data/mpi.hpp"

namespace coll::detail::mpi {

#ifdef MPICH
/// While it lives, errors are returned that MPICH gives to the handler of MPI_COMM_WORLD, whatever their communicator.
class returned_errors {
 public:
  returned_errors() {
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &users_);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }
  returned_errors(const returned_errors&) = delete;
  returned_errors& operator=(const returned_errors&) = delete;
  ~returned_errors() {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, users_);
    MPI_Errhandler_free(&users_);
  }

 private:
  static inline std::recursive_mutex swapping_;
  std::scoped_lock<std::recursive_mutex> lock_{swapping_};
  MPI_Errhandler users_ = MPI_ERRHANDLER_NULL;
};
#else
struct returned_errors {};
#endif

/// Frees a communicator, unless a message on it was never received. That would reach whichever communicator took over
/// its identity, and MPICH 5 refuses.
inline void retire(MPI_Comm& comm) {
  if (comm == MPI_COMM_NULL) return;
  [[maybe_unused]] const returned_errors for_late_arrivals;
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
  if (found == 0) MPI_Comm_free(&comm);
  comm = MPI_COMM_NULL;
}

}  // namespace coll::detail::mpi
