// Joins inputs of different lengths, for one rank.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// On the root, all ranks' inputs in rank order, and their lengths. Elsewhere both are empty.
/// Ranks agree on the element type and the root.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] ragged<vector_for<In>> gatherv(const communicator& comm, In&& in, root at,
                                             std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"gatherv", where}, at}, in, detail::new_ragged<In>{});
}

/// The same, where the root knows the lengths, which saves a message. Elsewhere `counts` is ignored and may be empty.
template <returnable_buffer In, count_list Counts>
[[nodiscard]] ragged<vector_for<In>> gatherv(const communicator& comm, In&& in, Counts&& counts, root at,
                                             std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"gatherv", where}, at, counts}, in, detail::new_ragged<In>{});
}

/// The same, into the root's `out`, which has exactly that many elements.
template <buffer In, output_for<In> Out, count_list Counts>
void gatherv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
             std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_join_call>(comm, {{"gatherv", where}, at, counts}, in, out);
}

/// Starts `gatherv`; `wait` returns the result.
template <returnable_buffer In>
request<ragged<vector_for<In>>> igatherv(const communicator& comm, In&& in, root at,
                                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"igatherv", where}, at}, std::forward<In>(in),
                                                 detail::new_ragged<In>{});
}

/// Starts `gatherv` with known counts.
template <returnable_buffer In, count_list Counts>
request<ragged<vector_for<In>>> igatherv(const communicator& comm, In&& in, Counts&& counts, root at,
                                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"igatherv", where}, at, counts}, std::forward<In>(in),
                                                 detail::new_ragged<In>{});
}

/// Starts `gatherv` with known counts, into `out`.
template <buffer In, request_output_for<In> Out, count_list Counts>
request_for<Out> igatherv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"igatherv", where}, at, counts}, std::forward<In>(in),
                                                 std::forward<Out>(out));
}

/// @cond
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void gatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts,] root)
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void igatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts,] root)
/// @endcond

}  // namespace coll
