// The ranks as MPI's algorithms see them, and which reductions MPI may be left to do among them.
#pragma once

#include "coll/backend/limits.hpp"
#include "coll/data/reducer.hpp"

namespace coll::detail::mpi {

/// All but `rank` are the same on all its ranks.
struct group {
  std::size_t rank = 0;
  std::size_t size = 0;
  bool regroups_reductions = false;
  limits bounds{};
  std::size_t crowd = 1;  ///< The most ranks that share one node's network. 1 where there is only one node.
};

/// On one machine MPICH 5 regroups a commutative reduction after a few calls, which changes the bits.
inline bool may_commute(const reduction_type& type, const group& ranks) {
  return type.commutative && !(type.rounds && ranks.regroups_reductions);
}

/// Whether a predefined operation gives the result, with no kernel of coll's taking part.
inline bool reduces_by_itself(const reduction_type& type, const group& ranks) {
  return type.native_datatype != nullptr && type.kind != op_kind::mean && may_commute(type, ranks);
}

}  // namespace coll::detail::mpi
