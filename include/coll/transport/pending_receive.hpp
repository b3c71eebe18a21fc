// A non-blocking receive of a user's message.
#pragma once

#include "coll/transport/mpi/guarded_receive.hpp"
#include "coll/transport/receive.hpp"

namespace coll::detail {

class pending_receive : public pending {
 public:
  using pending::pending;

  /// If it throws, nothing has been posted.
  void start(const region& buffer, address from) {
    buffer_ = buffer;
    from_ = from;
    if (from.peer == MPI_PROC_NULL) return;
    if (comm_->chosen().full_checks) require_on_host_as_claimed(buffer, site_);
    const std::size_t head = comm_->chosen().full_checks ? sizeof(mpi::envelope) : 0;
    const bool lends = head == 0 && buffer.direct() && !comm_->ranks().shields_buffers();
    landing_ = lends ? buffer.address() : room_.resize(head + buffer.bytes);
    receive_.start({landing_, head + buffer.bytes}, from.peer, from.tag, comm_->native(), comm_->ranks().bounds, site_);
  }

  [[nodiscard]] const arrival& message() const { return message_; }

 private:
  bool advance() final {
    if (from_.peer == MPI_PROC_NULL) return true;
    if (!receive_.test(site_)) return false;
    has_landed_ = true;
    if (receive_.was_cancelled()) return true;
    message_ = {receive_.status(), comm_->chosen().full_checks};
    if (receive_.overflowed())
      message_.refuse(site_, {"is longer than the buffer, which holds ", buffer_.count(), " elements"});
    if (comm_->chosen().full_checks) message_.opened(landing_, *buffer_.element, false, site_);
    message_.require_fit(buffer_, site_);
    write(buffer_, 0, message_.bytes, landing_ + message_.head);
    settle(buffer_);
    return true;
  }

  std::string awaited() final { return awaited_message(from_); }
  void cancel() noexcept final { receive_.cancel(); }

  void abandon() noexcept final {
    if (receive_.abandon()) room_.abandon();
  }

  [[nodiscard]] bool error_is_harmless() const final { return has_landed_; }

  region buffer_;
  mpi::staging room_;
  std::byte* landing_ = nullptr;
  mpi::guarded_receive receive_;
  arrival message_;
  address from_{MPI_PROC_NULL, 0};
  bool has_landed_ = false;
};

}  // namespace coll::detail
