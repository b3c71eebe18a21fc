// The engine: all that is pending in a process, and the only loop that waits.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "coll/core/backoff.hpp"
#include "coll/core/retirement.hpp"
#include "coll/core/settings.hpp"
#include "coll/data/callback.hpp"
#include "coll/version.hpp"

namespace coll::detail {

/// How long a rank that is failing waits for the others, in seconds.
inline constexpr double grace_period = 2;

constexpr progress done_if(bool is_done) { return is_done ? progress::done : progress::waiting; }

[[noreturn, gnu::cold]] inline void fail_timed_out(const call_site& site, double timeout, std::string_view awaited) {
  std::array<char, 32> limit{};
  (void)std::snprintf(limit.data(), limit.size(), "%g", timeout);
  site.fail<timeout_error>({"timed out after ", limit.data(), " s, waiting for ", awaited});
}

/// All modules of a program share one, so it holds nothing whose layout depends on their flags. It is never destroyed,
/// since requests and MPI's own clean-up may come after static destructors.
class engine {
 public:
  /// The first call needs MPI to run.
  static engine& instance() {
    static engine& shared = find_or_make();
    return shared;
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
  template <class Condition>
  bool wait_until(Condition holds, double timeout = no_timeout) {
    return wait_slowly([&](bool& is_done) { is_done = holds(); }, timeout);
  }

  void advance_pending() {
    if (!pending.empty() && runs()) pending.poll();
  }

  /// Whether this process may call MPI.
  [[nodiscard]] bool runs() const { return phase_ == phase::running; }
  /// A forked child shares memory and connections with its parent, and must not speak for it.
  [[nodiscard]] bool is_forked() const { return phase_ == phase::forked; }
  /// Whether a rank that is blocked may be doing something else on another thread.
  [[nodiscard]] bool has_threads() const { return has_threads_; }

  operation_list pending;  ///< Requests that other ranks depend on, and sends that nobody owns.
  mpi::returned_errors world_errors;
  communicator_registry communicators;
  std::atomic<bool> duplicates_self{false};  ///< While a thread makes a communicator of one rank.

 private:
  enum class phase : std::uint8_t { running, ended, forked };

  [[gnu::noinline]] double idle(backoff& pace, callback<bool> on_idle) {
    advance_pending();
    on_idle(pace.check_is_due());
    return pace.pause();
  }

  [[gnu::cold, gnu::noinline]] bool wait_slowly(callback<bool&> test, double timeout) {
    const auto poll = [&] {
      bool is_done = false;
      return test(is_done), done_if(is_done);
    };
    return wait(poll, timeout, [](bool) {});
  }

  /// Modules of hidden visibility share no symbol, but they share MPI. The engine is an attribute of MPI_COMM_SELF, and
  /// its key is appended to the name of a datatype that hardly anyone looks at.
  [[gnu::cold]] static int attribute_key() {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = 0;
    MPI_Type_get_name(MPI_LONG_DOUBLE_INT, name.data(), &length);
    const std::string mark = text({" coll", COLL_VERSION, "="});
    if (const char* const found = std::strstr(name.data(), mark.c_str()))
      return static_cast<int>(std::strtol(found + mark.size(), nullptr, 10));
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
    const std::string longer = text({name.data(), mark, key});
    if (longer.size() < name.size()) MPI_Type_set_name(MPI_LONG_DOUBLE_INT, longer.c_str());
    return key;
  }

  [[gnu::cold, gnu::noinline]] static engine& find_or_make() {
    static engine* made = nullptr;
    const int key = attribute_key();
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_SELF, key, static_cast<void*>(&made), &found);
    if (found != 0) return *made;
    made = new engine;
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    made->has_threads_ = level == MPI_THREAD_MULTIPLE;
    MPI_Comm_set_attr(MPI_COMM_SELF, key, made);
    at_finalize<&end_with_mpi>(made);
    os::in_forked_child([] { made->phase_ = phase::forked; });
    return *made;
  }

  /// Like MPI_Finalize itself, it waits for all ranks.
  [[gnu::cold]] static void end_with_mpi(engine* self) {
    if (self->is_forked()) return;
    self->phase_ = phase::ended;
    self->communicators.retire_all();
    self->wait_until([self] {
      self->pending.poll();
      return self->communicators.sweep() && self->pending.empty();
    });
  }

  phase phase_ = phase::running;
  bool has_threads_ = false;
};

}  // namespace coll::detail
