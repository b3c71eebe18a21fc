#pragma once

#include "coll/p2p/plain_call.hpp"
#include "coll/p2p/posted_receive.hpp"
#include "coll/p2p/send_call.hpp"

namespace coll::detail {

[[gnu::always_inline]] inline int checked_tag(any_integer tag, const call_site& site) {
  const int largest = largest_tag();
  if (tag == wildcard) site.fail({"the tag of a send cannot be a wildcard"});
  if (!tag.below(std::int64_t{largest} + 1)) site.fail({"tag ", tag, " is out of range: tags go from 0 to ", largest});
  return static_cast<int>(tag.magnitude());
}

[[gnu::always_inline]] inline mpi::endpoint destination_of(const context& comm, any_peer peer, tag label,
                                                           const call_site& site) {
  comm.require_working(site);
  const int rank = checked_peer(peer, comm.size(), "destination", site);
  return {comm.native, rank == no_rank ? MPI_PROC_NULL : rank, checked_tag(value_of(label), site)};
}

[[gnu::always_inline]] inline mpi::endpoint origin_of(const context& comm, any_peer peer, tag label,
                                                      const call_site& site) {
  comm.require_working(site);
  const int checked = value_of(label) == wildcard ? MPI_ANY_TAG : checked_tag(value_of(label), site);
  const int rank = peer == wildcard ? MPI_ANY_SOURCE : checked_peer(peer, comm.size(), "source", site);
  return {comm.native, rank == no_rank ? MPI_PROC_NULL : rank, checked};
}

inline call_pointer start_message(call* made, const address& other, std::unique_ptr<request_storage> storage) {
  call_pointer work{made};
  work->start(other.comm, std::move(storage));
  return work;
}

/// A refused message must not cost the peer its own.
[[gnu::always_inline]] inline void receive_beside_send(const context& comm, auto receive, auto finish_send) {
  try {
    receive();
  } catch (...) {
    if (comm.works()) finish_send();
    throw;
  }
  finish_send();
}

COLL_DETAIL_INLINE address checked_destination(const communicator& comm, any_peer peer, tag label,
                                               const call_site& site) {
  const mpi::endpoint to = destination_of(*state_of(comm), peer, label, site);
  return {state_of(comm), site, to.peer, to.tag};
}

COLL_DETAIL_INLINE address checked_origin(const communicator& comm, any_peer peer, tag label, const call_site& site) {
  const mpi::endpoint from = origin_of(*state_of(comm), peer, label, site);
  return {state_of(comm), site, from.peer, from.tag};
}

COLL_DETAIL_INLINE void send_message(const address& to, const region& data, const extent_list* shape) {
  // Waiting for its own receive would never end.
  if (to.peer == to.comm->rank()) call::make<send_call>(to, data, shape, true)->go_on_alone();
  else send_call{to, data, shape, false}.wait();
}

COLL_DETAIL_INLINE call_pointer start_send(const address& to, const region& data,
                                           std::unique_ptr<request_storage> storage) {
  return start_message(call::make<send_call>(to, data, nullptr, false), to, std::move(storage));
}

COLL_DETAIL_INLINE status receive_message(const address& from, const region& buffer) {
  status found;
  matched_receive{from, buffer, found}.wait();
  return found;
}

COLL_DETAIL_INLINE status receive_message(const address& from, const element_type& element, result_maker maker,
                                          extent_list* shape) {
  status found;
  matched_receive{from, element, maker, found, shape}.wait();
  return found;
}

COLL_DETAIL_INLINE call_pointer start_receive(const address& from, const region& buffer, bool is_exact, status& found,
                                              std::unique_ptr<request_storage> storage) {
  return start_message(call::make<posted_receive>(from, buffer, is_exact, found), from, std::move(storage));
}

COLL_DETAIL_INLINE call_pointer start_receive(const address& from, const element_type& element, result_maker maker,
                                              status& found, std::unique_ptr<request_storage> storage) {
  return start_message(call::make<matched_receive>(from, element, maker, found), from, std::move(storage));
}

COLL_DETAIL_INLINE status send_and_receive(const address& to, const region& sent, const address& from,
                                           const region& buffer) {
  const bool has_both = to.peer != MPI_PROC_NULL && from.peer != MPI_PROC_NULL;
  require_writable(buffer, to.site);
  if (has_both) require_same_or_apart(sent, buffer, to.site);
  if (to.peer == to.comm->rank()) return send_message(to, sent), receive_message(from, buffer);
  send_call outgoing{to, sent, nullptr, has_both && same_elements(sent, buffer)};
  status found;
  receive_beside_send(*to.comm, [&] { found = receive_message(from, buffer); }, [&] { outgoing.wait(); });
  return found;
}

COLL_DETAIL_INLINE bool send_plain(context& comm, const plain_message& sent, const call_site& site) {
  const mpi::endpoint to = destination_of(comm, sent.peer, sent.label, site);
  if (!plain_call::can_send(comm, sent, to)) return false;
  plain_call plain{comm, site};
  plain.start_send(sent, to);
  plain.finish_send(to);
  return true;
}

COLL_DETAIL_INLINE bool receive_plain(context& comm, const plain_message& room, const call_site& site, status& found) {
  const mpi::endpoint from = origin_of(comm, room.peer, room.label, site);
  if (!plain_call::can_receive(comm, room)) return false;
  found = plain_call{comm, site}.receive(room, from);
  return true;
}

COLL_DETAIL_INLINE bool send_and_receive_plain(context& comm, const plain_message& sent, const plain_message& room,
                                               const call_site& site, status& found) {
  const mpi::endpoint to = destination_of(comm, sent.peer, sent.label, site);
  const mpi::endpoint from = origin_of(comm, room.peer, room.label, site);
  if (!plain_call::can_send(comm, sent, to) || !plain_call::can_receive(comm, room) ||
      !plain_call::are_apart(sent, room))
    return false;
  plain_call plain{comm, site};
  // The send goes first, so that it travels while the receive is posted.
  plain.start_send(sent, to);
  receive_beside_send(
      comm, [&]() __attribute__((always_inline)) { found = plain.receive(room, from); },
      [&]() __attribute__((always_inline)) { plain.finish_send(to); });
  return true;
}

COLL_DETAIL_INLINE std::optional<status> probe_message(const address& from, const element_type& element, bool waits) {
  status found;
  if (from.peer == MPI_PROC_NULL) return found;
  probe_call probe{from, element, found};
  waits ? probe.wait() : from.comm->driver.advance_pending();
  return waits || probe.advance() == progress::done ? std::optional{found} : std::nullopt;
}

}  // namespace coll::detail
