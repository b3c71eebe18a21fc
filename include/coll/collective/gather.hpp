// Joins all ranks' data, of one length or of many, for one rank.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// On the root, all ranks' inputs in rank order: a vector, or for a view or tensor a tensor, joined along axis 0.
/// Elsewhere the result is empty. Ranks agree on the element type, the root and the length; with several axes, on all
/// extents but the first.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] result_for<In> gather(const communicator& comm, In&& in, root at,
                                    std::source_location where = std::source_location::current()) {
  return detail::run<detail::default_join_call<In>>(comm, {{"gather", where}, at, detail::default_axis<In>}, in,
                                                    detail::new_result<In>{});
}

/// The same, for inputs of one length, into the root's `out`. Elsewhere `out` is ignored and may be empty. Wherever
/// an output is given, the root's `in` may be its own slice of it.
template <buffer In, output_for<In> Out>
void gather(const communicator& comm, In&& in, Out&& out, root at,
            std::source_location where = std::source_location::current()) {
  detail::run<detail::even_join_call>(comm, {{"gather", where}, at}, in, out);
}

/// On the root, all ranks' inputs joined along an axis. Only that axis may differ between ranks, and it may be empty.
template <returnable_buffer In>
[[nodiscard]] tensor_for<In> gather(const communicator& comm, In&& in, root at, axis along,
                                    std::source_location where = std::source_location::current()) {
  return detail::run<detail::axis_join_call>(comm, {{"gather", where}, at, along}, in, detail::new_tensor<In>{});
}

/// The same, into the root's `out`, which has exactly the joined shape.
template <buffer In, output_for<In> Out>
void gather(const communicator& comm, In&& in, Out&& out, root at, axis along,
            std::source_location where = std::source_location::current()) {
  detail::run<detail::axis_join_call>(comm, {{"gather", where}, at, along}, in, out);
}

/// Starts `gather`; `wait` returns the result.
template <returnable_buffer In>
request<result_for<In>> igather(const communicator& comm, In&& in, root at,
                                std::source_location where = std::source_location::current()) {
  return detail::start<detail::default_join_call<In>>(comm, {{"igather", where}, at, detail::default_axis<In>},
                                                      std::forward<In>(in), detail::new_result<In>{});
}

/// Starts `gather` into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> igather(const communicator& comm, In&& in, Out&& out, root at,
                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::even_join_call>(comm, {{"igather", where}, at}, std::forward<In>(in),
                                               std::forward<Out>(out));
}

/// Starts `gather` along an axis; `wait` returns the result.
template <returnable_buffer In>
request<tensor_for<In>> igather(const communicator& comm, In&& in, root at, axis along,
                                std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_join_call>(comm, {{"igather", where}, at, along}, std::forward<In>(in),
                                               detail::new_tensor<In>{});
}

/// Starts `gather` along an axis, into `out`.
template <buffer In, request_output_for<In> Out>
request_for<Out> igather(const communicator& comm, In&& in, Out&& out, root at, axis along,
                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_join_call>(comm, {{"igather", where}, at, along}, std::forward<In>(in),
                                               std::forward<Out>(out));
}

/// On the root, all ranks' inputs in rank order, and their lengths. Elsewhere both are empty.
/// Ranks agree on the element type and the root.
/// @throws argument_error, mismatch_error
template <returnable_buffer In>
[[nodiscard]] ragged<vector_for<In>> gatherv(const communicator& comm, In&& in, root at,
                                             std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"gatherv", where}, at}, in, detail::new_ragged<In>{});
}

/// The same, where the root knows the lengths, which saves a message. Elsewhere `counts` is ignored and may be empty.
template <returnable_buffer In, part_list Counts>
[[nodiscard]] ragged<vector_for<In>> gatherv(const communicator& comm, In&& in, Counts&& counts, root at,
                                             std::source_location where = std::source_location::current()) {
  return detail::run<detail::ragged_join_call>(comm, {{"gatherv", where}, at, counts}, in, detail::new_ragged<In>{});
}

/// The same, into the root's `out`, which has exactly that many elements.
template <buffer In, output_for<In> Out, part_list Counts>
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
template <returnable_buffer In, part_list Counts>
request<ragged<vector_for<In>>> igatherv(const communicator& comm, In&& in, Counts&& counts, root at,
                                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"igatherv", where}, at, counts}, std::forward<In>(in),
                                                 detail::new_ragged<In>{});
}

/// Starts `gatherv` with known counts, into `out`.
template <buffer In, request_output_for<In> Out, part_list Counts>
request_for<Out> igatherv(const communicator& comm, In&& in, Out&& out, Counts&& counts, root at,
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::ragged_join_call>(comm, {{"igatherv", where}, at, counts}, std::forward<In>(in),
                                                 std::forward<Out>(out));
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void gather(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] root, [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void igather(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [writable buffer,] root, [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void gatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts,] root)
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void igatherv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, [[writable buffer,] counts,] root)

}  // namespace coll
