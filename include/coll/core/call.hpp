// An operation that a user has asked for: how it is started, waited for, failed and dropped.
//
// A blocking call lives on the stack, and is waited for at once. A request is the same object on the heap.
#pragma once

#include "coll/core/interface.hpp"
#include "coll/core/request_watch.hpp"

namespace coll::detail {

class call : public operation {
 public:
  call(context& comm, const call_site& site) : comm_(&comm), site_(site) {}

  /// Makes it a request, which keeps `comm` and `storage` alive, and takes its first step. If that throws, it is over.
  void start(const std::shared_ptr<context>& comm, std::unique_ptr<request_storage> storage, bool has_owner = true) {
    owned_comm_ = comm;
    storage_ = std::move(storage);
    exceptions_ = std::uncaught_exceptions();
    is_request_ = true;
    is_concluded_ = false;
    const double began = is_traced() ? seconds_now() : 0;
    claim();
    dispatch(&operation::resume, *this, true);
    if (is_traced()) trace(began, false);
    const bool has_ended = is_over();
    if (!has_ended && dispatch(&operation::needs_polling, *this)) comm_->driver.pending.add(*this);
    is_listed_ = list() != nullptr;
    is_counted_ = !has_ended && comm_->chosen.has_progress_thread;
    if (is_counted_) comm_->driver.add_background_request();
    if (is_counted_ && has_owner && comm_->chosen.guards_requests()) watch_of().hand_in();
    unclaim();
    if (has_ended) rethrow_failure();
  }

  void then(std::unique_ptr<request_callback> next) {
    if (comm_->driver.is_forked()) comm_->require_working(site_);
    require_outside_callback();
    if (!is_over() && !comm_->driver.runs()) poll();
    watch_of().add(std::move(next));
  }

  void require_outside_callback() const { comm_->driver.require_outside_callback(site_); }

  /// Advances each once. The caller is not blocked, so no timeout runs and nothing is a deadlock.
  static void test(std::span<call* const> calls) {
    if (!calls.empty()) calls[0]->require_outside_callback(), calls[0]->comm_->driver.advance_pending();
    double now = 0;
    for (call* next : calls) {
      if (next->poll() != progress::done) {
        if (!(now > 0)) now = (next->comm_->drive_mpi(), seconds_now());
        dispatch(&call::wake_peers, *next);
        if (next->checks_.is_due(now)) next->inspect(false);
      }
      if (next->watch_ != nullptr && next->is_over() && next->watch_->withdraw(false)) next->watch_->end();
    }
  }

  /// Waits until it is over, and throws its error if it has one.
  void wait() {
    const double began = is_traced() ? seconds_now() : 0;
    if (!is_over() && !wait_at_most(timeout())) time_out(timeout());
    if (is_listed_ || is_counted_) leave_engine();
    if (is_traced()) trace(began, true);
    rethrow_failure();
  }

  void wait_as_request() {
    if (watch_ != nullptr && !comm_->driver.is_forked()) watch_->withdraw();
    wait();
    conclude_storage();
  }

  /// Returns the index of one that is over. A timeout ends the one that has the shortest.
  static std::size_t wait_any(std::span<call* const> calls) {
    calls[0]->require_outside_callback();
    std::size_t found = 0;
    for (std::size_t i = 0; i != calls.size(); ++i)
      if (calls[i]->timeout() < calls[found]->timeout()) found = i;
    const auto poll_all = [&] {
      for (std::size_t i = 0; i != calls.size(); ++i)
        if (calls[i]->poll() == progress::done) return found = i, progress::done;
      return progress::waiting;
    };
    call& urgent = *calls[found];
    const double began = urgent.is_traced() ? seconds_now() : 0;
    if (!urgent.comm_->driver.wait(poll_all, urgent.timeout(), [&](bool is_due) { watch(calls, is_due); }))
      urgent.time_out(urgent.timeout());
    if (urgent.is_traced()) calls[found]->trace(began, false, true);
    if (calls[found]->watch_ != nullptr) calls[found]->watch_->end();
    return found;
  }

  /// For the owner of a request. When it returns, MPI no longer uses any memory that is about to die.
  void release() noexcept {
    if (watch_ != nullptr && watch_->takes_over()) return;
    if ((watch_ != nullptr || !dispatch(&call::leave_to_engine, *this)) && wind_down()) dispatch(&call::dispose, *this);
  }

  [[nodiscard]] bool is_over() const { return is_over_.load(std::memory_order_acquire); }
  /// For the owner of a request: whether its callbacks have run too.
  [[nodiscard]] bool has_ended() const { return is_over() && watch_ == nullptr; }
  void keep_failure() { failure_ = std::current_exception(), is_failure_told_ = false; }
  [[nodiscard]] request_storage& storage() const { return *storage_; }
  [[nodiscard]] bool needs_polling() const override { return false; }

  /// It is virtual so that the module whose code has staged data also flushes it.
  progress resume(bool one_step) noexcept override {
    if (is_over()) return progress::done;
    progress outcome = progress::waiting;
    try {
      // Where MPI works in the user's buffers, it has to finish even on a broken communicator.
      if (!comm_->works() && (comm_->chosen.throws_on_timeout() || !comm_->driver.runs()))
        comm_->require_working(site_);
      for (progress state; (state = dispatch(&call::advance, *this)) != progress::waiting;)
        if (outcome = state; one_step || state == progress::done) break;
      // A blocking call keeps its copies to and from a device in flight while it waits.
      if (is_request_ || outcome == progress::done) flush_staging();
    } catch (...) {
      fail();
      return progress::done;
    }
    if (outcome == progress::done) is_over_.store(true, std::memory_order_release);
    return outcome;
  }

 protected:
  /// Takes one step, if it can without waiting.
  virtual progress advance() = 0;
  /// Stops using whatever MPI does not insist on. `reason` is what peers have been told; `here` if nothing.
  virtual void abandon(shm::presence /*reason*/) noexcept {}
  /// Tries to end it early, because nobody wants the result.
  virtual void cancel() noexcept {}
  /// For a dropped request: whether it has detached itself. If not, it is wound down and then disposed of.
  virtual bool leave_to_engine() noexcept { return false; }
  /// Whether `leave_to_engine` would.
  [[nodiscard]] virtual bool can_go_on_alone() const { return false; }
  virtual void dispose() noexcept { destroy(); }
  /// Whether the communicator still works after the exception that `advance` has just thrown.
  [[nodiscard]] virtual bool error_is_harmless() const { return false; }
  /// What a timeout says that it waited for.
  virtual std::string awaited() { return text({"the other ranks"}); }
  /// Throws if a peer that it needs is lost.
  virtual void check_peers() {}
  /// Makes sure that peers which have started the call, but are away, do their part.
  virtual void wake_peers() {}
  /// Tells peers that this thread does nothing but wait for it.
  virtual void note_blocked() {}
  /// Empty, or how a peer that it needs is itself blocked until this rank does something else.
  virtual std::string deadlock() { return {}; }
  /// Whether MPI may be using memory that someone else owns.
  [[nodiscard]] virtual bool borrows() const { return storage_ == nullptr || storage_->borrows; }

  /// For the trace, once it is over: the bytes of this rank's data, and their `traced_path`s.
  [[nodiscard]] virtual call_cost traffic() const { return {}; }
  [[nodiscard]] virtual bool is_run() const { return false; }

  /// For the trace: from now on, no time is spent waiting for a peer to come.
  void note_peers_arrived() {
    if (is_traced() && !(arrival_ > 0)) arrival_ = seconds_now();
  }

  [[nodiscard]] bool is_traced() const { return comm_->chosen.traces; }

  /// For a call that polls by a quicker way than `resume`.
  template <class Poll>
  [[gnu::always_inline]] bool wait_with(Poll poll_once, double limit) {
    return comm_->driver.wait(poll_once, limit, [this](bool is_due) {
      call* const self = this;
      watch({&self, 1}, is_due);
    });
  }

  [[gnu::cold, gnu::noinline]] void time_out(double limit) {
    if (is_listed_) await_claim();
    if (!is_over()) fail_late(limit);
    unclaim();
    leave_engine();
  }

  /// For an operation that holds up this one.
  static void inspect_claimed(operation& other) {
    call& ahead = static_cast<call&>(other);
    if (!ahead.is_over()) ahead.fail_if_throws([&] { dispatch(&call::check_peers, ahead); });
    ahead.unclaim();
  }

  void rethrow_failure() {
    if (failure_) throw_failure();
  }

  /// For an object that serves several calls, one after another.
  void restart() {
    is_over_.store(false, std::memory_order_relaxed);
    is_request_ = false;
    arrival_ = 0;
  }

  void drop_storage() { storage_.reset(); }

  /// Brings a dropped request to its end. Returns false if the object must live on, as MPI works in its memory.
  bool wind_down() noexcept {
    const bool is_idle = !comm_->driver.is_forked() && (is_over() || finish_dropped());
    if (!comm_->driver.is_forked()) leave_engine();
    if (is_idle && failure_ && !is_failure_told_ && std::uncaught_exceptions() == exceptions_)
      report_lost_error("a dropped request", failure_);
    if (is_idle) return failure_ = nullptr, true;
    owned_comm_.reset();
    keep_forever(this);
    return false;
  }

  /// Afterwards no other thread is at work on it.
  [[gnu::noinline]] void leave_engine() {
    if (std::exchange(is_counted_, false)) --comm_->driver.background_requests;
    if (!std::exchange(is_listed_, false)) return;
    await_claim();
    leave_list();
    unclaim();
    if (watch_ != nullptr) watch_->end();
  }

  /// Hands it to the engine, which deletes it in the end. It must not use its communicator again.
  void detach() {
    leave_engine();
    engine& driver = comm_->driver;
    comm_ = nullptr;
    owned_comm_.reset();
    driver.adopt(*this);
  }

  [[nodiscard]] double timeout() const { return comm_->chosen.timeout; }
  [[nodiscard]] bool is_request() const { return is_request_; }

  context* comm_;
  call_site site_;
  bool is_cancelled_ = false;  ///< Whether `cancel` has ended it.

 private:
  friend request_watch<call>;

  request_watch<call>& watch_of() { return *(watch_ != nullptr ? watch_ : watch_ = make<request_watch<call>>(*this)); }

  void conclude_storage() {
    if (storage_ != nullptr && !std::exchange(is_concluded_, true)) dispatch(&request_storage::conclude, *storage_);
  }

  /// Returns the error, which stays for `wait` to throw.
  std::exception_ptr conclude_for_callbacks() {
    try {
      if (is_cancelled_) site_.fail<error>({"the request was dropped, and so cancelled"});
      if (!failure_) conclude_storage();
    } catch (...) {
      keep_failure();
    }
    is_failure_told_ = true;
    return failure_;
  }

  /// A `limit` that is shorter than the timeout ends no job.
  [[gnu::cold]] void fail_late(double limit) noexcept try {
    fail_timed_out(site_, limit, dispatch(&call::awaited, *this));
  } catch (...) {
    fail(limit >= timeout());
  }

  progress poll() {
    if (is_listed_ && !try_claim()) {
      // The thread that holds the claim stays with the parent.
      if (comm_->driver.is_forked()) comm_->require_working(site_);
      return progress::waiting;
    }
    const progress state = dispatch(&operation::resume, *this, false);
    if (is_listed_) unclaim(), comm_->driver.resume_unblocked();
    return state;
  }

  [[gnu::noinline]] bool wait_at_most(double limit) {
    const call_queue::attendance present{comm_->queue};
    return wait_with([this] { return poll(); }, limit);
  }

  /// Counts the time since `began`, and the call itself if this `is_end`.
  [[gnu::cold, gnu::noinline]] void trace(double began, bool is_end, bool has_waited = false) {
    call_cost cost = is_end ? dispatch(&call::traffic, *this) : call_cost{};
    cost.calls = is_end ? 1 : 0;
    cost.seconds = seconds_now() - began;
    if (is_end || has_waited) cost.waiting = !(arrival_ > 0) ? cost.seconds : arrival_ > began ? arrival_ - began : 0;
    comm_->driver.trace.add(site_, dispatch(&call::is_run, *this), cost);
  }

  /// What a long wait for any of `calls` does between polls.
  [[gnu::noinline]] static void watch(std::span<call* const> calls, bool is_due) {
    calls[0]->comm_->drive_mpi();
    for (call* next : calls) dispatch(&call::wake_peers, *next);
    if (!is_due) return;
    if (calls.size() == 1) dispatch(&call::note_blocked, *calls[0]);
    // Under several threads, a rank that is blocked elsewhere may still come.
    bool is_hopeless = !calls[0]->comm_->driver.has_threads();
    for (call* next : calls) is_hopeless = is_hopeless && !dispatch(&call::deadlock, *next).empty();
    for (call* next : calls) next->inspect(std::exchange(is_hopeless, false));
  }

  [[gnu::cold, gnu::noinline]] void inspect(bool is_deadlocked) {
    if (is_listed_ && !try_claim()) return;
    if (!is_over())
      fail_if_throws([&] {
        if (const std::string how = is_deadlocked ? dispatch(&call::deadlock, *this) : std::string{}; !how.empty())
          site_.fail<mismatch_error>({"ranks disagree on the operation: ", how});
        dispatch(&call::check_peers, *this);
      });
    if (is_listed_) unclaim();
  }

  [[gnu::cold, gnu::noinline]] void fail_if_throws(callback<void()> check) noexcept {
    try {
      check();
    } catch (...) {
      fail();
    }
  }

  /// Call it in a handler.
  [[gnu::cold, gnu::noinline]] void fail(bool may_abort = true) noexcept {
    flush_staging_quietly();
    try {
      rethrow_at(site_);
    } catch (...) {
      keep_failure();
      const bool is_harmless = dispatch(&call::error_is_harmless, *this);
      if (!comm_->driver.is_forked())
        dispatch(&call::abandon, *this,
                 is_harmless ? shm::presence::here : comm_->break_on_current_exception(may_abort));
    }
    is_over_.store(true, std::memory_order_release);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void throw_failure() {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void await_claim() {
    if (!try_claim()) comm_->driver.wait_until([this] { return try_claim(); });
  }

  [[gnu::cold, gnu::noinline]] bool finish_dropped() noexcept {
    const engine::doing own{comm_->driver, activity::own_wait};
    if (is_listed_) await_claim();
    if (comm_->driver.runs() && !is_over()) dispatch(&call::cancel, *this);
    if (is_listed_) unclaim();
    const bool is_unwinding = std::uncaught_exceptions() > exceptions_;
    const double limit = is_unwinding && grace_period < timeout() ? grace_period : timeout();
    if (wait_at_most(limit)) return true;
    if (!comm_->chosen.throws_on_timeout() && limit < timeout() && dispatch(&call::borrows, *this))
      comm_->end_job(
          site_.message({"an exception dropped this request while MPI still uses its buffer, and the other "
                         "ranks have not finished it"}));
    time_out(limit);
    return comm_->chosen.throws_on_timeout();
  }

  [[gnu::cold]] void report_lost_error(const char* whose, const std::exception_ptr& lost) const noexcept {
    try {
      std::rethrow_exception(lost);
    } catch (const std::exception& cause) {
      print_line({whose, " failed: ", cause.what()});
    } catch (...) {
      print_line({whose, " failed: ", site_.label()});
    }
  }

  std::exception_ptr failure_;
  std::atomic<bool> is_over_{false};
  bool is_request_ = false;
  bool is_listed_ = false;   ///< Whether other threads may be polling it.
  bool is_counted_ = false;  ///< Among the engine's `background_requests`.
  bool is_concluded_ = false;
  bool is_failure_told_ = false;  ///< To a callback.
  int exceptions_ = 0;
  request_watch<call>* watch_ = nullptr;
  double arrival_ = 0;
  check_timer checks_;
  std::shared_ptr<context> owned_comm_;
  std::unique_ptr<request_storage> storage_;
};

}  // namespace coll::detail
