// A non-blocking operation: how it is advanced, waited for, and dropped.
#pragma once

#include <atomic>
#include <cstdio>
#include <exception>
#include <memory>

#include "coll/transport/context.hpp"

namespace coll::detail {

[[gnu::cold]] inline void print_line(text_pieces pieces) {
  (void)std::fprintf(stderr, "coll: %s\n", text(pieces).c_str());
  (void)std::fflush(stderr);
}

class pending : private background_work {
 public:
  pending(std::shared_ptr<context> comm, const call_site& site) : comm_(std::move(comm)), site_(site) {}
  pending(const pending&) = delete;
  pending& operator=(const pending&) = delete;
  virtual ~pending() = default;

  /// Whether it is over, for better or worse.
  bool test() {
    background_list::instance().advance();
    if (!in_background_ && !is_over()) work();
    return is_over();
  }

  /// Waits until it is over, and throws its error if it has one.
  void wait() {
    node::liveness_timer liveness;
    for (waiter wait{timeout()}; !test();) {
      if (!wait.pause()) time_out(wait);
      else if (liveness.is_due(wait)) examine();
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  [[nodiscard]] double timeout() const { return comm_->ranks().timeout; }

  /// Ends it with a `timeout_error`, which `wait` then throws.
  [[gnu::cold]] void time_out(const waiter& wait) {
    leave_background();
    if (is_over()) return;
    try {
      wait.time_out(site_, awaited());
    } catch (...) {
      fail();
    }
  }

  /// For the owner that is done with it. When it returns, MPI no longer uses any memory that is about to die.
  virtual void release() noexcept {
    if (wind_down()) delete this;
  }

  struct releaser {
    void operator()(pending* work) const noexcept { work->release(); }
  };

 protected:
  /// Does what can be done without waiting. Returns true when all is done.
  virtual bool advance() = 0;
  /// Stops using whatever MPI does not insist on.
  virtual void abandon() noexcept = 0;
  /// Tries to end it early, because nobody wants the result.
  virtual void cancel() noexcept {}
  /// Whether the communicator still works after the exception that `advance` has just thrown.
  [[nodiscard]] virtual bool error_is_harmless() const { return false; }
  /// What a timeout says that it waited for.
  virtual std::string awaited() { return "the other ranks"; }
  /// Called now and then while this thread does nothing but wait. It throws if the wait can never end.
  virtual void require_hope() {}
  /// Whether MPI may be using memory that someone else owns.
  [[nodiscard]] virtual bool borrows() const { return true; }

  /// Whether a rank that is blocked can do nothing else meanwhile.
  static bool has_one_thread() {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level != MPI_THREAD_MULTIPLE;
  }

  /// For what can be neither finished nor abandoned.
  [[gnu::cold]] void end_job(std::string_view cause) const noexcept {
    print_line({cause, "; ending the job"});
    MPI_Abort(comm_->native(), 1);
  }

  /// For an operation that other ranks cannot finish unless this one keeps advancing it.
  void enter_background() {
    background_list::instance().add(*this);
    in_background_ = true;
  }

  /// For an object that serves several operations, one after another.
  void restart() {
    is_over_.store(false, std::memory_order_relaxed);
    exceptions_ = std::uncaught_exceptions();
  }

  [[nodiscard]] bool is_over() const { return is_over_.load(std::memory_order_acquire); }

  /// Call it in the handler of an exception from starting or advancing the operation.
  [[gnu::cold]] void fail() noexcept {
    try {
      rethrow_at(site_);
    } catch (...) {
      failure_ = std::current_exception();
    }
    if (!error_is_harmless()) {
      abandon();
      comm_->break_on_current_exception();
    }
    is_over_.store(true, std::memory_order_release);
  }

  /// Brings a dropped operation to its end. Returns false if the object must live on, as MPI works in its memory.
  bool wind_down() noexcept {
    const bool is_idle = is_over() || finish_dropped();
    leave_background();
    if (failure_ && std::uncaught_exceptions() == exceptions_) report_lost_error();
    if (is_idle) return true;
    comm_.reset();
    keep_forever(this);
    return false;
  }

  std::shared_ptr<context> comm_;
  call_site site_;

 private:
  bool work() noexcept final {
    try {
      // Where MPI works in the user's buffers, it has to finish even on a broken communicator.
      if (comm_->ranks().shields_buffers() || !comm_->mpi_runs()) comm_->require_working(site_);
      if (!advance()) return false;
      is_over_.store(true, std::memory_order_release);
    } catch (...) {
      fail();
    }
    return true;
  }

  [[gnu::noinline]] void examine() {
    try {
      require_hope();
    } catch (...) {
      leave_background();
      if (!is_over()) fail();
    }
  }

  void leave_background() {
    if (std::exchange(in_background_, false)) background_list::instance().remove(*this);
  }

  bool finish_dropped() noexcept {
    if (comm_->mpi_runs()) cancel();
    const bool is_unwinding = std::uncaught_exceptions() > exceptions_;
    waiter wait{is_unwinding && grace_period < timeout() ? grace_period : timeout()};
    node::liveness_timer liveness;
    while (!test()) {
      if (wait.pause()) {
        if (!is_unwinding && liveness.is_due(wait)) examine();
        continue;
      }
      const bool is_shielded = comm_->ranks().shields_buffers();
      if (!is_shielded && borrows())
        end_job(
            site_.message({"an exception dropped this request while MPI still uses its buffer, and the other ranks "
                           "have not finished it"}));
      time_out(wait);
      return is_shielded;
    }
    return true;
  }

  [[gnu::cold]] void report_lost_error() noexcept {
    try {
      std::rethrow_exception(std::exchange(failure_, nullptr));
    } catch (const std::exception& cause) {
      print_line({"a dropped request failed: ", cause.what()});
    } catch (...) {
      print_line({"a dropped request failed: ", site_.label()});
    }
  }

  std::exception_ptr failure_;
  std::atomic<bool> is_over_{false};
  bool in_background_ = false;
  int exceptions_ = std::uncaught_exceptions();
};

using pending_pointer = std::unique_ptr<pending, pending::releaser>;

}  // namespace coll::detail
