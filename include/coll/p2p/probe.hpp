// Looks at a message without receiving it.
#pragma once

#include "coll/p2p/message.hpp"

namespace coll {

/// Waits for a message, and returns the status that a receive of `T` would.
/// @throws argument_error for a bad rank or tag; mismatch_error if its length is no whole number of `T`.
template <element T, source Peer = from<1>>
[[nodiscard]] status probe(const communicator& comm, Peer peer = any_source, tag label = any_tag,
                           std::source_location where = std::source_location::current()) {
  return *detail::probe_message(detail::checked_origin(comm, peer, label, {"probe", where}), detail::element_type_of<T>,
                                true);
}

/// The same without waiting: nothing if no message is there yet.
template <element T, source Peer = from<1>>
[[nodiscard]] std::optional<status> try_probe(const communicator& comm, Peer peer = any_source, tag label = any_tag,
                                              std::source_location where = std::source_location::current()) {
  return detail::probe_message(detail::checked_origin(comm, peer, label, {"try_probe", where}),
                               detail::element_type_of<T>, false);
}

}  // namespace coll
