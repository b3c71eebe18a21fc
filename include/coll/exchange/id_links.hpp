// The links of a mesh, found from the global ids of its cells.
#pragma once

#include "coll/exchange/graph_exchange.hpp"
#include "coll/exchange/integer_entries.hpp"

namespace coll {
namespace detail {

graph_options link_ghosts(context& comm, const any_integers& ids, any_integer owned, const call_site& site);
graph_options link_holders(context& comm, const any_integers& ids, const call_site& site);

}  // namespace detail

/// Collective. Cell i has the global id `ids[i]`; the first `owned` cells are this rank's, and the others are ghosts.
/// Returns the links that fill each ghost from its owner. Ghosts may repeat, and may be of the rank's own cells. Ranks
/// agree on the type of the ids.
/// @throws argument_error on all ranks if there are not `owned` ids.
/// @throws mismatch_error on all ranks if an id has no owner, or two.
template <integer_entries Ids = std::vector<std::int64_t>, integer Count>
[[nodiscard]] graph_options links_by_id(const communicator& comm, const Ids& ids, Count owned,
                                        std::source_location where = std::source_location::current()) {
  return detail::link_ghosts(*detail::state_of(comm), detail::any_integers{ids}, owned, {"links_by_id", where});
}

/// Collective. Cell i has the global id `ids[i]`. Returns links both ways between any two cells that have the same id,
/// on one rank too, for `graph_exchange::allreduce`. Ranks agree on the type of the ids.
/// @throws mismatch_error on all ranks if they do not.
template <integer_entries Ids = std::vector<std::int64_t>>
[[nodiscard]] graph_options shared_by_id(const communicator& comm, const Ids& ids,
                                         std::source_location where = std::source_location::current()) {
  return detail::link_holders(*detail::state_of(comm), detail::any_integers{ids}, {"shared_by_id", where});
}

template <class... Arguments>
void links_by_id(detail::last_resort, const Arguments&...) = delete;  // (comm, a range of integers, how many are owned)
template <class... Arguments>
void shared_by_id(detail::last_resort, const Arguments&...) = delete;  // (comm, a range of integers)

}  // namespace coll
