// Runs a collective to its end.
#pragma once

#include "coll/transport/collective.hpp"

namespace coll::detail {

/// A blocking MPI call would never get to the later steps of this rank's requests, which other ranks may be waiting
/// for.
[[gnu::noinline]] inline void await_turns(context& comm, const call_site& site) {
  for (waiter wait{comm.ranks().timeout}; !comm.turns_are_over(); comm.require_working(site))
    wait.pause(site, "the other ranks to start an earlier non-blocking call");
}

[[gnu::noinline]] inline void await_step(context& comm, const collective& call) {
  node::team* const team = call.is_agreeing() ? comm.team() : nullptr;
  waiter wait{comm.ranks().timeout};
  node::liveness_timer liveness;
  while (!comm.calls().test()) {
    if (team != nullptr && wait.is_idle()) team->members().require_everyone(call.site(), liveness.is_due(wait));
    if (!wait.pause()) wait.time_out(call.site(), team != nullptr ? team->members().missing() : "the other ranks");
  }
}

inline void run_blocking(context& comm, collective& call) {
  const call_site& site = call.site();
  comm.require_working(site);
  const channel via{comm, comm.team(), comm.calls()};
  const bool full_checks = comm.chosen().full_checks;
  const mpi::pace speed = full_checks || comm.ranks().shields_buffers() ? mpi::pace::polled : mpi::pace::blocking;
  try {
    if (via.team != nullptr && call.is_fresh()) via.team->begin_call(site);
    if (!comm.turns_are_over()) await_turns(comm, site);
    call.begin(comm, via.team != nullptr);
    // The first step under full checks is the agreement, which starts just as that of a non-blocking call does.
    via.calls.open(full_checks ? comm.first_step_comm() : comm.private_comm(), comm.private_comm(),
                   private_tag::first_step, full_checks ? mpi::pace::started : speed, site);
    for (waiter wait{comm.ranks().timeout};;) {
      const bool is_last = call.step(via);
      if (!via.calls.test()) await_step(comm, call);
      if (is_last) break;
      if (call.is_transferring()) wait.pause(site, "the other ranks");
      via.calls.open(comm.private_comm(), comm.private_comm(), private_tag::later_step, speed, site);
    }
    via.calls.close();
    call.finish();
  } catch (...) {
    via.calls.abandon();
    call.abandon();
    if (!call.error_is_shared() && comm.size() > 1) comm.break_on_current_exception();
    rethrow_at(site);
  }
}

}  // namespace coll::detail
