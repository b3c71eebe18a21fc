// Looks at a message without receiving it.
#pragma once

#include <optional>

#include "coll/comm/communicator.hpp"
#include "coll/p2p/status.hpp"

namespace coll {

/// Waits for a message, and returns the status that a receive of `T` would.
/// @throws argument_error for a bad rank or tag; mismatch_error if its length is no whole number of `T`.
template <element T, source Peer = from<1>>
[[nodiscard]] status probe(const communicator& comm, Peer peer = any_source, tag label = any_tag,
                           std::source_location where = std::source_location::current()) {
  const detail::call_site site{"probe", where};
  detail::context& state = *detail::state_of(comm);
  const detail::address from = detail::checked_origin(state, detail::peer_of(peer), detail::value_of(label), site);
  detail::arrival found;
  detail::probe_message(state, from, true, found, site);
  return detail::status_of<T>(found, site);
}

/// The same without waiting: nothing if no message is there yet.
template <element T, source Peer = from<1>>
[[nodiscard]] std::optional<status> try_probe(const communicator& comm, Peer peer = any_source, tag label = any_tag,
                                              std::source_location where = std::source_location::current()) {
  const detail::call_site site{"try_probe", where};
  detail::context& state = *detail::state_of(comm);
  const detail::address from = detail::checked_origin(state, detail::peer_of(peer), detail::value_of(label), site);
  detail::arrival found;
  if (!detail::probe_message(state, from, false, found, site)) return std::nullopt;
  return detail::status_of<T>(found, site);
}

}  // namespace coll
