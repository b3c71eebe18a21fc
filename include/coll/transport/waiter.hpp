// How every wait passes its time: it spins briefly, then gives up the core between polls, until a limit.
#pragma once

#include <sched.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <limits>

#include "coll/data/error.hpp"
#include "coll/transport/background.hpp"

namespace coll::detail {

inline constexpr double no_timeout = std::numeric_limits<double>::max();

/// How long a rank that is failing waits for the others, in seconds.
inline constexpr double grace_period = 2;

class waiter {
 public:
  explicit waiter(double timeout) : timeout_(timeout) {}

  /// Whether the wait has lasted long enough for slower means to be worth their cost.
  [[nodiscard]] bool is_idle() const { return polls_ > spin_limit(); }

  /// In seconds since the wait became idle.
  [[nodiscard]] double elapsed() const { return elapsed_; }

  /// Call it after each poll that failed. Returns false once the timeout has passed.
  [[nodiscard]] bool pause() { return spin() || yield(); }

  /// The first part of `pause`. It does nothing and returns false once the wait is idle.
  [[nodiscard]] bool spin() {
    if (is_idle()) return false;
    ++polls_;
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return true;
  }

  /// The same, but throws at the timeout.
  void pause(const call_site& site, const char* awaited) {
    if (!pause()) time_out(site, awaited);
  }

  [[noreturn, gnu::cold]] void time_out(const call_site& site, std::string_view awaited) const {
    std::array<char, 32> limit{};
    (void)std::snprintf(limit.data(), limit.size(), "%g", timeout_);
    site.fail<timeout_error>({"timed out after ", limit.data(), " s, waiting for ", awaited});
  }

 private:
  using clock = std::chrono::steady_clock;

  static unsigned& spin_limit() {
    static thread_local unsigned limit = 0;
    return limit;
  }

  [[gnu::noinline]] bool yield() {
    background_list::instance().advance();
    const clock::time_point before = clock::now();
    if (start_ == clock::time_point{}) start_ = before;
    sched_yield();
    const clock::time_point after = clock::now();
    // A slow yield means that another process wanted this core, and then spinning only holds that one up.
    spin_limit() = after - before > std::chrono::microseconds{3} ? 4 : 400;
    polls_ = ~0U;
    elapsed_ = std::chrono::duration<double>(after - start_).count();
    return elapsed_ < timeout_;
  }

  double timeout_;
  double elapsed_ = 0;
  unsigned polls_ = 0;
  clock::time_point start_;
};

}  // namespace coll::detail
