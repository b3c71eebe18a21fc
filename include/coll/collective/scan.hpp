// Combines the data of the ranks up to each rank.
#pragma once

#include "coll/collective/identity.hpp"
#include "coll/collective/launch.hpp"

namespace coll {
namespace detail {

/// What the identity of an `exscan` is converted to. A number waits for the output's dtype, if that may be wider.
template <class In, class Out, class Identity>
using identity_type = std::conditional_t<may_be_wider_than<Out, In> && std::is_arithmetic_v<bare<Identity>>,
                                         any_element, element_of<folded_buffer<In, Out>>>;

}  // namespace detail

/// Replaces `data` on rank r by the reduction of the data of ranks 0 to r.
/// Ranks agree on the element type, the length and the reduction.
/// @throws argument_error, mismatch_error
template <in_place_buffer Data, reduction_for<Data> Op = op::sum_t>
void scan(const communicator& comm, Data&& data, Op op = {},
          std::source_location where = std::source_location::current()) {
  detail::run<detail::scan_call>(comm, {{"scan", where}}, data, detail::in_place{}, std::move(op));
}

/// The same, into `out`, whose element type may be wider, as in `allreduce`.
template <buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
void scan(const communicator& comm, In&& in, Out&& out, Op op = {},
          std::source_location where = std::source_location::current()) {
  detail::run<detail::scan_call>(comm, {{"scan", where}}, in, out, std::move(op));
}

/// The same, in place, for all buffers of `each(...)` in one pass. Ranks agree on the length of each.
template <element T, reduction<T> Op = op::sum_t>
void scan(const communicator& comm, buffer_list<T> buffers, Op op = {},
          std::source_location where = std::source_location::current()) {
  detail::run<detail::scan_call>(comm, {{"scan", where}}, buffers, detail::in_place{}, std::move(op));
}

/// Starts `scan` in place. The request owns a temporary, and hands it back.
template <writable_buffer Data, reduction_for<Data> Op = op::sum_t>
request_for<Data> iscan(const communicator& comm, Data&& data, Op op = {},
                        std::source_location where = std::source_location::current()) {
  return detail::start<detail::scan_call>(comm, {{"iscan", where}}, std::forward<Data>(data), detail::in_place{},
                                          std::move(op));
}

/// Starts `scan` into `out`.
template <buffer In, request_reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
request_for<Out> iscan(const communicator& comm, In&& in, Out&& out, Op op = {},
                       std::source_location where = std::source_location::current()) {
  return detail::start<detail::scan_call>(comm, {{"iscan", where}}, std::forward<In>(in), std::forward<Out>(out),
                                          std::move(op));
}

/// Starts `scan` on the buffers of `each(...)`.
template <element T, reduction<T> Op = op::sum_t>
request<> iscan(const communicator& comm, buffer_list<T> buffers, Op op = {},
                std::source_location where = std::source_location::current()) {
  return detail::start<detail::scan_call>(comm, {{"iscan", where}}, std::move(buffers), detail::in_place{},
                                          std::move(op));
}

template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void scan(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] writable buffer, [reduction])
template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void iscan(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] writable buffer, [reduction])

/// Replaces `data` on rank r by the reduction of the data of ranks 0 to r - 1, and on rank 0 by `identity`.
/// Ranks agree on the element type, the length and the reduction. After a single element, the identity cannot be a
/// writable variable of the same type, which would read as an output.
/// @throws argument_error, also for an identity that does not fit the element type; mismatch_error
template <in_place_buffer Data, identity_for<Data> Identity, reduction_for<Data> Op = op::sum_t>
  requires(!detail::looks_like_output<Identity, Data>)
void exscan(const communicator& comm, Data&& data, Identity&& identity, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::exscan_call>(comm, {{"exscan", where}}, data, detail::in_place{},
                                   detail::starting_from<element_of<Data>>(identity, std::move(op)));
}

/// The same, into `out`. If its element type is wider, that is the identity's too.
template <buffer In, reduction_output_for<In> Out, identity_for<detail::folded_buffer<In, Out>> Identity,
          reduction_into<In, Out> Op = op::sum_t>
  requires(!detail::large_element<Identity>)
void exscan(const communicator& comm, In&& in, Out&& out, Identity identity, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::exscan_call>(
      comm, {{"exscan", where}}, in, out,
      detail::starting_from<detail::identity_type<In, Out, Identity>>(identity, std::move(op)));
}

/// The same, for an identity that the stack may not hold.
template <buffer In, reduction_output_for<In> Out, identity_for<detail::folded_buffer<In, Out>> Identity,
          reduction_into<In, Out> Op = op::sum_t>
  requires detail::large_element<Identity>
void exscan(const communicator& comm, In&& in, Out&& out, Identity&& identity, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::exscan_call>(
      comm, {{"exscan", where}}, in, out,
      detail::starting_from<detail::identity_type<In, Out, Identity>>(identity, std::move(op)));
}

/// The same, in place, for all buffers of `each(...)` in one pass. Ranks agree on the length of each.
template <element T, identity_for<std::span<T>> Identity, reduction<T> Op = op::sum_t>
void exscan(const communicator& comm, buffer_list<T> buffers, Identity&& identity, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::run<detail::exscan_call>(comm, {{"exscan", where}}, buffers, detail::in_place{},
                                   detail::starting_from<T>(identity, std::move(op)));
}

/// Starts `exscan` in place. The request owns a temporary, and hands it back.
template <writable_buffer Data, identity_for<Data> Identity, reduction_for<Data> Op = op::sum_t>
  requires(!detail::looks_like_output<Identity, Data>)
request_for<Data> iexscan(const communicator& comm, Data&& data, Identity&& identity, Op op = {},
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::exscan_call>(comm, {{"iexscan", where}}, std::forward<Data>(data), detail::in_place{},
                                            detail::starting_from<element_of<Data>>(identity, std::move(op)));
}

/// Starts `exscan` into `out`.
template <buffer In, request_reduction_output_for<In> Out, identity_for<detail::folded_buffer<In, Out>> Identity,
          reduction_into<In, Out> Op = op::sum_t>
  requires(!detail::large_element<Identity>)
request_for<Out> iexscan(const communicator& comm, In&& in, Out&& out, Identity identity, Op op = {},
                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::exscan_call>(
      comm, {{"iexscan", where}}, std::forward<In>(in), std::forward<Out>(out),
      detail::starting_from<detail::identity_type<In, Out, Identity>>(identity, std::move(op)));
}

/// The same, for an identity that the stack may not hold.
template <buffer In, request_reduction_output_for<In> Out, identity_for<detail::folded_buffer<In, Out>> Identity,
          reduction_into<In, Out> Op = op::sum_t>
  requires detail::large_element<Identity>
request_for<Out> iexscan(const communicator& comm, In&& in, Out&& out, Identity&& identity, Op op = {},
                         std::source_location where = std::source_location::current()) {
  return detail::start<detail::exscan_call>(
      comm, {{"iexscan", where}}, std::forward<In>(in), std::forward<Out>(out),
      detail::starting_from<detail::identity_type<In, Out, Identity>>(identity, std::move(op)));
}

/// Starts `exscan` on the buffers of `each(...)`.
template <element T, identity_for<std::span<T>> Identity, reduction<T> Op = op::sum_t>
request<> iexscan(const communicator& comm, buffer_list<T> buffers, Identity&& identity, Op op = {},
                  std::source_location where = std::source_location::current()) {
  return detail::start<detail::exscan_call>(comm, {{"iexscan", where}}, std::move(buffers), detail::in_place{},
                                            detail::starting_from<T>(identity, std::move(op)));
}

template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void exscan(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] out, constant identity, [reduction])
template <class... Arguments, class Rule = detail::broken_in_place_fold_rule<Arguments...>>
void iexscan(detail::last_resort, Arguments&&...) = delete;  // (comm, [in,] out, constant identity, [reduction])

}  // namespace coll
