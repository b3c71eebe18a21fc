// Communicators that span nodes.
#pragma once

#include "support/testing.hpp"

namespace nodes {

/// The nodes of the job if it has several, and else runs of `ranks` ranks.
inline coll::communicator_options in_runs_of(int ranks) {
  return {coll::checks::standard, coll::transport::automatic, coll::no_timeout,
          testing::is_on_one_machine() ? ranks : 1000};
}

/// The lowest rank of each rank's node.
inline std::vector<int> leaders_of(const coll::communicator& comm) {
  return coll::allgather(comm, coll::allreduce_value(comm.split_by_node(), comm.rank(), coll::op::min));
}

}  // namespace nodes
