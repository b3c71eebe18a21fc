// What coll's two threads do. Both share a core with the program, so they sleep where a wait would yield: a thread
// that yields to a computation loses its core for milliseconds.
#pragma once

#include "coll/core/engine.hpp"

namespace coll::detail {

/// Calls `poll` while it moves. After a step it holds out for about as long as the other ranks take for theirs. Returns
/// whether anything moved.
[[gnu::cold]] inline bool work_while_moving(engine& driver, callback<progress()> poll) {
  constexpr double patience = 100e-6;
  double deadline = 0;
  for (progress state; driver.runs() && (state = poll()) != progress::declined;) {
    const double now = seconds_now();
    if (state == progress::moved) deadline = now + patience;
    if (now > deadline) break;
  }
  return deadline > 0;
}

/// Takes this rank's steps in shared memory when another rank waits for them. It makes no call of MPI's or the user's.
[[gnu::cold]] inline void run_helper() {
  engine& driver = engine::instance();
  while (os::sleeping_thread::sleep(until_woken), driver.runs())
    work_while_moving(driver, [&] { return driver.queues.poll(); });
}

/// Drives MPI and advances requests, as long as any has been started and not waited for.
[[gnu::cold]] inline void run_progress_thread() {
  constexpr double shortest_nap = 20e-6;
  constexpr double longest_nap = 200e-6;
  // Waking it would be most of a short call, so it naps for a while longer than it is needed.
  constexpr int idle_naps = 50;
  constexpr int rare_tag = 32749;
  engine& driver = engine::instance();
  check_timer timeouts;
  const auto poll = [&] {
    const double start = seconds_now();
    int found = 0;
    MPI_Iprobe(0, rare_tag, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    const bool has_mpi_moved = seconds_now() - start > backoff::busy_poll;
    const bool have_runs_moved = driver.pending.poll(max_size, true) == progress::moved;
    const progress state = driver.queues.poll();
    const bool have_watched_moved = driver.poll_for_program(driver.watched) == progress::moved;
    if (timeouts.is_due(start)) driver.poll_for_program(driver.guarded);
    const bool has_moved = has_mpi_moved || have_runs_moved || have_watched_moved || state == progress::moved;
    return has_moved ? progress::moved : progress::waiting;
  };
  double nap = shortest_nap;
  for (int idle = 0; driver.runs();) {
    idle = driver.background_requests != 0 ? 0 : idle + 1;
    if (idle == 0 && work_while_moving(driver, poll)) nap = shortest_nap;
    else nap = 2 * nap < longest_nap ? 2 * nap : longest_nap;
    driver.is_progress_asleep = idle > idle_naps;
    os::sleeping_thread::sleep(driver.is_progress_asleep && driver.background_requests == 0 ? until_woken : nap);
    if (driver.is_progress_asleep.exchange(false)) nap = shortest_nap, idle = 0;
  }
}

}  // namespace coll::detail
