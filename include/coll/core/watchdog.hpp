// Times the blocking calls of MPI's on a bare communicator whose timeout ends the job. Nothing could interrupt such a
// call, so another thread looks on.
#pragma once

#include "coll/core/engine.hpp"

namespace coll::detail {

class watchdog final : public operation {
 public:
  /// Held while the communicator's one collective call may block in MPI. It does nothing without a watchdog.
  class scope {
   public:
    scope(watchdog* own, const call_site& site) : own_(own) {
      if (own == nullptr) return;
      own->name_.store(site.name.text, std::memory_order_relaxed);
      own->where_.store(site.where, std::memory_order_relaxed);
      own->count();
    }
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope() {
      if (own_ != nullptr) own_->count();
    }

   private:
    watchdog* own_;
  };

  watchdog(const engine& driver, double timeout, int rank) : driver_(driver), timeout_(timeout), rank_(rank) {}

  /// What its thread does.
  [[gnu::cold]] static void run() {
    constexpr double interval = 0.1;
    for (engine& driver = engine::instance(); driver.runs(); driver.watchdogs.poll())
      os::sleeping_thread::sleep(driver.watchdogs.empty() ? until_woken : interval);
  }

  [[nodiscard]] bool needs_polling() const override { return true; }

  [[gnu::cold]] progress resume(bool) noexcept override try {
    const std::uint64_t turns = turns_.load(std::memory_order_acquire);
    if (std::exchange(seen_, turns) != turns) since_ = seconds_now();
    if (seconds_now() - since_ < timeout_ || turns % 2 == 0) return progress::waiting;
    call_site site{"", where_};
    site.name.text = name_;
    fail_timed_out(site, timeout_, "the other ranks");
  } catch (const std::exception& cause) {
    // Where this thread may not call MPI, it is the launcher that ends the other ranks.
    abort_job(cause.what(), 1, turn_delay(rank_), driver_.has_threads());
    std::_Exit(1);
  }

 private:
  void count() { turns_.store(turns_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

  const engine& driver_;
  double timeout_;
  int rank_;
  std::atomic<std::uint64_t> turns_{0};  ///< Odd within a scope.
  std::atomic<const char*> name_{""};
  std::atomic<std::source_location> where_{std::source_location{}};
  std::uint64_t seen_ = 0;
  double since_ = 0;
};

}  // namespace coll::detail
