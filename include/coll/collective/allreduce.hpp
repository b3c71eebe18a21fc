// Combines all ranks' data, for all ranks.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// Replaces `data`, on every rank, by the reduction of all ranks' data, element by element.
/// Ranks agree on the element type, the length and the reduction.
/// @throws argument_error, mismatch_error
template <in_place_buffer Data, reduction_for<Data> Op = op::sum_t>
void allreduce(const communicator& comm, Data&& data, Op op = {},
               std::source_location where = std::source_location::current()) {
  detail::run<detail::allreduce_call>(comm, {{"allreduce", where}}, data, detail::in_place{}, std::move(op));
}

/// The same, into `out`, which has the size of `in` and may be `in` itself.
/// It may also have a wider element type, on which ranks then agree. The reduction is done in that type.
template <buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
void allreduce(const communicator& comm, In&& in, Out&& out, Op op = {},
               std::source_location where = std::source_location::current()) {
  detail::run<detail::allreduce_call>(comm, {{"allreduce", where}}, in, out, std::move(op));
}

/// The same, in place, for all buffers of `each(...)` in one pass. Ranks agree on the length of each.
template <element T, reduction<T> Op = op::sum_t>
void allreduce(const communicator& comm, buffer_list<T> buffers, Op op = {},
               std::source_location where = std::source_location::current()) {
  detail::run<detail::allreduce_call>(comm, {{"allreduce", where}}, buffers, detail::in_place{}, std::move(op));
}

/// Starts `allreduce` in place. The request owns a temporary, and hands it back.
template <writable_buffer Data, reduction_for<Data> Op = op::sum_t>
request_for<Data> iallreduce(const communicator& comm, Data&& data, Op op = {},
                             std::source_location where = std::source_location::current()) {
  return detail::start<detail::allreduce_call>(comm, {{"iallreduce", where}}, std::forward<Data>(data),
                                               detail::in_place{}, std::move(op));
}

/// Starts `allreduce` into `out`.
template <buffer In, request_reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
request_for<Out> iallreduce(const communicator& comm, In&& in, Out&& out, Op op = {},
                            std::source_location where = std::source_location::current()) {
  return detail::start<detail::allreduce_call>(comm, {{"iallreduce", where}}, std::forward<In>(in),
                                               std::forward<Out>(out), std::move(op));
}

/// Starts `allreduce` on the buffers of `each(...)`.
template <element T, reduction<T> Op = op::sum_t>
request<> iallreduce(const communicator& comm, buffer_list<T> buffers, Op op = {},
                     std::source_location where = std::source_location::current()) {
  return detail::start<detail::allreduce_call>(comm, {{"iallreduce", where}}, std::move(buffers), detail::in_place{},
                                               std::move(op));
}

template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void allreduce(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] writable buffer, [reduction])
template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void iallreduce(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] writable buffer, [reduction])

/// The reduction of all ranks' values.
template <element T, reduction<T> Op = op::sum_t>
  requires(!detail::large_element<T>)
[[nodiscard]] T allreduce_value(const communicator& comm, T value, Op op = {},
                                std::source_location where = std::source_location::current()) {
  const view<T, shape<>> one{&value, {}};
  detail::run<detail::allreduce_call>(comm, {{"allreduce", where}}, one, detail::in_place{}, std::move(op));
  return value;
}

/// The same for a large one, which is copied to the result alone.
template <detail::large_element Value, reduction<std::remove_cvref_t<Value>> Op = op::sum_t>
[[nodiscard]] std::remove_cvref_t<Value> allreduce_value(const communicator& comm, Value&& value, Op op = {},
                                                         std::source_location where = std::source_location::current()) {
  auto result = value;
  coll::allreduce(comm, view<decltype(result), shape<>>{&result, {}}, std::move(op), where);
  return result;
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void allreduce_value(detail::last_resort, Arguments&&...) = delete;  // (comm, one element, [reduction])

}  // namespace coll
