// Combines all ranks' data, and gives each rank a part.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// This rank's equal part of the reduction of all inputs; with several axes, its block of axis 0.
/// Ranks agree on the element type, the reduction and the length; with several axes, on the shape.
/// @throws argument_error, mismatch_error
template <returnable_buffer In, reduction_for<In> Op = op::sum_t>
[[nodiscard]] result_for<In> reduce_scatter(const communicator& comm, In&& in, Op op = {},
                                            std::source_location where = std::source_location::current()) {
  return detail::run<detail::default_split_call<In>>(comm, {{"reduce_scatter", where}, detail::default_axis<In>}, in,
                                                     detail::new_result<In>{}, std::move(op));
}

/// The same, into outputs of one length. Their element type may be wider, as in `allreduce`.
template <buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
void reduce_scatter(const communicator& comm, In&& in, Out&& out, Op op = {},
                    std::source_location where = std::source_location::current()) {
  detail::run<detail::even_split_call>(comm, {{"reduce_scatter", where}}, in, out, std::move(op));
}

/// This rank's block of the reduction along an axis. Of n indices, the first n mod p ranks get one more.
template <returnable_buffer In, reduction_for<In> Op = op::sum_t>
[[nodiscard]] tensor_for<In> reduce_scatter(const communicator& comm, In&& in, axis along, Op op = {},
                                            std::source_location where = std::source_location::current()) {
  return detail::run<detail::axis_split_call>(comm, {{"reduce_scatter", where}, along}, in, detail::new_tensor<In>{},
                                              std::move(op));
}

/// The same, into `out`, whose extent on the axis is this rank's share. It is the gradient of `allgather`.
template <buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
void reduce_scatter(const communicator& comm, In&& in, Out&& out, axis along, Op op = {},
                    std::source_location where = std::source_location::current()) {
  detail::run<detail::axis_split_call>(comm, {{"reduce_scatter", where}, along}, in, out, std::move(op));
}

/// Starts `reduce_scatter`; `wait` returns the result.
template <returnable_buffer In, reduction_for<In> Op = op::sum_t>
request<result_for<In>> ireduce_scatter(const communicator& comm, In&& in, Op op = {},
                                        std::source_location where = std::source_location::current()) {
  return detail::start<detail::default_split_call<In>>(comm, {{"ireduce_scatter", where}, detail::default_axis<In>},
                                                       std::forward<In>(in), detail::new_result<In>{}, std::move(op));
}

/// Starts `reduce_scatter` into `out`.
template <buffer In, request_reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
request_for<Out> ireduce_scatter(const communicator& comm, In&& in, Out&& out, Op op = {},
                                 std::source_location where = std::source_location::current()) {
  return detail::start<detail::even_split_call>(comm, {{"ireduce_scatter", where}}, std::forward<In>(in),
                                                std::forward<Out>(out), std::move(op));
}

/// Starts `reduce_scatter` along an axis; `wait` returns the result.
template <returnable_buffer In, reduction_for<In> Op = op::sum_t>
request<tensor_for<In>> ireduce_scatter(const communicator& comm, In&& in, axis along, Op op = {},
                                        std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_split_call>(comm, {{"ireduce_scatter", where}, along}, std::forward<In>(in),
                                                detail::new_tensor<In>{}, std::move(op));
}

/// Starts `reduce_scatter` along an axis, into `out`.
template <buffer In, request_reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
request_for<Out> ireduce_scatter(const communicator& comm, In&& in, Out&& out, axis along, Op op = {},
                                 std::source_location where = std::source_location::current()) {
  return detail::start<detail::axis_split_call>(comm, {{"ireduce_scatter", where}, along}, std::forward<In>(in),
                                                std::forward<Out>(out), std::move(op));
}

template <class... Arguments, class Rule = detail::broken_fold_rule<Arguments...>>
void reduce_scatter(detail::last_resort, Arguments&&...) = delete;  // (comm, in, [out,] [axis,] [reduction])
template <class... Arguments, class Rule = detail::broken_fold_rule<Arguments...>>
void ireduce_scatter(detail::last_resort, Arguments&&...) = delete;  // (comm, in, [out,] [axis,] [reduction])

}  // namespace coll
