// The sending side of a user's message. It is always one MPI message, so that plain MPI can receive it.
#pragma once

#include <memory>

#include "coll/data/overlap.hpp"
#include "coll/data/readable.hpp"
#include "coll/transport/mpi/envelope.hpp"
#include "coll/transport/pending.hpp"

namespace coll::detail {

/// A checked peer and tag, as MPI takes them.
struct address {
  int peer;
  int tag;
};

inline int checked_tag(any_integer tag, const call_site& site) {
  const int largest = largest_tag();
  if (tag == wildcard) site.fail({"the tag of a send cannot be a wildcard"});
  if (!tag.below(std::int64_t{largest} + 1)) site.fail({"tag ", tag, " is out of range: tags go from 0 to ", largest});
  return static_cast<int>(tag.magnitude());
}

inline address checked_destination(const context& comm, any_integer peer, any_integer tag, const call_site& site) {
  comm.require_working(site);
  const int rank = checked_peer(peer, comm.size(), "destination", site);
  return {rank == no_rank ? MPI_PROC_NULL : rank, checked_tag(tag, site)};
}

/// Whether MPI may work where the `bytes` of a message belong. On a device they must need no derived datatype.
inline bool lends_to_message(const context& comm, const region& buffer, std::size_t bytes, bool has_envelope) {
  if (comm.ranks().shields_buffers()) return false;
  return buffer.direct() || (!has_envelope && bytes <= comm.ranks().bounds.mpi_count && lend_from_device(buffer));
}

class outgoing {
 public:
  outgoing() = default;
  outgoing(const outgoing&) = delete;
  outgoing& operator=(const outgoing&) = delete;
  ~outgoing() { abandon(); }

  /// `shape` is the tensor's, if it is to travel too. `detached` makes a copy, so that `data` is free on return.
  void start(const context& comm, const region& data, address to, const extent_list* shape, bool detached,
             const call_site& site) try {
    require_readable(data, site);
    if (to.peer == MPI_PROC_NULL) return;
    if (comm.chosen().full_checks) require_on_host_as_claimed(data, site);
    const std::size_t head = shape != nullptr || comm.chosen().full_checks ? sizeof(mpi::envelope) : 0;
    const bool packs = detached || !lends_to_message(comm, data, data.bytes, head != 0);
    if (head != 0 || packs) room_.resize(head + (packs ? data.bytes : 0));
    if (head != 0) {
      const mpi::envelope cover = mpi::envelope::of(*data.element, shape);
      std::memcpy(room_.data(), &cover, head);
    }
    if (packs) read(data, 0, data.bytes, room_.data() + head);
    settle(data);
    const auto post = [&](const mpi::wire& message) {
      check_mpi(MPI_Isend(message.address, message.count, message.datatype, to.peer, to.tag, comm.native(), &request_),
                site);
    };
    const mpi::wire::block elements{packs ? room_.data() + head : data.address(), data.bytes};
    if (head == 0) post({elements, *data.element, comm.ranks().bounds, site});
    else post({{{room_.data(), head}, elements}, comm.ranks().bounds, site});
  } catch (const device_error&) {
    rethrow_at(site);
  }

  bool test(const call_site& site) {
    int done = 0;
    check_mpi(MPI_Test(&request_, &done, MPI_STATUS_IGNORE), site);
    return done != 0;
  }

  void abandon() noexcept {
    if (request_ == MPI_REQUEST_NULL) return;
    mpi::abandon(request_, false);
    request_ = MPI_REQUEST_NULL;
    room_.abandon();
  }

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
  mpi::staging room_;
};

/// Runs `body`. An exception from it, which the peers know nothing of, breaks the communicator.
template <class Body>
auto or_break(context& comm, Body body) {
  try {
    return body();
  } catch (...) {
    comm.break_on_current_exception();
    throw;
  }
}

[[gnu::cold]] inline std::string awaited_receiver(int peer) { return text({"rank ", peer, " to receive the message"}); }

inline void await_sent(context& comm, outgoing& message, int peer, const call_site& site) {
  or_break(comm, [&] {
    for (waiter wait{comm.ranks().timeout}; !message.test(site);)
      if (!wait.pause()) wait.time_out(site, awaited_receiver(peer));
  });
}

/// A send that needs nothing of its caller any more, and finishes during later waits.
class parked_send final : background_work {
 public:
  /// `owner` keeps `message`, and whatever that reads, alive.
  static void adopt(std::shared_ptr<void> owner, outgoing& message, const call_site& site) {
    static const bool drains = (only_at_finalize<&drain>(&count()), true);
    (void)drains;
    background_list::instance().add(*new parked_send{std::move(owner), message, site});
    background_list::instance().advance();
  }

 private:
  parked_send(std::shared_ptr<void> owner, outgoing& message, const call_site& site)
      : owner_(std::move(owner)), message_(message), site_(site) {
    ++count();
  }

  static std::atomic<std::size_t>& count() {
    static std::atomic<std::size_t> parked{0};
    return parked;
  }

  /// A receiver may be slow or may never come. After a while the rest is left to MPI.
  static void drain(std::atomic<std::size_t>* parked) {
    for (waiter wait{5 * grace_period}; *parked != 0;)
      if (!wait.pause()) return print_line({"MPI ends while ", parked->load(), " messages have not been received"});
  }

  bool work() noexcept override {
    try {
      if (mpi_has_ended() || !message_.test(site_)) return false;
    } catch (const std::exception& cause) {
      print_line({"a dropped request failed: ", cause.what()});
    }
    --count();
    delete this;
    return true;
  }

  std::shared_ptr<void> owner_;
  outgoing& message_;
  call_site site_;
};

inline void send_blocking(context& comm, const region& data, address to, const extent_list* shape,
                          const call_site& site) {
  if (to.peer == comm.rank()) {
    // Waiting for its own receive would never end.
    const auto message = std::make_shared<outgoing>();
    message->start(comm, data, to, shape, true, site);
    parked_send::adopt(message, *message, site);
    return;
  }
  outgoing message;
  message.start(comm, data, to, shape, false, site);
  await_sent(comm, message, to.peer, site);
}

class pending_send final : public pending {
 public:
  /// `owner` holds the elements if the caller gave them away. Dropping such a send does not wait.
  pending_send(std::shared_ptr<context> comm, const region& data, address to, std::shared_ptr<void> owner,
               const call_site& site)
      : pending(std::move(comm), site), peer_(to.peer), is_owned_(owner != nullptr) {
    parcel_->owner = std::move(owner);
    parcel_->message.start(*comm_, data, to, nullptr, false, site);
  }

  [[nodiscard]] void* owned() const { return parcel_->owner.get(); }

  void release() noexcept override {
    if (!is_owned_ || is_over() || !comm_->mpi_runs()) return pending::release();
    parked_send::adopt(parcel_, parcel_->message, site_);
    delete this;
  }

 private:
  struct parcel {
    std::shared_ptr<void> owner;
    outgoing message;
  };

  bool advance() override { return parcel_->message.test(site_); }
  std::string awaited() override { return awaited_receiver(peer_); }
  void abandon() noexcept override { parcel_->message.abandon(); }

  std::shared_ptr<parcel> parcel_ = std::make_shared<parcel>();
  int peer_;
  bool is_owned_;
};

}  // namespace coll::detail
