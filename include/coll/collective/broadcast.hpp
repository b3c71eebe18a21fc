// Copies one rank's data to all.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// Replaces `data` on every rank by the root's. Nothing is resized.
/// Ranks agree on the element type, the length and the root.
/// @throws argument_error, mismatch_error
template <in_place_buffer Data>
void broadcast(const communicator& comm, Data&& data, root at,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::broadcast_call>(comm, {{"broadcast", where}, at}, data);
}

/// The same, for all buffers of `each(...)` in one pass. Ranks agree on the length of each.
template <element T>
void broadcast(const communicator& comm, buffer_list<T> buffers, root at,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::fused_call<detail::broadcast_call>>(comm, {{"broadcast", where}, at}, buffers);
}

/// Starts `broadcast`. The request owns a temporary, and hands it back.
template <writable_buffer Data>
request_for<Data> ibroadcast(const communicator& comm, Data&& data, root at,
                             std::source_location where = std::source_location::current()) {
  return detail::start<detail::broadcast_call>(comm, {{"ibroadcast", where}, at}, std::forward<Data>(data));
}

/// Starts `broadcast` on the buffers of `each(...)`.
template <element T>
request<> ibroadcast(const communicator& comm, buffer_list<T> buffers, root at,
                     std::source_location where = std::source_location::current()) {
  return detail::start<detail::fused_call<detail::broadcast_call>>(comm, {{"ibroadcast", where}, at},
                                                                   std::move(buffers));
}

template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void broadcast(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, root)
template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void ibroadcast(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, root)

}  // namespace coll
