// Gives each rank a part of one rank's data, in lengths that differ.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// This rank's part of the root's input, and the lengths of all parts. Off the root, `in` and `counts` are ignored and
/// may be empty. Ranks agree on the element type and the root.
/// @throws argument_error, mismatch_error
template <returnable_buffer In, count_list Counts>
[[nodiscard]] ragged<vector_for<In>> scatterv(const communicator& comm, In&& in, Counts&& counts, root at,
                                              std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_split_call>(comm, {{"scatterv", where}, at, counts}, in, detail::new_ragged<In>{});
}

/// The same, into `out`, which has exactly this rank's count. That saves a message.
template <buffer In, output_for<In> Out, count_list Counts>
void scatterv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_split_call>(comm, {{"scatterv", where}, at, counts}, in, out);
}

/// Starts `scatterv`; `wait` returns the result.
template <returnable_buffer In, count_list Counts>
request<ragged<vector_for<In>>> iscatterv(const communicator& comm, In&& in, Counts&& counts, root at,
                                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_split_call>(comm, {{"iscatterv", where}, at, counts}, std::forward<In>(in),
                                                  detail::new_ragged<In>{});
}

/// Starts `scatterv` into `out`.
template <buffer In, request_output_for<In> Out, count_list Counts>
request_for<Out> iscatterv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_split_call>(comm, {{"iscatterv", where}, at, counts}, std::forward<In>(in),
                                                  std::forward<Out>(out));
}

/// @cond
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void scatterv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] counts, root)
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void iscatterv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] counts, root)
/// @endcond

}  // namespace coll
