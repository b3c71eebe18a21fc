// Looks after a request while nobody waits for it: runs what `then` was given, and lets the timeout run.
//
// Whoever has claimed a watch speaks for it. The request's owner claims it before it ends the request, and so waits for
// callbacks that another thread is running.
#pragma once

#include "coll/core/context.hpp"

namespace coll::detail {

/// `Call` is `call`, which makes one only where it is needed.
template <class Call>
class request_watch final : public operation {
 public:
  /// It starts out withdrawn.
  explicit request_watch(Call& work) : work_(work), driver_(work.comm_->driver) {
    allows_progress_thread = work.comm_->chosen.has_progress_thread;
    work.is_listed_ = true;
    claim();
  }

  ~request_watch() override {
    if (belongs_to_list) work_.release();
  }

  // These are for the request's owner.

  /// Gives a withdrawn one to the engine. From then on, a callback may drop the request at any moment.
  void hand_in() {
    is_withdrawn_ = false;
    (first_ ? driver_.watched : driver_.guarded).add(*this);
    unclaim();
  }

  /// Takes it back. Unless it `waits`, that fails while another thread is at it.
  bool withdraw(bool waits = true) {
    if (!is_withdrawn_ && !try_claim() && !(waits && driver_.wait_until([this] { return try_claim(); }))) return false;
    leave_list();
    return is_withdrawn_ = true;
  }

  void add(std::unique_ptr<request_callback> next) {
    withdraw();
    (first_ ? last_->next : first_).swap(next);
    last_ = last_ != nullptr ? last_->next.get() : first_.get();
    work_.is_over() ? end() : hand_in();
  }

  /// For a request that is over, or has no callbacks.
  void end() {
    withdraw();
    run_callbacks();
    work_.watch_ = nullptr;
    destroy();
  }

  /// For a request that is being dropped. Returns whether it is this one's from now on.
  bool takes_over() {
    if (driver_.is_forked()) return false;
    const bool is_by_callback = runner_ == os::thread_id();
    if (!is_by_callback) {
      withdraw();
      if (!first_) return end(), false;
      if (!dispatch(&Call::can_go_on_alone, work_)) return false;
    }
    belongs_to_list = true;
    work_.watch_ = nullptr;
    if (!is_by_callback) hand_in();
    return true;
  }

  progress resume(bool) noexcept override {
    if (!work_.try_claim()) return progress::waiting;
    const progress state = dispatch(&operation::resume, work_, false);
    if (state != progress::done) check(state == progress::moved);
    is_done_ = work_.is_over();
    work_.unclaim();
    driver_.resume_unblocked();
    return is_done_ ? run_callbacks(), progress::done : state;
  }

  [[nodiscard]] bool needs_polling() const override { return !is_done_; }

 private:
  /// Only the progress thread is sure to have polled all along, so only there does time run out.
  void check(bool has_moved) {
    const double now = seconds_now();
    const call_queue& queue = work_.comm_->queue;
    const bool is_queued = work_.list() == &queue.of_team || work_.list() == &queue.of_mpi;
    if (has_moved || !(still_since_ > 0) || (is_queued && queue.moves() != moves_)) still_since_ = now;
    moves_ = queue.moves();
    if (now - still_since_ >= work_.timeout() && driver_.progress_thread.is_current()) work_.fail_late(work_.timeout());
    else if (checks_.is_due(now)) work_.fail_if_throws([this] { dispatch(&Call::check_peers, work_); });
  }

  void run_callbacks() {
    if (!first_) return;
    runner_ = os::thread_id();
    // Destroying a callback runs the user's code too, and may drop the request.
    const engine::doing unwatched{driver_, activity::own_wait};
    const std::exception_ptr outcome = work_.conclude_for_callbacks();
    for (; first_; first_ = std::move(first_->next)) try {
        const engine::doing users{driver_, activity::callback};
        dispatch(&request_callback::run, *first_, outcome);
      } catch (...) {
        if (!work_.failure_) work_.keep_failure();
        else work_.report_lost_error("a callback of then", std::current_exception());
      }
    last_ = nullptr;
    runner_ = 0;
  }

  Call& work_;
  engine& driver_;
  std::unique_ptr<request_callback> first_;
  request_callback* last_ = nullptr;
  std::atomic<std::uintptr_t> runner_{0};  ///< The thread that is running the callbacks.
  check_timer checks_;
  double still_since_ = 0;
  std::size_t moves_ = 0;
  bool is_withdrawn_ = true;
  bool is_done_ = false;
};

}  // namespace coll::detail
