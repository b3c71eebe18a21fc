// Keeps MPICH from ending the job over a message that does not fit, or that nobody has received.
#pragma once

#include <atomic>

#include "coll/backend/mpi/flavor.hpp"

namespace coll::detail::mpi {

/// MPICH gives some errors to the handler of MPI_COMM_WORLD, whatever their communicator. While this holds, they are
/// returned instead. It never waits: where another thread has swapped the handler it is false, and its maker tries
/// later.
class returned_errors {
 public:
  explicit returned_errors(std::atomic<bool>& is_swapped) : is_swapped_(is_swapped) {
    if (!may_be(flavor::mpich)) return;
    holds_ = !is_swapped.exchange(true);
    if (!holds_) return;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &users_);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }
  returned_errors(const returned_errors&) = delete;
  returned_errors& operator=(const returned_errors&) = delete;

  [[gnu::noinline]] ~returned_errors() {
    if (users_ == MPI_ERRHANDLER_NULL) return;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, users_);
    MPI_Errhandler_free(&users_);
    is_swapped_ = false;
  }

  explicit operator bool() const { return holds_; }

 private:
  std::atomic<bool>& is_swapped_;
  MPI_Errhandler users_ = MPI_ERRHANDLER_NULL;
  bool holds_ = true;
};

}  // namespace coll::detail::mpi
