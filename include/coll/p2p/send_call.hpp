// The sending side of a user's message. It is always one MPI message, so that plain MPI can receive it.
#pragma once

#include "coll/p2p/message_call.hpp"

namespace coll::detail {

class send_call final : public message_call {
 public:
  /// `shape` is the tensor's, if it is to travel too. `copies` frees `data` on return. If it throws, nothing is sent.
  send_call(const address& to, const region& data, const extent_list* shape, bool copies) try
      : message_call(to), bytes_(data.bytes) {
    require_readable(data, site_);
    if (to.peer == MPI_PROC_NULL) return;
    comm_->require_reachable(data, site_);
    with_staging([&] { post(data, shape, copies); });
  } catch (const device_error&) {
    rethrow_at(to.site);
  }

  /// For one on the heap that needs nothing of its caller any more. It finishes during later waits.
  void go_on_alone() {
    is_alone_ = true;
    detach();
  }

  [[nodiscard]] bool can_go_on_alone() const override { return !borrows() && !is_over() && comm_->driver.runs(); }
  bool leave_to_engine() noexcept override { return can_go_on_alone() && (go_on_alone(), true); }

  progress resume(bool one_step) noexcept override try {
    if (!is_alone_) return call::resume(one_step);
    return done_if(requests_.test(site_));
  } catch (const std::exception& cause) {
    print_line({"a dropped request failed: ", cause.what()});
    requests_.abandon();
    return progress::done;
  }

  [[nodiscard]] bool needs_polling() const override { return is_alone_ && requests_.is_running(); }

 private:
  void post(const region& data, const extent_list* shape, bool copies) {
    const std::size_t head = shape != nullptr || comm_->chosen.full_checks ? sizeof(envelope) : 0;
    const bool packs = copies || !is_zero_copy(data, data.bytes, head != 0);
    std::byte* const own = head != 0 || packs ? requests_.scratch(head + (packs ? data.bytes : 0)) : nullptr;
    if (head != 0) ::new (own) envelope{envelope::of(*data.element, shape)};
    if (packs) read(data, 0, data.bytes, own + head);
    const mpi::wire::block elements{packs ? own + head : data.address(), data.bytes};
    comm_->note_destination(other_.peer);
    if (head == 0) requests_.send({elements, *data.element, bounds(), site_}, other_, site_);
    else requests_.send({bounds(), site_, {{own, head}, elements}}, other_, site_);
  }

  progress advance() override { return done_if(requests_.test(site_)); }
  std::string awaited() override { return awaited_receiver(other_); }
  [[nodiscard]] call_cost traffic() const override { return {.bytes = bytes_, .paths = traced_path::mpi}; }

  std::size_t bytes_;
  bool is_alone_ = false;
};

}  // namespace coll::detail
