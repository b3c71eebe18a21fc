// How a timeout learns which ranks of other nodes have not come.
//
// One rank of each node tells all ranks elsewhere who is missing on its node. It does so when it times out, or hears
// that another rank has. A node that stays silent has no rank in the call. The communicator is broken by then, so this
// happens once, and nobody has to receive the notes.
#pragma once

#include "coll/core/context.hpp"

namespace coll::detail {

class roll_call {
 public:
  static constexpr int nobody = -1;

  roll_call(context& comm, const call_site& site)
      : comm_(comm), site_(site), members_(*comm.members()), nodes_(comm.places.nodes) {}

  /// A rank that has timed out, as far as this one has heard.
  [[nodiscard, gnu::cold]] int caller() const {
    MPI_Status status;
    if (members_.roll_caller() != nobody) return members_.roll_caller();
    return has_note(status) ? status.MPI_SOURCE : nobody;
  }

  /// The ranks that have not started a call. It waits a moment for the other nodes' answers.
  [[gnu::cold]] std::string missing(std::uint64_t call, int caller) {
    const std::size_t own_node = nodes_.node_of(comm_.ranks.rank);
    small_list<note, 1> notes(nodes_.count());
    for (std::size_t index = 0; index != members_.size(); ++index)
      if (!members_.is_missing(members_.rank_at(index), call)) notes[own_node].add(index);
    if (members_.call_roll(caller)) tell_other_nodes(notes[own_node], own_node);

    std::size_t answers = 1;
    const auto all_have_answered = [&] {
      for (MPI_Status status; has_note(status); ++answers)
        check_mpi(MPI_Recv(&notes[nodes_.node_of(to_size(status.MPI_SOURCE))], sizeof(note), MPI_BYTE,
                           status.MPI_SOURCE, private_tag::roll_call, comm_.internal, MPI_STATUS_IGNORE),
                  site_);
      return sends_.test(site_) && answers == nodes_.count();
    };
    comm_.driver.wait_until(all_have_answered, patience);

    rank_list ranks;
    for (std::size_t rank = 0; rank != nodes_.ranks(); ++rank)
      if (!notes[nodes_.node_of(rank)].has(nodes_.index_of(rank))) ranks.add(static_cast<int>(rank));
    return members_.describe_missing(ranks, call);
  }

 private:
  /// One bit for each rank of a node that has come.
  struct note {
    void add(std::size_t index) { words[index / 64] |= std::uint64_t{1} << index % 64; }
    [[nodiscard]] bool has(std::size_t index) const { return (words[index / 64] >> index % 64 & 1U) != 0; }

    std::uint64_t words[shm::team_layout::most_ranks / 64];
  };

  /// In seconds. A rank that waits looks for notes a hundred times in one.
  static constexpr double patience = 0.5;

  bool has_note(MPI_Status& status) const {
    int found = 0;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, private_tag::roll_call, comm_.internal, &found, &status), site_);
    return found != 0;
  }

  void tell_other_nodes(const note& own, std::size_t own_node) {
    std::byte* const copy = sends_.scratch(sizeof own);
    std::memcpy(copy, &own, sizeof own);
    for (int rank = 0; rank != comm_.size(); ++rank)
      if (nodes_.node_of(to_size(rank)) != own_node)
        sends_.send({copy, sizeof own}, {comm_.internal, rank, private_tag::roll_call}, site_);
  }

  context& comm_;
  const call_site& site_;
  shm::roster& members_;
  const two_level::node_map& nodes_;
  mpi::request_set sends_;
};

}  // namespace coll::detail
