// Gives every rank a part of every rank's data, in lengths that differ.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// Sends the next `send_counts[r]` elements to each rank r. Returns what arrives, in rank order, and its lengths.
/// Ranks agree on the element type.
/// @throws argument_error, mismatch_error
template <returnable_buffer In, count_list Sent>
[[nodiscard]] ragged<vector_for<In>> alltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                               std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts}, in,
                                                   detail::new_ragged<In>{});
}

/// The same, where all ranks know what they will receive, which saves a message.
template <returnable_buffer In, count_list Sent, count_list Received>
[[nodiscard]] ragged<vector_for<In>> alltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                               Received&& receive_counts,
                                               std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, receive_counts}, in,
                                                   detail::new_ragged<In>{});
}

/// The same, into `out`, which has exactly that many elements.
template <buffer In, output_for<In> Out, count_list Sent, count_list Received>
void alltoallv(const communicator& comm, In&& in, Out&& out, Sent&& send_counts, Received&& receive_counts,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, receive_counts}, in, out);
}

/// Starts `alltoallv`; `wait` returns the result.
template <returnable_buffer In, count_list Sent>
request<ragged<vector_for<In>>> ialltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts}, std::forward<In>(in),
                                                     detail::new_ragged<In>{});
}

/// Starts `alltoallv` with known counts.
template <returnable_buffer In, count_list Sent, count_list Received>
request<ragged<vector_for<In>>> ialltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                           Received&& receive_counts,
                                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, receive_counts},
                                                     std::forward<In>(in), detail::new_ragged<In>{});
}

/// Starts `alltoallv` with known counts, into `out`.
template <buffer In, request_output_for<In> Out, count_list Sent, count_list Received>
request_for<Out> ialltoallv(const communicator& comm, In&& in, Out&& out, Sent&& send_counts, Received&& receive_counts,
                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, receive_counts},
                                                     std::forward<In>(in), std::forward<Out>(out));
}

/// @cond
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void alltoallv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] counts, [counts])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void ialltoallv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] counts, [counts])
/// @endcond

}  // namespace coll
