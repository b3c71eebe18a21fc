// The receiving side of a user's message. One that does not fit is consumed, and nothing is written past the buffer.
#pragma once

#include <cstring>

#include "coll/transport/send.hpp"

namespace coll::detail {

inline address checked_origin(const context& comm, any_integer peer, any_integer tag, const call_site& site) {
  comm.require_working(site);
  const int checked = tag == wildcard ? MPI_ANY_TAG : checked_tag(tag, site);
  if (peer == wildcard) return {MPI_ANY_SOURCE, checked};
  const int rank = checked_peer(peer, comm.size(), "source", site);
  return {rank == no_rank ? MPI_PROC_NULL : rank, checked};
}

/// A message that has arrived, or is about to.
struct arrival {
  arrival() = default;
  arrival(const MPI_Status& status, bool has_envelope) : source(status.MPI_SOURCE), tag(status.MPI_TAG) {
    const std::size_t total = mpi::received_bytes(status);
    head = has_envelope && total >= sizeof(mpi::envelope) ? sizeof(mpi::envelope) : 0;
    bytes = total - head;
  }

  [[noreturn, gnu::cold]] void refuse(const call_site& site, text_pieces cause) const {
    site.fail<mismatch_error>({"the message from rank ", source, " with tag ", tag, " ", text(cause)});
  }

  [[nodiscard]] std::size_t count(const element_type& element, const call_site& site) const {
    if (bytes % element.size != 0) refuse(site, {"has ", bytes, " bytes, which is no whole number of ", element.name});
    return bytes / element.size;
  }

  [[nodiscard]] bool fits(const region& buffer) const {
    return bytes <= buffer.bytes && bytes % buffer.element->size == 0;
  }

  void require_fit(const region& buffer, const call_site& site) const {
    if (const std::size_t sent = count(*buffer.element, site); sent > buffer.count())
      refuse(site, {"has ", sent, " elements, but the buffer holds ", buffer.count()});
  }

  /// The envelope at `start`, once it is known to be what the receiver expects.
  mpi::envelope opened(const std::byte* start, const element_type& element, bool wants_shape,
                       const call_site& site) const {
    mpi::envelope cover;
    std::memcpy(static_cast<void*>(&cover), start, head);
    const bool is_covered = cover.signature == mpi::envelope::mark;
    if (wants_shape && (!is_covered || cover.has_shape == 0)) refuse(site, {"was not sent by send_tensor"});
    if (!is_covered) refuse(site, {"was not sent by coll, which full checks require"});
    if (!wants_shape && cover.has_shape != 0) refuse(site, {"was sent by send_tensor; receive it with recv_tensor"});
    if (cover.item_id != element.item_id) refuse(site, {"holds ", cover.element_name.view(), ", not ", element.name});
    return cover;
  }

  int source = no_rank;
  int tag = 0;
  std::size_t head = 0;   ///< The bytes of the envelope.
  std::size_t bytes = 0;  ///< Of the elements.
};

[[gnu::cold]] inline std::string awaited_message(address from) {
  return text({"a message from ", from.peer == MPI_ANY_SOURCE ? "any rank" : text({"rank ", from.peer}), " with ",
               from.tag == MPI_ANY_TAG ? "any tag" : text({"tag ", from.tag})});
}

/// Calls `poll` until it finds a message.
template <class Poll>
void await_message(context& comm, address from, const call_site& site, Poll poll) {
  or_break(comm, [&] {
    for (waiter wait{comm.ranks().timeout}; !poll();)
      if (!wait.pause()) wait.time_out(site, awaited_message(from));
  });
}

/// Whether a message is there, which `message` then describes.
inline bool peek(const context& comm, address from, arrival& message, const call_site& site) {
  if (from.peer == MPI_PROC_NULL) return true;
  MPI_Status status;
  int found = 0;
  check_mpi(MPI_Iprobe(from.peer, from.tag, comm.native(), &found, &status), site);
  if (found != 0) message = {status, comm.chosen().full_checks};
  return found != 0;
}

/// A blocking receive. It learns the message's length before it gives MPI any memory.
class incoming {
 public:
  /// Waits for a message and claims it. `from` must name a peer.
  incoming(context& comm, address from, bool wants_shape, const call_site& site)
      : comm_(comm), site_(site), wants_shape_(wants_shape) {
    MPI_Status status;
    await_message(comm, from, site, [&] {
      int found = 0;
      check_mpi(MPI_Improbe(from.peer, from.tag, comm.native(), &found, &handle_, &status), site);
      return found != 0;
    });
    message_ = {status, is_covered()};
  }

  [[nodiscard]] const arrival& message() const { return message_; }

  /// Receives it, or consumes it and throws. `is_fresh` tells that nobody minds what `buffer` holds after an error.
  mpi::envelope into(const region& buffer, bool is_fresh) try {
    const bool lends = message_.fits(buffer) && (is_fresh || !is_covered()) &&
                       lends_to_message(comm_, buffer, message_.bytes, is_covered());
    if (!lends || is_covered()) room_.resize(message_.head + (lends ? 0 : message_.bytes));
    const mpi::wire::block elements{lends ? buffer.address() : room_.data() + message_.head, message_.bytes};
    const limits& bounds = comm_.ranks().bounds;
    if (message_.head != 0) receive({{{room_.data(), message_.head}, elements}, bounds, site_});
    else receive({elements, message_.fits(buffer) ? *buffer.element : element_type_of<std::byte>, bounds, site_});

    const mpi::envelope cover =
        is_covered() ? message_.opened(room_.data(), *buffer.element, wants_shape_, site_) : mpi::envelope{};
    message_.require_fit(buffer, site_);
    if (!lends) write(buffer, 0, message_.bytes, elements.data());
    settle(buffer);
    return cover;
  } catch (const device_error&) {
    rethrow_at(site_);
  }

 private:
  [[nodiscard]] bool is_covered() const { return wants_shape_ || comm_.chosen().full_checks; }

  void receive(const mpi::wire& memory) {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Imrecv(memory.address, memory.count, memory.datatype, &handle_, &request), site_);
    try {
      await_message(comm_, {message_.source, message_.tag}, site_, [&] {
        int done = 0;
        check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), site_);
        return done != 0;
      });
    } catch (...) {
      room_.abandon();
      throw;
    }
  }

  context& comm_;
  const call_site& site_;
  bool wants_shape_;
  MPI_Message handle_ = MPI_MESSAGE_NULL;
  arrival message_;
  mpi::staging room_;
};

inline arrival receive_blocking(context& comm, const region& buffer, address from, const call_site& site) {
  if (from.peer == MPI_PROC_NULL) return {};
  if (comm.chosen().full_checks) require_on_host_as_claimed(buffer, site);
  incoming claimed{comm, from, false, site};
  claimed.into(buffer, false);
  return claimed.message();
}

}  // namespace coll::detail
