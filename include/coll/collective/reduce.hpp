// Combines all ranks' data, for one rank.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// Replaces the root's `data` by the reduction of all ranks' data. The others' stays as it is.
/// Ranks agree on the element type, the length, the root and the reduction.
/// @throws argument_error, mismatch_error
template <in_place_buffer Data, reduction_for<Data> Op = op::sum_t>
void reduce(const communicator& comm, Data&& data, root at, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::reduce_call>(comm, {{"reduce", where}, at}, data, detail::in_place{}, std::move(op));
}

/// The same, into the root's `out`. Elsewhere `out` is ignored and may be empty.
/// Its element type may be wider, as in `allreduce`; then all ranks pass one of that type.
template <buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
void reduce(const communicator& comm, In&& in, Out&& out, root at, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::reduce_call>(comm, {{"reduce", where}, at}, in, out, std::move(op));
}

/// The same, in place, for all buffers of `each(...)` in one pass. Ranks agree on the length of each.
template <element T, reduction<T> Op = op::sum_t>
void reduce(const communicator& comm, buffer_list<T> buffers, root at, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::reduce_call>(comm, {{"reduce", where}, at}, buffers, detail::in_place{}, std::move(op));
}

/// Starts `reduce` in place. The request owns a temporary, and hands it back.
template <writable_buffer Data, reduction_for<Data> Op = op::sum_t>
request_for<Data> ireduce(const communicator& comm, Data&& data, root at, Op op = {},
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::reduce_call>(comm, {{"ireduce", where}, at}, std::forward<Data>(data),
                                            detail::in_place{}, std::move(op));
}

/// Starts `reduce` into `out`.
template <buffer In, request_reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
request_for<Out> ireduce(const communicator& comm, In&& in, Out&& out, root at, Op op = {},
                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::reduce_call>(comm, {{"ireduce", where}, at}, std::forward<In>(in),
                                            std::forward<Out>(out), std::move(op));
}

/// Starts `reduce` on the buffers of `each(...)`.
template <element T, reduction<T> Op = op::sum_t>
request<> ireduce(const communicator& comm, buffer_list<T> buffers, root at, Op op = {},
                  std::source_location where = std::source_location::current()) {
  return detail::start<detail::reduce_call>(comm, {{"ireduce", where}, at}, std::move(buffers), detail::in_place{},
                                            std::move(op));
}

template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void reduce(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] writable buffer, root, [reduction])
template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void ireduce(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] writable buffer, root, [reduction])

}  // namespace coll
