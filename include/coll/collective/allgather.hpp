// Joins all ranks' data, of one length or of many, for all ranks.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// All ranks' inputs in rank order: a vector, or for a view or tensor a tensor, joined along axis 0.
/// Ranks agree on the element type and the length; with several axes, on all extents but the first.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] result_for<In> allgather(const communicator& comm, In&& in,
                                       std::source_location where = std::source_location::current()) {
  return detail::run<detail::default_join_call<In>>(comm, {{"allgather", where}, detail::default_axis<In>}, in,
                                                    detail::new_result<In>{});
}

/// The same, for inputs of one length, into `out`, which has that many elements for each rank. Wherever an output is
/// given, `in` may be this rank's own slice of it.
template <buffer In, output_for<In> Out>
void allgather(const communicator& comm, In&& in, Out&& out,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::even_join_call>(comm, {{"allgather", where}}, in, out);
}

/// All ranks' inputs joined along an axis. Only that axis may differ between ranks, and it may be empty.
template <returnable_buffer In>
[[nodiscard]] tensor_for<In> allgather(const communicator& comm, In&& in, axis along,
                                       std::source_location where = std::source_location::current()) {
  return detail::run<detail::axis_join_call>(comm, {{"allgather", where}, along}, in, detail::new_tensor<In>{});
}

/// The same, into `out`, which has exactly the joined shape.
template <buffer In, output_for<In> Out>
void allgather(const communicator& comm, In&& in, Out&& out, axis along,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::axis_join_call>(comm, {{"allgather", where}, along}, in, out);
}

/// Starts `allgather`; `wait` returns the result.
template <returnable_buffer In>
request<result_for<In>> iallgather(const communicator& comm, In&& in,
                                   std::source_location where = std::source_location::current()) {
  return detail::start<detail::default_join_call<In>>(comm, {{"iallgather", where}, detail::default_axis<In>},
                                                      std::forward<In>(in), detail::new_result<In>{});
}

/// Starts `allgather` into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> iallgather(const communicator& comm, In&& in, Out&& out,
                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::even_join_call>(comm, {{"iallgather", where}}, std::forward<In>(in),
                                               std::forward<Out>(out));
}

/// Starts `allgather` along an axis; `wait` returns the result.
template <returnable_buffer In>
request<tensor_for<In>> iallgather(const communicator& comm, In&& in, axis along,
                                   std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_join_call>(comm, {{"iallgather", where}, along}, std::forward<In>(in),
                                               detail::new_tensor<In>{});
}

/// Starts `allgather` along an axis, into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> iallgather(const communicator& comm, In&& in, Out&& out, axis along,
                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_join_call>(comm, {{"iallgather", where}, along}, std::forward<In>(in),
                                               std::forward<Out>(out));
}

/// All ranks' inputs in rank order, and their lengths. Ranks agree on the element type.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] ragged<vector_for<In>> allgatherv(const communicator& comm, In&& in,
                                                std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"allgatherv", where}}, in, detail::new_ragged<In>{});
}

/// The same, where all ranks know the lengths, which saves a message.
template <returnable_buffer In, part_list Counts>
[[nodiscard]] ragged<vector_for<In>> allgatherv(const communicator& comm, In&& in, Counts&& counts,
                                                std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"allgatherv", where}, counts}, in, detail::new_ragged<In>{});
}

/// The same, into `out`, which has exactly that many elements.
template <buffer In, output_for<In> Out, part_list Counts>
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
template <returnable_buffer In, part_list Counts>
request<ragged<vector_for<In>>> iallgatherv(const communicator& comm, In&& in, Counts&& counts,
                                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"iallgatherv", where}, counts}, std::forward<In>(in),
                                                 detail::new_ragged<In>{});
}

/// Starts `allgatherv` with known counts, into `out`.
template <buffer In, request_output_for<In> Out, part_list Counts>
request_for<Out> iallgatherv(const communicator& comm, In&& in, Out&& out, Counts&& counts,
                             std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"iallgatherv", where}, counts}, std::forward<In>(in),
                                                 std::forward<Out>(out));
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void allgather(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void iallgather(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void allgatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void iallgatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts])

}  // namespace coll
