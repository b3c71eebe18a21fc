// What the templates of messages hand to the core, and get back.
#pragma once

#include "coll/core/interface.hpp"
#include "coll/data/region.hpp"

namespace coll::detail {

/// A checked peer and tag, as MPI takes them.
struct address {
  int peer;
  int tag;
};

address checked_destination(const context& comm, any_integer peer, any_integer tag, const call_site& site);
address checked_origin(const context& comm, any_integer peer, any_integer tag, const call_site& site);

/// A message that has arrived, or is about to.
struct arrival {
  [[noreturn, gnu::cold]] void refuse(const call_site& site, text_pieces cause) const {
    site.fail<mismatch_error>({"the message from rank ", source, " with tag ", tag, " ", text(cause)});
  }

  [[nodiscard]] std::size_t count(const element_type& element, const call_site& site) const {
    if (bytes % element.size != 0) refuse(site, {"has ", bytes, " bytes, which is no whole number of ", element.name});
    return bytes / element.size;
  }

  int source = no_rank;
  int tag = 0;
  std::size_t bytes = 0;  ///< Of the elements.
};

/// `shape` is the tensor's, if it is to travel too.
void send_message(context& comm, const region& data, address to, const extent_list* shape, const call_site& site);
/// If `storage` holds the elements, dropping the request does not wait.
call_pointer start_send(const std::shared_ptr<context>& comm, const region& data, address to,
                        std::unique_ptr<request_storage> storage, const call_site& site);

arrival receive_message(context& comm, const region& buffer, address from, const call_site& site);
/// Into a result with one axis. If `shape` is given, the message must be a tensor, whose extents it takes.
arrival receive_message(context& comm, const element_type& element, result_maker maker, address from,
                        extent_list* shape, const call_site& site);
/// `found` lies in `storage`.
call_pointer start_receive(const std::shared_ptr<context>& comm, const region& buffer, address from, arrival& found,
                           std::unique_ptr<request_storage> storage, const call_site& site);
arrival send_and_receive(context& comm, const region& sent, address to, const region& buffer, address from,
                         const call_site& site);

/// Returns whether a message is there, which `found` then describes.
bool probe_message(context& comm, address from, bool waits, arrival& found, const call_site& site);

}  // namespace coll::detail
