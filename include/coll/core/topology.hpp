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
    MPI_Group on_machine = MPI_GROUP_NULL;
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(machine, &on_machine);
    MPI_Comm_group(comm, &everyone);
    int size = 0;
    int machine_rank = 0;
    int machine_size = 0;
    MPI_Comm_size(comm, &size);
    MPI_Comm_rank(machine, &machine_rank);
    MPI_Comm_size(machine, &machine_size);
    node_rank = machine_rank % ranks_per_node;
    for (int first = machine_rank - node_rank, next = first; next != machine_size && next - first != ranks_per_node;
         ++next)
      MPI_Group_translate_ranks(on_machine, 1, &next, everyone, &members.push_back(0));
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
    for (const int member : members)
      if (member == rank) return true;
    return false;
  }

  rank_set members;  ///< The ranks of this rank's node, in rising order.
  int node_rank = 0;
  int nodes = 1;
  bool on_one_machine = false;
};

}  // namespace coll::detail
