// The two MPI communicators behind one of coll's, and how they are freed.
//
// MPI reuses the identity of a freed communicator, and a message that is still on its way to the old one then reaches
// the new one. So a dropped communicator retires first. After a barrier all ranks have dropped it. Each then sends a
// synchronous marker behind its messages, while all discard what arrives. After a second barrier nothing is left.
//
// Nobody waits for that. It moves on during later calls, and as MPI ends.
#pragma once

#include "coll/backend/mpi/error_handler.hpp"
#include "coll/backend/mpi/requests.hpp"
#include "coll/backend/shm/roster.hpp"
#include "coll/core/operation.hpp"

namespace coll::detail {

/// The tags on the private communicator.
namespace private_tag {
inline constexpr int unused = 0;
inline constexpr int first_step = 1;  ///< Of a collective, sent in the order of the program's calls.
inline constexpr int later_step = 2;  ///< Sent in the order of the turns.
inline constexpr int sparse = 3;      ///< And the next one.
inline constexpr int handshake = 5;
inline constexpr int retirement = 6;
inline constexpr int two_level = 7;
inline constexpr int roll_call = 8;
inline constexpr int queue = 9;  ///< And the next two.
inline constexpr int rendezvous = 12;
inline constexpr int subgroup = 13;  ///< For MPI_Comm_create_group, whose messages Open MPI does not keep apart.
inline constexpr int first_plan = 14;
}  // namespace private_tag

class mpi_communicators final : public operation {
 public:
  mpi_communicators(MPI_Comm for_user, MPI_Comm for_coll, std::atomic<bool>& swaps_error_handler)
      : native(for_user), internal(for_coll), swaps_error_handler_(swaps_error_handler) {}

  void note_destination(int peer) {
    std::atomic<std::uint64_t>& word = destinations_[bit_of(peer) / 64];
    const std::uint64_t bit = std::uint64_t{1} << bit_of(peer) % 64;
    if ((word.load(std::memory_order_relaxed) & bit) == 0) word |= bit;
  }

  /// So that retiring allocates nothing in the middle of other calls.
  void prepare_to_retire() {
    if (members != nullptr) members->depart(shm::presence::left);
    std::size_t markers = 0;
    for (int peer = 0; peer != size; ++peer) markers += is_destination(peer) ? 1U : 0U;
    requests_.reserve(markers);
  }

  [[gnu::cold]] progress resume(bool) noexcept override {
    const mpi::returned_errors of_late_arrivals{swaps_error_handler_};
    try {
      while (of_late_arrivals && !is_over_ && (discard_arrivals(), requests_.test(site_))) take_step();
    } catch (const std::exception&) {
      is_over_ = true;  // They stay until MPI ends.
    }
    return is_over_ ? progress::done : progress::waiting;
  }

  [[nodiscard]] bool needs_polling() const override { return !is_over_; }

  MPI_Comm native;    ///< For the user's messages.
  MPI_Comm internal;  ///< For coll's own.
  int rank = mpi_query(MPI_Comm_rank, native);
  int size = mpi_query(MPI_Comm_size, native);
  shm::roster* members = nullptr;  ///< Set while a team needs to be told that this rank has left.
  std::shared_ptr<void> kept;      ///< What other ranks may depend on until they too have dropped the communicator.
  bool is_broken = false;          ///< If it is on any rank, abandoned calls remain, and no rank frees it.

 private:
  /// Beyond so many ranks, some share a bit and get a marker that they do not need.
  static constexpr std::size_t known_destinations = 1024;

  static std::size_t bit_of(int peer) { return to_size(peer) % known_destinations; }

  [[nodiscard]] bool is_destination(int peer) const {
    return (destinations_[bit_of(peer) / 64] >> bit_of(peer) % 64 & 1U) != 0;
  }

  [[gnu::cold]] void discard_arrivals() {
    MPI_Status status;
    for (int found = 0;
         check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, native, &found, &status), site_), found != 0;) {
      const std::size_t bytes = mpi::received_bytes(status);
      if (bytes == 0) {
        MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, native, MPI_STATUS_IGNORE);
        continue;
      }
      print_line(
          {"rank ", rank, " never received a message from rank ", status.MPI_SOURCE, " with tag ", status.MPI_TAG});
      requests_.receive({{requests_.scratch(bytes), bytes}, limits{}, site_},
                        {native, status.MPI_SOURCE, status.MPI_TAG}, site_);
    }
  }

  /// The barriers go from rank to rank, since MPI's own would match a collective that a rank has wrongly entered.
  [[gnu::cold]] void take_step() {
    is_broken = is_broken || heard_ != std::byte{};
    requests_.clear();
    if (distance_ < size) {
      said_ = std::byte{is_broken};
      const auto partner = [&](std::int64_t step) {
        return mpi::endpoint{internal, static_cast<int>((rank + size + step) % size), private_tag::retirement};
      };
      requests_.receive({&heard_, 1}, partner(-distance_), site_);
      requests_.send({&said_, 1}, partner(distance_), site_, true);
      distance_ *= 2;
    } else if (!std::exchange(has_sent_markers_, true)) {
      distance_ = 1;
      for (int peer = 0; peer != size; ++peer)
        if (is_destination(peer)) requests_.send({&said_, 0}, {native, peer, 0}, site_, true);
    } else {
      is_over_ = true;
      if (!is_broken) MPI_Comm_free(&native), MPI_Comm_free(&internal);
    }
  }

  static constexpr call_site site_{"the end of a communicator", {}};

  std::atomic<bool>& swaps_error_handler_;
  std::atomic<std::uint64_t> destinations_[known_destinations / 64]{};
  mpi::request_set requests_;
  std::int64_t distance_ = 1;
  std::byte said_{};
  std::byte heard_{};
  bool has_sent_markers_ = false;
  bool is_over_ = false;
};

}  // namespace coll::detail
