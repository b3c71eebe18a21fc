// The core of coll, compiled once. Where all files of a program define COLL_SEPARATE_COMPILATION, one includes this.
#pragma once

#ifndef COLL_SEPARATE_COMPILATION
/// Leaves the core declared only, in every file but the one that includes `<coll/source.hpp>`.
#define COLL_SEPARATE_COMPILATION
#endif

#include "coll/coll.hpp"
#include "coll/definitions.hpp"

namespace coll::detail {

template struct run_time_reductions<>;
template struct launcher_of<allreduce_call>;
template struct launcher_of<axis_alltoall_call>;
template struct launcher_of<axis_join_call>;
template struct launcher_of<axis_split_call>;
template struct launcher_of<barrier_call>;
template struct launcher_of<broadcast_call>;
template struct launcher_of<even_alltoall_call>;
template struct launcher_of<even_join_call>;
template struct launcher_of<even_split_call>;
template struct launcher_of<exscan_call>;
template struct launcher_of<parts_alltoall_call>;
template struct launcher_of<parts_join_call>;
template struct launcher_of<parts_split_call>;
template struct launcher_of<ragged_alltoall_call>;
template struct launcher_of<ragged_join_call>;
template struct launcher_of<ragged_split_call>;
template struct launcher_of<reduce_call>;
template struct launcher_of<resizing_broadcast_call>;
template struct launcher_of<scan_call>;

}  // namespace coll::detail
