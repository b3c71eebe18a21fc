// The engine: all that is pending in a process, and the only loop that waits.
#pragma once

#include "coll/core/backoff.hpp"
#include "coll/core/retirement.hpp"
#include "coll/core/settings.hpp"
#include "coll/core/shared_node.hpp"
#include "coll/core/trace.hpp"
#include "coll/data/dispatch.hpp"
#include "coll/os/thread.hpp"
#include "coll/version.hpp"

namespace coll::detail {

/// How long a rank that is failing waits for the others, in seconds.
inline constexpr double grace_period = 2;

/// As the length of a thread's sleep.
inline constexpr double until_woken = 1e9;

constexpr progress done_if(bool is_done) { return is_done ? progress::done : progress::waiting; }

[[noreturn, gnu::cold]] inline void fail_timed_out(const call_site& site, double timeout, std::string_view awaited) {
  char limit[32];
  (void)std::snprintf(limit, sizeof limit, "%g", timeout);
  site.fail<timeout_error>({"timed out after ", limit, " s, waiting for ", awaited});
}

/// Some launchers hang if two ranks abort at once, so each may wait some seconds first.
[[gnu::cold]] inline void abort_job(std::string_view cause, int code, double delay, bool may_call_mpi = true) noexcept {
  (void)std::fflush(stdout);
  print_line({cause, "; ending the job"});
  os::sleep_for(delay);
  if (may_call_mpi) MPI_Abort(MPI_COMM_WORLD, code);
}

/// For ranks that may all time out at the same moment.
constexpr double turn_delay(int rank) { return 0.1 * (rank % 8); }

/// Whose a thread is. core/background.hpp has what coll's own two do.
enum class thread_role : std::uint8_t { program, helper, progress };

/// What a thread is in the middle of. Only with `none` does it look for callbacks of `then` to run.
enum class activity : std::uint8_t { none, callback, own_wait };

/// All modules of a program share one, so it holds nothing whose layout depends on their flags. It is never destroyed,
/// since requests and MPI's own clean-up may come after static destructors.
class engine {
 public:
  /// The first call needs MPI to run.
  static engine& instance() {
    static engine& shared = find_or_make();
    return shared;
  }

  /// Sets this thread's activity for as long as it lives.
  class doing {
   public:
    doing(engine& driver, activity next) : driver_(driver), former_(change_to(next)) {}
    doing(const doing&) = delete;
    doing& operator=(const doing&) = delete;
    ~doing() { change_to(former_); }

   private:
    [[gnu::noinline]] activity change_to(activity next) {
      const activity last = std::exchange(driver_.activity_(), next);
      if (next == activity::callback) ++driver_.callbacks_running_;
      if (last == activity::callback) --driver_.callbacks_running_;
      return last;
    }

    engine& driver_;
    activity former_;
  };

  [[nodiscard]] bool is_in_callback() const {
    return callbacks_running_.load(std::memory_order_relaxed) != 0 && activity_() == activity::callback;
  }

  void require_outside_callback(const call_site& site) const {
    if (is_in_callback()) site.fail<error>({"a callback of then must not communicate, or wait for or test a request"});
  }

  /// Calls `poll` until it is done, or has not moved for `timeout` seconds; returns which. Meanwhile it advances all
  /// that is pending. A long wait calls `on_idle` between polls, and tells it when to look for lost peers.
  template <class Poll, class OnIdle>
  [[gnu::always_inline]] bool wait(Poll poll, double timeout, const OnIdle& on_idle) {
    advance_pending();
    bool is_late = false;
    for (backoff pace;;) {
      const progress state = poll();
      if (state == progress::done) return true;
      if (state == progress::moved) pace = {}, is_late = false;
      else if (is_late) return false;
      else if (!pace.spin()) is_late = idle(pace, on_idle) >= timeout;
    }
  }

  /// The same for a plain condition, where speed does not matter.
  [[gnu::cold, gnu::noinline]] bool wait_until(callback<bool()> holds, double timeout = no_timeout) {
    const doing own{*this, activity::own_wait};
    return wait([&] { return done_if(holds()); }, timeout, [](bool) {});
  }

  void advance_pending() {
    if (!pending.empty() || !queues.empty() || !watched.empty() || !background_.empty()) advance_lists();
  }

  /// Gives a turn to what another operation has held up, since the program may next block in plain MPI.
  void resume_unblocked() {
    while (has_unblocked.load(std::memory_order_relaxed) && has_unblocked.exchange(false) && runs()) pending.poll();
  }

  /// Takes over an operation that nobody will wait for.
  void adopt(operation& work) {
    background_.add(work);
    background_.poll(1);
  }

  /// The same on any thread. One of the program's goes on with it.
  void leave_behind(operation& work) { background_.add(work); }

  /// For a communicator that was among the `live` ones.
  [[gnu::cold]] void retire(mpi_communicators& dropped) {
    dropped.prepare_to_retire();
    live.remove(dropped);
    waits_since_retirement_ = 0;
    adopt(dropped);
  }

  void advance_background() { background_.poll(); }

  /// Whether this process may call MPI.
  [[nodiscard]] bool runs() const { return phase_.load(std::memory_order_relaxed) == phase::running; }
  /// A forked child shares memory and connections with its parent, and must not speak for it.
  [[nodiscard]] bool is_forked() const { return phase_ == phase::forked; }
  /// Whether a rank that is blocked may be doing something else on another thread.
  [[nodiscard]] bool has_threads() const { return has_threads_; }

  [[nodiscard]] thread_role current_role() const {
    if (helper.is_current()) return thread_role::helper;
    return progress_thread.is_current() && !acts_for_program_ ? thread_role::progress : thread_role::program;
  }

  /// For the progress thread. Nobody else may come to end these requests, so it does all that a wait would.
  progress poll_for_program(operation_list& watches) {
    if (watches.empty()) return progress::declined;
    acts_for_program_ = true;
    const progress state = watches.poll(max_size, true);
    acts_for_program_ = false;
    return state;
  }

  /// Counts a request for which the progress thread is to drive MPI.
  void add_background_request() {
    if (background_requests++ == 0 && is_progress_asleep) progress_thread.wake();
  }

  operation_list queues;                         ///< Of each communicator that has collectives waiting for their turns.
  operation_list pending;                        ///< The other requests that other ranks depend on.
  operation_list watched;                        ///< The watches of requests that have callbacks.
  operation_list guarded;                        ///< Those of others, which the progress thread only times.
  operation_list watchdogs;                      ///< Polled by their own thread.
  operation_list live;                           ///< The communicators that have not been dropped. Nobody polls them.
  std::atomic<bool> swaps_error_handler{false};  ///< For `mpi::returned_errors`.
  /// Whether all ranks reach coll's part of MPI_Finalize at the same point among other libraries' parts. They do if the
  /// first communicator of each had all of them.
  std::atomic<bool> ends_in_step{false};
  std::atomic<bool> has_unblocked{false};    ///< For `resume_unblocked`.
  std::atomic<bool> duplicates_self{false};  ///< While a thread makes a communicator of one rank.

  node_pool spare_nodes;
  std::atomic<std::uint64_t> communicators_made{0};

  os::sleeping_thread helper;
  os::sleeping_thread progress_thread;
  os::sleeping_thread watchdog_thread;
  std::atomic<std::size_t> background_requests{0};
  std::atomic<bool> is_progress_asleep{false};

  trace_table trace;
  std::atomic<bool> traces{false};       ///< Then later communicators do too.
  MPI_Comm trace_ranks = MPI_COMM_NULL;  ///< All ranks, if they are known to print one table together.

 private:
  enum class phase : std::uint8_t { running, ended, forked };

  /// Many may be pending, and what is in the background may stay there for long. Neither must slow every call down.
  [[gnu::noinline]] void advance_lists() {
    constexpr std::size_t polled_at_once = 32;
    constexpr unsigned eager_waits = 32;
    constexpr unsigned lazy_period = 16;
    if (!runs() || current_role() != thread_role::program) return;
    if (!queues.empty()) queues.poll(polled_at_once);
    if (!pending.empty()) pending.poll(polled_at_once), resume_unblocked();
    if (!watched.empty()) poll_watched(polled_at_once);
    if (background_.empty()) return;
    const unsigned waits = waits_since_retirement_.load(std::memory_order_relaxed);
    waits_since_retirement_.store(waits + 1, std::memory_order_relaxed);
    if (waits < eager_waits || waits % lazy_period == 0) background_.poll(waits >= eager_waits ? 1 : polled_at_once);
  }

  void poll_watched(std::size_t most = max_size) {
    if (activity_() == activity::none) watched.poll(most);
  }

  [[gnu::noinline]] double idle(backoff& pace, callback<void(bool)> on_idle) {
    // A check polls all that is pending. Were that to outlast the interval, it would keep a peer waiting until its own.
    constexpr std::size_t polled_per_interval = 4096;
    const bool is_due =
        pace.check_is_due(1 + (pending.size() + watched.size() + background_.size()) / polled_per_interval);
    advance_pending();
    if (is_due && runs() && current_role() == thread_role::program)
      queues.poll(), pending.poll(), resume_unblocked(), poll_watched(), background_.poll();
    on_idle(is_due);
    return pace.pause();
  }

  /// Modules of hidden visibility share no symbol, but they share MPI. The engine is an attribute of MPI_COMM_SELF, and
  /// its key is appended to the name of a datatype that hardly anyone looks at.
  [[gnu::cold]] static int attribute_key() {
    char name[MPI_MAX_OBJECT_NAME]{};
    mpi_query(MPI_Type_get_name, MPI_LONG_DOUBLE_INT, name);
    const std::string mark = text({" coll", COLL_VERSION, "="});
    if (const char* const found = std::strstr(name, mark.c_str()))
      return static_cast<int>(std::strtol(found + mark.size(), nullptr, 10));
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
    const std::string longer = text({name, mark, key});
    if (longer.size() < sizeof name) MPI_Type_set_name(MPI_LONG_DOUBLE_INT, longer.c_str());
    return key;
  }

  [[gnu::cold, gnu::noinline]] static engine& find_or_make() {
    static engine* made = nullptr;
    const int key = attribute_key();
    if (mpi_query(MPI_Comm_get_attr, MPI_COMM_SELF, key, static_cast<void*>(&made)) != 0) return *made;
    made = new engine;
    made->has_threads_ = mpi_query(MPI_Query_thread) == MPI_THREAD_MULTIPLE;
    MPI_Comm_set_attr(MPI_COMM_SELF, key, made);
    at_finalize<&end_with_mpi>(made);
    os::in_forked_child([] { made->phase_ = phase::forked; });
    return *made;
  }

  /// Like MPI_Finalize itself it waits for all ranks, but not for good where another library may be holding one up.
  [[gnu::cold]] static void end_with_mpi(engine* self) {
    if (self->is_forked()) return;
    // Other ranks may yet need what is queued, if only to learn why this rank's start has thrown.
    if (!mpi_has_ended()) self->wait_until([self] { return self->queues.empty(); }, grace_period);
    if (!mpi_has_ended()) self->poll_watched();
    self->phase_ = phase::ended;
    self->spare_nodes.clear();
    self->helper.join();
    self->progress_thread.join();
    self->watchdog_thread.join();
    // SimGrid calls this only when it is too late for any message.
    if (mpi_has_ended()) return;
    self->queues.poll();
    while (!self->live.empty()) self->retire(*static_cast<mpi_communicators*>(self->live.front()));
    const auto is_clean = [self] {
      self->pending.poll();
      self->background_.poll();
      return self->background_.empty();
    };
    self->wait_until(is_clean, self->ends_in_step ? no_timeout : 5 * grace_period);
    // These fail. MPI is done with the data of their sends only now.
    self->poll_watched();
    if (self->traces) self->print_trace();
  }

  [[gnu::cold]] void print_trace() {
    if (trace_ranks == MPI_COMM_NULL) return trace.print(text({"rank ", mpi_query(MPI_Comm_rank, MPI_COMM_WORLD)}));
    trace.collect({trace_ranks, 0, 0}, mpi_query(MPI_Comm_rank, trace_ranks), mpi_query(MPI_Comm_size, trace_ranks),
                  [this](mpi::request_set& requests) { wait_until([&] { return requests.test({"the trace", {}}); }); });
    MPI_Comm_free(&trace_ranks);
    trace.print("all ranks");
  }

  operation_list background_{true};  ///< Sends and communicators that their owners have dropped.
  std::atomic<unsigned> waits_since_retirement_{0};
  std::atomic<phase> phase_{phase::running};
  std::atomic<unsigned> callbacks_running_{0};
  bool has_threads_ = false;
  bool acts_for_program_ = false;  ///< The progress thread's own.
  /// Through a pointer, so that all modules use the same variable.
  activity& (*activity_)() = []() -> activity& {
    static thread_local activity current = activity::none;
    return current;
  };
};

}  // namespace coll::detail
