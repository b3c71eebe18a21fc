// Joins inputs of different lengths, for all ranks.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// All ranks' inputs in rank order, and their lengths. Ranks agree on the element type.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] ragged<vector_for<In>> allgatherv(const communicator& comm, In&& in,
                                                std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"allgatherv", where}}, in, detail::new_ragged<In>{});
}

/// The same, where all ranks know the lengths, which saves a message.
template <returnable_buffer In, count_list Counts>
[[nodiscard]] ragged<vector_for<In>> allgatherv(const communicator& comm, In&& in, Counts&& counts,
                                                std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"allgatherv", where}, counts}, in, detail::new_ragged<In>{});
}

/// The same, into `out`, which has exactly that many elements.
template <buffer In, output_for<In> Out, count_list Counts>
void allgatherv(const communicator& comm, In&& in, Out&& out, Counts&& counts,
                std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_join_call>(comm, {{"allgatherv", where}, counts}, in, out);
}

/// Starts `allgatherv`; `wait` returns the result.
template <returnable_buffer In>
request<ragged<vector_for<In>>> iallgatherv(const communicator& comm, In&& in,
                                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"iallgatherv", where}}, std::forward<In>(in),
                                                 detail::new_ragged<In>{});
}

/// Starts `allgatherv` with known counts.
template <returnable_buffer In, count_list Counts>
request<ragged<vector_for<In>>> iallgatherv(const communicator& comm, In&& in, Counts&& counts,
                                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"iallgatherv", where}, counts}, std::forward<In>(in),
                                                 detail::new_ragged<In>{});
}

/// Starts `allgatherv` with known counts, into `out`.
template <buffer In, request_output_for<In> Out, count_list Counts>
request_for<Out> iallgatherv(const communicator& comm, In&& in, Out&& out, Counts&& counts,
                             std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"iallgatherv", where}, counts}, std::forward<In>(in),
                                                 std::forward<Out>(out));
}

/// @cond
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void allgatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void iallgatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts])
/// @endcond

}  // namespace coll
