// What the templates of messages hand to the core.
#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/p2p/status.hpp"

namespace coll::detail {

/// The other end of a call's message: a checked peer and tag, as MPI takes them.
struct address {
  const std::shared_ptr<context>& comm;
  call_site site;
  int peer;
  int tag;
};

address checked_destination(const communicator& comm, any_peer peer, tag label, const call_site& site);
address checked_origin(const communicator& comm, any_peer peer, tag label, const call_site& site);

[[noreturn, gnu::cold]] inline void refuse_message(const status& found, const call_site& site, text_pieces cause) {
  site.fail<mismatch_error>({"the message from rank ", found.source, " with tag ", found.tag, " ", text(cause)});
}

/// One message of a blocking call, as it is offered to the quick way. Its peer and tag are not checked yet.
struct plain_message : plain_elements {
  any_peer peer;
  tag label;
};

// These return false if they leave the call to the functions below.
bool send_plain(context& comm, const plain_message& sent, const call_site& site);
bool receive_plain(context& comm, const plain_message& room, const call_site& site, status& found);
bool send_and_receive_plain(context& comm, const plain_message& sent, const plain_message& room, const call_site& site,
                            status& found);

/// `shape` is the tensor's, if it is to travel too.
void send_message(const address& to, const region& data, const extent_list* shape = nullptr);
/// If `storage` holds the elements, dropping the request does not wait.
call_pointer start_send(const address& to, const region& data, std::unique_ptr<request_storage> storage);

status receive_message(const address& from, const region& buffer);
/// Into a result with one axis. If `shape` is given, the message must be a tensor, whose extents it takes.
status receive_message(const address& from, const element_type& element, result_maker maker, extent_list* shape);
/// `found` lies in `storage`.
call_pointer start_receive(const address& from, const region& buffer, bool is_exact, status& found,
                           std::unique_ptr<request_storage> storage);
/// The same, into a result with one axis that lies there too.
call_pointer start_receive(const address& from, const element_type& element, result_maker maker, status& found,
                           std::unique_ptr<request_storage> storage);
status send_and_receive(const address& to, const region& sent, const address& from, const region& buffer);
/// Both ends of each message compare their terms first. The regions' stream is the queue's.
void send_and_receive_queued(const address& to, const region& sent, const address& from, const region& room);
std::optional<status> probe_message(const address& from, const element_type& element, bool waits);

}  // namespace coll::detail
