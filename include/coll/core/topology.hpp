// Which ranks of a communicator share a node.
#pragma once

#include "coll/data/mpi.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

using rank_set = small_list<int, 8>;

/// A rank knows its own node only, so that neither time nor memory grows with the number of nodes.
struct topology {
  /// Collective, and it blocks. Each run of `ranks_per_node` ranks of a machine is a node.
  [[gnu::cold]] void discover(MPI_Comm comm, int ranks_per_node, const call_site& site) {
    MPI_Comm machine = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine), site);
    auto on_machine = mpi_query<MPI_Group>(MPI_Comm_group, machine);
    auto everyone = mpi_query<MPI_Group>(MPI_Comm_group, comm);
    const int size = mpi_query(MPI_Comm_size, comm);
    const int machine_rank = mpi_query(MPI_Comm_rank, machine);
    const int machine_size = mpi_query(MPI_Comm_size, machine);
    node_rank = machine_rank % ranks_per_node;
    for (int next = machine_rank - node_rank; next != machine_size && members.size() != to_size(ranks_per_node); ++next)
      members.push_back(mpi_query(MPI_Group_translate_ranks, on_machine, 1, &next, everyone));
    MPI_Group_free(&on_machine);
    MPI_Group_free(&everyone);
    MPI_Comm_free(&machine);
    on_one_machine = machine_size == size;
    if (members.size() == to_size(size)) return;
    nodes = node_rank == 0 ? 1 : 0;
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &nodes, 1, MPI_INT, MPI_SUM, comm), site);
  }

  [[nodiscard]] int leader() const { return members[0]; }
  [[nodiscard]] bool shares_node_with(int rank) const {
    return std::binary_search(members.begin(), members.end(), rank);
  }

  rank_set members;  ///< The ranks of this rank's node, in rising order.
  int node_rank = 0;
  int nodes = 1;
  bool on_one_machine = false;
};

}  // namespace coll::detail
