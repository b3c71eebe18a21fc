// Which ranks of a communicator share a node.
#pragma once

#include "coll/backend/two_level/node_map.hpp"
#include "coll/data/mpi.hpp"

namespace coll::detail {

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
    if (members.size() == to_size(size)) nodes.assign_runs(members.size(), members.size());
    else map_nodes(comm, size, site);
  }

  [[nodiscard]] int leader() const { return members[0]; }
  [[nodiscard]] bool shares_node_with(int rank) const {
    return std::binary_search(members.begin(), members.end(), rank);
  }

  rank_set members;  ///< The ranks of this rank's node, in rising order.
  int node_rank = 0;
  two_level::node_map nodes;
  bool on_one_machine = false;

 private:
  /// In the usual layout, neither time nor memory grows with the number of nodes.
  [[gnu::cold]] void map_nodes(MPI_Comm comm, int size, const call_site& site) {
    const auto count = static_cast<int>(members.size());
    const bool is_last = members.back() == size - 1;
    const bool has_gaps = members.back() - leader() != count - 1;
    int most[]{count, is_last ? -size : -count, has_gaps ? 1 : 0};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, most, int{std::size(most)}, MPI_INT, MPI_MAX, comm), site);
    if (most[0] == -most[1] && most[2] == 0) return nodes.assign_runs(to_size(size), to_size(most[0]));
    rank_set leaders(to_size(size));
    check_mpi(MPI_Allgather(members.data(), 1, MPI_INT, leaders.data(), 1, MPI_INT, comm), site);
    nodes.assign(leaders);
  }
};

}  // namespace coll::detail
