// How the nodes tell each other that a blocking call has failed, and which of their ranks have not come to it.
//
// One rank of a node sends a note to all ranks elsewhere: when it fails or times out, or hears of another's timeout.
// So a node that stays silent has no rank in the call. The communicator is broken by then, so a node speaks once, and
// nobody has to receive the notes.
#pragma once

#include "coll/backend/mpi/requests.hpp"
#include "coll/backend/shm/layout.hpp"
#include "coll/backend/two_level/node_map.hpp"

namespace coll::detail::two_level {

class roll_call {
 public:
  /// A rank that has given up a call.
  struct alarm {
    std::uint64_t call;
    std::size_t rank;
    shm::presence reason;  ///< `here` if there is no such rank.
  };

  roll_call(const node_map& nodes, shm::roster& members, mpi::endpoint own)
      : nodes_(nodes), members_(members), own_(own), own_node_(nodes.node_of(to_size(own.peer))) {}

  /// It does nothing if another rank of the node has spoken.
  [[gnu::cold]] void speak(const alarm& cause, const call_site& site) {
    if (!members_.call_roll(cause.reason == shm::presence::timed_out ? static_cast<int>(cause.rank) : -1)) return;
    std::byte* const data = sends_.scratch(sizeof(note));
    ::new (data) note{own_note(cause)};
    for (std::size_t rank = 0; rank != nodes_.ranks(); ++rank)
      if (nodes_.node_of(rank) != own_node_)
        sends_.send({data, sizeof(note)}, {own_.comm, static_cast<int>(rank), own_.tag}, site);
  }

  /// Takes in the notes that have come. Returns whether all other nodes have spoken.
  [[gnu::cold]] bool listen(const call_site& site) {
    MPI_Status status;
    for (int found = 0;
         check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, own_.tag, own_.comm, &found, &status), site), found != 0;) {
      if (answers_++ == 0) notes_.reset(nodes_.count());
      note& next = notes_[nodes_.node_of(to_size(status.MPI_SOURCE))];
      check_mpi(MPI_Recv(&next, sizeof next, MPI_BYTE, status.MPI_SOURCE, own_.tag, own_.comm, &status), site);
      if (answers_ == 1 || next.cause.call < first_.call) first_ = next.cause;
    }
    return sends_.test(site) && answers_ + 1 == nodes_.count();
  }

  /// What is known so far to keep `call` from ending.
  [[nodiscard, gnu::cold]] alarm alarm_for(std::uint64_t call) const {
    if (const int caller = members_.timed_out_rank(); caller >= 0)
      return {call, to_size(caller), shm::presence::timed_out};
    return first_.call <= call ? first_ : alarm{};
  }

  /// The ranks that have not started `call`, by the notes so far.
  [[nodiscard, gnu::cold]] rank_list missing(std::uint64_t call) {
    if (notes_.empty()) notes_.reset(nodes_.count());
    notes_[own_node_] = own_note({call, 0, shm::presence::here});
    rank_list ranks;
    for (std::size_t rank = 0; rank != nodes_.ranks(); ++rank) {
      const std::size_t index = nodes_.index_of(rank);
      if ((notes_[nodes_.node_of(rank)].has_come[index / 64] >> index % 64 & 1U) == 0)
        ranks.add(static_cast<int>(rank));
    }
    return ranks;
  }

  /// The seconds that the other nodes get to answer. A rank that waits listens a hundred times in one.
  [[nodiscard]] double patience() const { return 0.5 + 2e-4 * static_cast<double>(nodes_.ranks()); }

 private:
  struct note {
    alarm cause;
    std::uint64_t has_come[shm::team_layout::most_ranks / 64];  ///< One bit for each rank of the node.
  };

  [[nodiscard]] note own_note(const alarm& cause) const {
    note own{cause, {}};
    for (std::size_t index = 0; index != members_.size(); ++index)
      if (!members_.is_missing(members_.rank_at(index), cause.call))
        own.has_come[index / 64] |= std::uint64_t{1} << index % 64;
    return own;
  }

  const node_map& nodes_;
  shm::roster& members_;
  mpi::endpoint own_;
  std::size_t own_node_;
  mpi::request_set sends_;
  small_list<note, 1> notes_;  ///< Of each node.
  std::size_t answers_ = 0;
  alarm first_{};
};

}  // namespace coll::detail::two_level
