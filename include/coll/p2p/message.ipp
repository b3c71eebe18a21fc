#pragma once

#include "coll/p2p/receive_call.hpp"
#include "coll/p2p/send_call.hpp"

namespace coll::detail {

COLL_DETAIL_INLINE address checked_destination(const context& comm, any_integer peer, any_integer tag,
                                               const call_site& site) {
  comm.require_working(site);
  const int rank = checked_peer(peer, comm.size(), "destination", site);
  return {rank == no_rank ? MPI_PROC_NULL : rank, checked_tag(tag, site)};
}

COLL_DETAIL_INLINE address checked_origin(const context& comm, any_integer peer, any_integer tag,
                                          const call_site& site) {
  comm.require_working(site);
  const int checked = tag == wildcard ? MPI_ANY_TAG : checked_tag(tag, site);
  if (peer == wildcard) return {MPI_ANY_SOURCE, checked};
  const int rank = checked_peer(peer, comm.size(), "source", site);
  return {rank == no_rank ? MPI_PROC_NULL : rank, checked};
}

COLL_DETAIL_INLINE void send_message(context& comm, const region& data, address to, const extent_list* shape,
                                     const call_site& site) {
  // Waiting for its own receive would never end.
  if (to.peer == comm.rank()) call::make<send_call>(comm, data, to, shape, true, site)->go_on_alone();
  else send_call{comm, data, to, shape, false, site}.wait();
}

COLL_DETAIL_INLINE call_pointer start_send(const std::shared_ptr<context>& comm, const region& data, address to,
                                           std::unique_ptr<request_storage> storage, const call_site& site) {
  call_pointer work{call::make<send_call>(*comm, data, to, nullptr, false, site)};
  work->start(comm, std::move(storage));
  return work;
}

COLL_DETAIL_INLINE arrival receive_message(context& comm, const region& buffer, address from, const call_site& site) {
  require_writable(buffer, site);
  if (from.peer != MPI_PROC_NULL) comm.require_on_host(buffer, site);
  arrival found;
  matched_receive{comm, from, found, site}.run(buffer);
  return found;
}

COLL_DETAIL_INLINE arrival receive_message(context& comm, const element_type& element, result_maker maker, address from,
                                           extent_list* shape, const call_site& site) {
  arrival found;
  matched_receive{comm, from, found, site, shape}.run(element, maker);
  return found;
}

COLL_DETAIL_INLINE call_pointer start_receive(const std::shared_ptr<context>& comm, const region& buffer, address from,
                                              arrival& found, std::unique_ptr<request_storage> storage,
                                              const call_site& site) {
  call_pointer work{call::make<posted_receive>(*comm, buffer, from, found, site)};
  work->start(comm, std::move(storage));
  return work;
}

COLL_DETAIL_INLINE arrival send_and_receive(context& comm, const region& sent, address to, const region& buffer,
                                            address from, const call_site& site) {
  const bool has_both = to.peer != MPI_PROC_NULL && from.peer != MPI_PROC_NULL;
  require_writable(buffer, site);
  if (has_both) require_same_or_apart(sent, buffer, site);
  if (to.peer == comm.rank())
    return send_message(comm, sent, to, nullptr, site), receive_message(comm, buffer, from, site);
  send_call outgoing{comm, sent, to, nullptr, has_both && same_elements(sent, buffer), site};
  arrival found;
  try {
    found = receive_message(comm, buffer, from, site);
  } catch (...) {
    // A refused message must not cost the peer its own.
    if (comm.works()) outgoing.wait();
    throw;
  }
  outgoing.wait();
  return found;
}

COLL_DETAIL_INLINE bool probe_message(context& comm, address from, bool waits, arrival& found, const call_site& site) {
  if (from.peer == MPI_PROC_NULL) return true;
  probe_call probe{comm, from, found, site};
  if (waits) return probe.wait(), true;
  comm.driver.advance_pending();
  return probe.advance() == progress::done;
}

}  // namespace coll::detail
