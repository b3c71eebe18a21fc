// Keeps MPICH from ending the job over a message that does not fit, or that nobody has received.
#pragma once

#include <mutex>

#include "coll/data/mpi.hpp"

namespace coll::detail::mpi {

/// MPICH gives some errors to the handler of MPI_COMM_WORLD, whatever their communicator. While any thread holds this
/// as a lock, they are returned instead. Threads do not exclude each other.
class returned_errors {
 public:
#ifdef MPICH
  void lock() {
    const std::scoped_lock counting{mutex_};
    if (holders_++ != 0) return;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &users_);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }

  void unlock() {
    const std::scoped_lock counting{mutex_};
    if (--holders_ != 0) return;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, users_);
    MPI_Errhandler_free(&users_);
  }

 private:
  std::mutex mutex_;  ///< No callback that MPI makes beside other threads takes it.
  int holders_ = 0;
  MPI_Errhandler users_ = MPI_ERRHANDLER_NULL;
#else
  void lock() {}
  void unlock() {}
#endif
};

}  // namespace coll::detail::mpi
