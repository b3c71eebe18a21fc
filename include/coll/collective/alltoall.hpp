// Gives every rank a part of every rank's data, in equal lengths or given ones.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {
namespace detail {

template <class In>
using new_rows = returned<ragged<tensor_for<In>>>;

}  // namespace detail

/// Cuts the input into equal parts, one for each rank, and returns the parts for this rank in rank order, in the shape
/// of the input. Ranks agree on the element type and the length.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] result_for<In> alltoall(const communicator& comm, In&& in,
                                      std::source_location where = std::source_location::current()) {
  return detail::run<detail::even_alltoall_call>(comm, {{"alltoall", where}}, in, detail::new_result<In>{});
}

/// The same, into `out`, which may be `in` itself.
template <buffer In, output_for<In> Out>
void alltoall(const communicator& comm, In&& in, Out&& out,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::even_alltoall_call>(comm, {{"alltoall", where}}, in, out);
}

/// Turns an array that is divided along `join` into one that is divided along `split`, in blocks.
/// Only `join` may differ between the inputs.
template <returnable_buffer In>
[[nodiscard]] tensor_for<In> alltoall(const communicator& comm, In&& in, split_axis split, join_axis join,
                                      std::source_location where = std::source_location::current()) {
  return detail::run<detail::axis_alltoall_call>(comm, {{"alltoall", where}, split, join}, in,
                                                 detail::new_tensor<In>{});
}

/// The same, into `out`, whose extent on `split` is this rank's share.
template <buffer In, output_for<In> Out>
void alltoall(const communicator& comm, In&& in, Out&& out, split_axis split, join_axis join,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::axis_alltoall_call>(comm, {{"alltoall", where}, split, join}, in, out);
}

/// Starts `alltoall`; `wait` returns the result.
template <returnable_buffer In>
request<result_for<In>> ialltoall(const communicator& comm, In&& in,
                                  std::source_location where = std::source_location::current()) {
  return detail::start<detail::even_alltoall_call>(comm, {{"ialltoall", where}}, std::forward<In>(in),
                                                   detail::new_result<In>{});
}

/// Starts `alltoall` into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> ialltoall(const communicator& comm, In&& in, Out&& out,
                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::even_alltoall_call>(comm, {{"ialltoall", where}}, std::forward<In>(in),
                                                   std::forward<Out>(out));
}

/// Starts `alltoall` along axes; `wait` returns the result.
template <returnable_buffer In>
request<tensor_for<In>> ialltoall(const communicator& comm, In&& in, split_axis split, join_axis join,
                                  std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_alltoall_call>(comm, {{"ialltoall", where}, split, join}, std::forward<In>(in),
                                                   detail::new_tensor<In>{});
}

/// Starts `alltoall` along axes, into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> ialltoall(const communicator& comm, In&& in, Out&& out, split_axis split, join_axis join,
                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_alltoall_call>(comm, {{"ialltoall", where}, split, join}, std::forward<In>(in),
                                                   std::forward<Out>(out));
}

/// Sends the next `send_counts[r]` elements to each rank r. Returns what arrives, in rank order, and its lengths.
/// Ranks agree on the element type.
/// @throws argument_error, mismatch_error
template <returnable_buffer In, part_list Sent>
[[nodiscard]] ragged<vector_for<In>> alltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                               std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts}, in,
                                                   detail::new_ragged<In>{});
}

/// The same, where all ranks know what they will receive, which saves a message.
template <returnable_buffer In, part_list Sent, part_list Received>
[[nodiscard]] ragged<vector_for<In>> alltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                               Received&& receive_counts,
                                               std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, receive_counts}, in,
                                                   detail::new_ragged<In>{});
}

/// The same, into `out`, which has exactly that many elements.
template <buffer In, output_for<In> Out, part_list Sent, part_list Received>
void alltoallv(const communicator& comm, In&& in, Out&& out, Sent&& send_counts, Received&& receive_counts,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, receive_counts}, in, out);
}

/// The same in the order of MPI's arguments, where each buffer has its parts behind it.
template <buffer In, placed_list Sent, output_for<In> Out, part_list Received>
void alltoallv(const communicator& comm, In&& in, Sent&& sent, Out&& out, Received&& received,
               std::source_location where = std::source_location::current()) {
  coll::alltoallv(comm, in, out, sent, received, where);
}

/// Sends the next `send_counts[r]` rows, the indices of an axis, to each rank r. Returns what arrives, joined along
/// that axis, and its counts in rows. Ranks agree on the element type, the axis and all other extents.
template <returnable_buffer In, part_list Sent>
[[nodiscard]] ragged<tensor_for<In>> alltoallv(const communicator& comm, In&& in, Sent&& send_counts, axis along,
                                               std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, along}, in,
                                                   detail::new_rows<In>{});
}

/// The same, where all ranks know how many rows they will receive.
template <returnable_buffer In, part_list Sent, part_list Received>
[[nodiscard]] ragged<tensor_for<In>> alltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                               Received&& receive_counts, axis along,
                                               std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, receive_counts, along}, in,
                                                   detail::new_rows<In>{});
}

/// The same, into `out`, which has exactly that many rows.
template <buffer In, output_for<In> Out, part_list Sent, part_list Received>
void alltoallv(const communicator& comm, In&& in, Out&& out, Sent&& send_counts, Received&& receive_counts, axis along,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_alltoall_call>(comm, {{"alltoallv", where}, send_counts, receive_counts, along}, in, out);
}

/// The same in the order of MPI's arguments.
template <buffer In, placed_list Sent, output_for<In> Out, part_list Received>
void alltoallv(const communicator& comm, In&& in, Sent&& sent, Out&& out, Received&& received, axis along,
               std::source_location where = std::source_location::current()) {
  coll::alltoallv(comm, in, out, sent, received, along, where);
}

/// Starts `alltoallv`; `wait` returns the result.
template <returnable_buffer In, part_list Sent>
request<ragged<vector_for<In>>> ialltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts}, std::forward<In>(in),
                                                     detail::new_ragged<In>{});
}

/// Starts `alltoallv` with known counts.
template <returnable_buffer In, part_list Sent, part_list Received>
request<ragged<vector_for<In>>> ialltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                           Received&& receive_counts,
                                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, receive_counts},
                                                     std::forward<In>(in), detail::new_ragged<In>{});
}

/// Starts `alltoallv` with known counts, into `out`.
template <buffer In, request_output_for<In> Out, part_list Sent, part_list Received>
request_for<Out> ialltoallv(const communicator& comm, In&& in, Out&& out, Sent&& send_counts, Received&& receive_counts,
                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, receive_counts},
                                                     std::forward<In>(in), std::forward<Out>(out));
}

/// The same in the order of MPI's arguments.
template <buffer In, placed_list Sent, request_output_for<In> Out, part_list Received>
request_for<Out> ialltoallv(const communicator& comm, In&& in, Sent&& sent, Out&& out, Received&& received,
                            std::source_location where = std::source_location::current()) {
  return coll::ialltoallv(comm, std::forward<In>(in), std::forward<Out>(out), sent, received, where);
}

/// Starts `alltoallv` along an axis; `wait` returns the result.
template <returnable_buffer In, part_list Sent>
request<ragged<tensor_for<In>>> ialltoallv(const communicator& comm, In&& in, Sent&& send_counts, axis along,
                                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, along},
                                                     std::forward<In>(in), detail::new_rows<In>{});
}

/// Starts `alltoallv` along an axis, with known counts.
template <returnable_buffer In, part_list Sent, part_list Received>
request<ragged<tensor_for<In>>> ialltoallv(const communicator& comm, In&& in, Sent&& send_counts,
                                           Received&& receive_counts, axis along,
                                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, receive_counts, along},
                                                     std::forward<In>(in), detail::new_rows<In>{});
}

/// Starts `alltoallv` along an axis, with known counts, into `out`.
template <buffer In, request_output_for<In> Out, part_list Sent, part_list Received>
request_for<Out> ialltoallv(const communicator& comm, In&& in, Out&& out, Sent&& send_counts, Received&& receive_counts,
                            axis along, std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_alltoall_call>(comm, {{"ialltoallv", where}, send_counts, receive_counts, along},
                                                     std::forward<In>(in), std::forward<Out>(out));
}

/// The same in the order of MPI's arguments.
template <buffer In, placed_list Sent, request_output_for<In> Out, part_list Received>
request_for<Out> ialltoallv(const communicator& comm, In&& in, Sent&& sent, Out&& out, Received&& received, axis along,
                            std::source_location where = std::source_location::current()) {
  return coll::ialltoallv(comm, std::forward<In>(in), std::forward<Out>(out), sent, received, along, where);
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void alltoall(detail::last_resort, Arguments&&...) = delete;  // (comm, in, [out,] [split_axis, join_axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void ialltoall(detail::last_resort, Arguments&&...) = delete;  // (comm, in, [out,] [split_axis, join_axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void alltoallv(detail::last_resort, Arguments&&...) = delete;  // (comm, in, [out,] counts, [counts,] [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void ialltoallv(detail::last_resort, Arguments&&...) = delete;  // (comm, in, [out,] counts, [counts,] [axis])

}  // namespace coll
