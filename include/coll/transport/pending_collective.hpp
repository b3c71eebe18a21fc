// Runs a collective without blocking.
//
// The first step starts at once, in the order of the program's calls. When later steps become possible differs from
// rank to rank, so they use another communicator and take turns in the order of the calls.
#pragma once

#include "coll/transport/collective.hpp"
#include "coll/transport/pending.hpp"

namespace coll::detail {

class pending_collective : public pending {
 public:
  pending_collective(const std::shared_ptr<context>& comm, const call_site& site)
      : pending(comm, site), calls_(comm->ranks()) {}

  /// If it throws, the operation is over.
  void start(collective& call) {
    call_ = &call;
    try {
      comm_->require_working(site_);
      call.begin(*comm_, false);
      if (node::team* const team = comm_->team())
        team->members().note_started(number_ = team->members().started_by(comm_->ranks().rank) + 1);
      calls_.open(comm_->first_step_comm(), comm_->private_comm(), private_tag::first_step, mpi::pace::started, site_);
      has_more_steps_ = !call.step(via());
      if (!has_more_steps_) return;
      turn_ = comm_->take_turn();
      enter_background();
    } catch (...) {
      fail();
      wait();
    }
  }

 private:
  channel via() { return {*comm_, nullptr, calls_}; }

  bool advance() final {
    while (calls_.test()) {
      if (!has_more_steps_) {
        calls_.close();
        call_->finish();
        return true;
      }
      comm_->require_working(site_);
      if (!comm_->has_turn(turn_)) return false;
      calls_.open(comm_->private_comm(), comm_->private_comm(), private_tag::later_step, mpi::pace::started, site_);
      if (!take_later_step()) return false;
    }
    return false;
  }

  bool take_later_step() {
    try {
      has_more_steps_ = !call_->step(via());
    } catch (...) {
      comm_->end_turn();
      throw;
    }
    if (!has_more_steps_) comm_->end_turn();
    return !has_more_steps_;
  }

  [[gnu::cold]] std::string awaited() final {
    return comm_->team() != nullptr ? comm_->team()->members().missing(number_) : pending::awaited();
  }

  void require_hope() final try {
    if (comm_->team() == nullptr) return;
    const node::roster& members = comm_->team()->members();
    for (std::size_t rank = 0; rank != comm_->ranks().size; ++rank) {
      if (members.started_by(rank) >= number_) continue;
      const node::presence state = members.presence_of(rank, true);
      const bool is_elsewhere = has_one_thread() && members.is_ahead(rank);
      if (members.started_by(rank) >= number_) continue;
      if (is_elsewhere)
        site_.fail<mismatch_error>({"ranks disagree on the operation: ", site_.name.text, " (rank ", comm_->rank(),
                                    "), ", members.last_call(rank), " (rank ", rank, ")"});
      if (state != node::presence::here) members.fail_without(rank, state, site_);
    }
  } catch (const error& cause) {
    // A third rank's message could still reach the caller's buffer, unless MPI works in copies.
    if (comm_->size() > 2 && !comm_->ranks().shields_buffers() && !comm_->chosen().full_checks) end_job(cause.what());
    throw;
  }

  void abandon() noexcept final {
    calls_.abandon();
    call_->abandon();
  }

  [[nodiscard]] bool error_is_harmless() const final { return call_->error_is_shared() || comm_->size() == 1; }

  mpi::batch calls_;
  collective* call_ = nullptr;
  std::uint64_t number_ = 0;  ///< Among the non-blocking calls, on the same-node path.
  std::uint64_t turn_ = 0;
  bool has_more_steps_ = false;
};

}  // namespace coll::detail
