// Gives each rank a part of one rank's data, in equal lengths or given ones.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// This rank's equal part of the root's input; with several axes, its block of axis 0. Off the root, `in` is ignored
/// and may be empty. Ranks agree on the element type and the root.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] result_for<In> scatter(const communicator& comm, In&& in, root at,
                                     std::source_location where = std::source_location::current()) {
  return detail::run<detail::default_split_call<In>>(comm, {{"scatter", where}, at, detail::default_axis<In>}, in,
                                                     detail::new_result<In>{});
}

/// The same, into outputs of one length, which saves a message. Wherever an output is given, the root's may be its
/// own slice of `in`.
template <buffer In, output_for<In> Out>
void scatter(const communicator& comm, In&& in, Out&& out, root at,
             std::source_location where = std::source_location::current()) {
  detail::run<detail::even_split_call>(comm, {{"scatter", where}, at}, in, out);
}

/// This rank's block of the root's input along an axis. Of n indices, the first n mod p ranks get one more.
template <returnable_buffer In>
[[nodiscard]] tensor_for<In> scatter(const communicator& comm, In&& in, root at, axis along,
                                     std::source_location where = std::source_location::current()) {
  return detail::run<detail::axis_split_call>(comm, {{"scatter", where}, at, along}, in, detail::new_tensor<In>{});
}

/// The same, into `out`, whose extent on the axis is this rank's share. The shares add up to the input's extent.
template <buffer In, output_for<In> Out>
void scatter(const communicator& comm, In&& in, Out&& out, root at, axis along,
             std::source_location where = std::source_location::current()) {
  detail::run<detail::axis_split_call>(comm, {{"scatter", where}, at, along}, in, out);
}

/// Starts `scatter`; `wait` returns the result.
template <returnable_buffer In>
request<result_for<In>> iscatter(const communicator& comm, In&& in, root at,
                                 std::source_location where = std::source_location::current()) {
  return detail::start<detail::default_split_call<In>>(comm, {{"iscatter", where}, at, detail::default_axis<In>},
                                                       std::forward<In>(in), detail::new_result<In>{});
}

/// Starts `scatter` into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> iscatter(const communicator& comm, In&& in, Out&& out, root at,
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::even_split_call>(comm, {{"iscatter", where}, at}, std::forward<In>(in),
                                                std::forward<Out>(out));
}

/// Starts `scatter` along an axis; `wait` returns the result.
template <returnable_buffer In>
request<tensor_for<In>> iscatter(const communicator& comm, In&& in, root at, axis along,
                                 std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_split_call>(comm, {{"iscatter", where}, at, along}, std::forward<In>(in),
                                                detail::new_tensor<In>{});
}

/// Starts `scatter` along an axis, into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> iscatter(const communicator& comm, In&& in, Out&& out, root at, axis along,
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_split_call>(comm, {{"iscatter", where}, at, along}, std::forward<In>(in),
                                                std::forward<Out>(out));
}

/// This rank's part of the root's input, and the lengths of all parts. Off the root, `in` and `counts` are ignored and
/// may be empty. Ranks agree on the element type and the root.
/// @throws argument_error, mismatch_error
template <returnable_buffer In, part_list Counts>
[[nodiscard]] ragged<vector_for<In>> scatterv(const communicator& comm, In&& in, Counts&& counts, root at,
                                              std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_split_call>(comm, {{"scatterv", where}, at, counts}, in, detail::new_ragged<In>{});
}

/// The same, into `out`, which has exactly this rank's count. That saves a message.
template <buffer In, output_for<In> Out, part_list Counts>
void scatterv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::ragged_split_call>(comm, {{"scatterv", where}, at, counts}, in, out);
}

/// Starts `scatterv`; `wait` returns the result.
template <returnable_buffer In, part_list Counts>
request<ragged<vector_for<In>>> iscatterv(const communicator& comm, In&& in, Counts&& counts, root at,
                                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_split_call>(comm, {{"iscatterv", where}, at, counts}, std::forward<In>(in),
                                                  detail::new_ragged<In>{});
}

/// Starts `scatterv` into `out`.
template <buffer In, request_output_for<In> Out, part_list Counts>
request_for<Out> iscatterv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_split_call>(comm, {{"iscatterv", where}, at, counts}, std::forward<In>(in),
                                                  std::forward<Out>(out));
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void scatter(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] root, [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void iscatter(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] root, [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void scatterv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] counts, root)
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void iscatterv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] counts, root)

}  // namespace coll
