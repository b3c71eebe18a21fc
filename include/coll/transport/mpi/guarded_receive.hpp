// A receive that is posted before the message's length is known, and still survives one that is too long.
#pragma once

#include <array>

#include "coll/transport/mpi/tolerance.hpp"
#include "coll/transport/mpi/wire.hpp"

namespace coll::detail::mpi {

class guarded_receive {
 public:
  void start(wire::block room, int peer, int tag, MPI_Comm comm, const limits& bounds, const call_site& site) {
#ifdef OPEN_MPI
    // Open MPI copies a long message whole into contiguous memory, however short that is. A gap in the type stops it.
    const wire memory{{room, {&spare_.front(), 1}, {&spare_.back(), 1}}, bounds, site};
#else
    const wire memory{room, element_type_of<std::byte>, bounds, site};
#endif
    capacity_ = room.size();
    check_mpi(MPI_Irecv(memory.address, memory.count, memory.datatype, peer, tag, comm, &request_), site);
  }

  bool test(const call_site& site) {
    int done = 0;
    const int code = test_without_abort(done);
    int kind = MPI_SUCCESS;
    if (code != MPI_SUCCESS) MPI_Error_class(code, &kind);
    if (kind != MPI_ERR_TRUNCATE) check_mpi(code, site);
    else done = 1;
    overflowed_ = kind == MPI_ERR_TRUNCATE || (done != 0 && !was_cancelled() && received_bytes(status_) > capacity_);
    return done != 0;
  }

  /// It still has to be tested until it ends.
  void cancel() {
    if (request_ != MPI_REQUEST_NULL) MPI_Cancel(&request_);
  }

  /// Returns whether MPI may still write to the memory.
  bool abandon() {
    const bool runs = request_ != MPI_REQUEST_NULL;
    mpi::abandon(request_, true);
    request_ = MPI_REQUEST_NULL;
    return runs;
  }

  [[nodiscard]] const MPI_Status& status() const { return status_; }
  [[nodiscard]] bool overflowed() const { return overflowed_; }
  [[nodiscard]] bool was_cancelled() const {
    int cancelled = 0;
    MPI_Test_cancelled(&status_, &cancelled);
    return cancelled != 0;
  }

 private:
  int test_without_abort(int& done) {
    [[maybe_unused]] const returned_errors meanwhile;
    return MPI_Test(&request_, &done, &status_);
  }

#ifdef OPEN_MPI
  /// Never read, and shared by all receives so that it outlives an abandoned one.
  static inline std::array<std::byte, 3> spare_{};
#endif
  MPI_Request request_ = MPI_REQUEST_NULL;
  MPI_Status status_{};
  std::size_t capacity_ = 0;
  bool overflowed_ = false;
};

}  // namespace coll::detail::mpi
