// Where a blocking receive lets MPI put a message of any length, to judge it afterwards. No MPI ever has to cut one.
#pragma once

#include "coll/backend/mpi/flavor.hpp"
#include "coll/backend/mpi/requests.hpp"
#include "coll/p2p/landing_area.hpp"

namespace coll::detail {

class open_area {
 public:
  /// Never destroyed, since MPI may end after static destructors have run.
  static open_area& instance(const call_site& site) {
    static auto* const only = new open_area{site};
    return *only;
  }

  /// False if it is in use, if it has no pages, or once MPI_Finalize has freed its datatype.
  [[nodiscard]] bool take(bool has_threads) {
    if (data() == nullptr || piece_.type == MPI_DATATYPE_NULL || is_taken_.load(std::memory_order_relaxed))
      return false;
    if (has_threads) return !is_taken_.exchange(true, std::memory_order_acquire);
    is_taken_.store(true, std::memory_order_relaxed);
    return true;
  }

  /// Starts a receive into it. `epoch` changes before the handle of a freed communicator can mean another.
  [[gnu::always_inline]] void post(mpi::single_request& posted, mpi::endpoint from, std::uint64_t epoch,
                                   const call_site& site) {
    current_ = &habit_for(from);
    habit& last = *current_;
    if (keeps_requests_ && last.from == from && last.epoch == epoch) {
      if (last.request == MPI_REQUEST_NULL)
        check_mpi(MPI_Recv_init(data(), pieces_, piece_.type, from.peer, from.tag, from.comm, &last.request), site);
      posted.handle = std::exchange(last.request, MPI_REQUEST_NULL);
      return check_mpi(MPI_Start(&posted.handle), site);
    }
    check_mpi(MPI_Irecv(data(), pieces_, piece_.type, from.peer, from.tag, from.comm, &posted.handle), site);
    last.forget();
    last = {from, epoch};
  }

  /// Once `posted` has written `used` bytes.
  void give_back(mpi::single_request& posted, std::size_t used) {
    current_->request = std::exchange(posted.handle, MPI_REQUEST_NULL);
    if (used > std::size_t{piece_bytes}) pages_.discard(0);
    is_taken_.store(false, std::memory_order_release);
  }

  [[nodiscard]] std::byte* data() const { return pages_.data(); }

 private:
  /// So that the count fits an `int`.
  static constexpr int piece_bytes = 1 << 16;

  /// A receive that has been made. If it comes again before another takes its place, it gets a persistent request.
  struct habit {
    void forget() {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }

    mpi::endpoint from;
    std::uint64_t epoch = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static constexpr std::size_t most_habits = 16;

  /// Neighbors, and tags that count up, get different ones.
  habit& habit_for(mpi::endpoint from) {
    constexpr unsigned tags_apart = 5;
    return habits_[(tags_apart * static_cast<unsigned>(from.peer) + static_cast<unsigned>(from.tag)) % most_habits];
  }

  static void forget_habits(open_area* self) {
    for (habit& next : self->habits_) next.forget();
  }

  /// MPI_PACKED matches a message of any type.
  [[gnu::cold]] explicit open_area(const call_site& site) : piece_{piece_bytes, MPI_PACKED, site} {
    at_finalize<forget_habits>(this);
  }

  int pieces_ = static_cast<int>(landing_area::capacity() / piece_bytes);
  /// An MPI that is not known might allocate as much as a receive has room for. And mere speed is not worth addresses
  /// that the program may need.
  os::mapping pages_ =
      mpi::may_be(mpi::flavor::open_mpi) != mpi::may_be(mpi::flavor::mpich) && !os::mapping::are_addresses_limited()
          ? os::mapping::unreserved(landing_area::capacity())
          : os::mapping{};
  lasting_datatype piece_;
  std::atomic<bool> is_taken_{false};
  /// Open MPI starts a persistent request faster than it makes a new one. MPICH does not.
  bool keeps_requests_ = !mpi::may_be(mpi::flavor::mpich);
  habit* current_ = nullptr;
  habit habits_[most_habits];
};

}  // namespace coll::detail
