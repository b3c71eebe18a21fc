// Sends and receives at once, so that a ring of ranks cannot deadlock.
#pragma once

#include "coll/data/rules.hpp"
#include "coll/p2p/message.hpp"

namespace coll {

/// `send` and `recv` at once. The two buffers may be the same one. Either peer may be `no_rank`.
/// @throws argument_error for a bad rank, tag or overlap; mismatch_error for a message that does not fit.
template <buffer Sent, destination To, in_place_buffer Room, source From>
status sendrecv(const communicator& comm, Sent&& sent, To to_peer, Room&& room, From from_peer, tag send_tag,
                tag receive_tag, std::source_location where = std::source_location::current()) {
  const detail::call_site site{"sendrecv", where};
  if (status found;
      detail::send_and_receive_plain(*detail::state_of(comm), {detail::as_plain(sent, false), to_peer, send_tag},
                                     {detail::as_plain(room, true), from_peer, receive_tag}, site, found))
    return found;
  const detail::address to = detail::checked_destination(comm, to_peer, send_tag, site);
  const detail::address from = detail::checked_origin(comm, from_peer, receive_tag, site);
  return detail::send_and_receive(to, detail::describe(sent), from, detail::describe(room));
}

/// The same, with one tag for both messages.
template <buffer Sent, destination To, in_place_buffer Room, source From>
status sendrecv(const communicator& comm, Sent&& sent, To to_peer, Room&& room, From from_peer, tag label = tag{0},
                std::source_location where = std::source_location::current()) {
  return coll::sendrecv(comm, sent, to_peer, room, from_peer, label, label, where);
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void sendrecv(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{r}, writable buffer, from{r}, [tags])

}  // namespace coll
