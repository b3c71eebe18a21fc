// A call that all ranks make in the same order, and what the roster of a node can tell about one that does not end.
#pragma once

#include "coll/core/call.hpp"

namespace coll::detail {

class numbered_call : public call {
 public:
  using call::call;

 protected:
  /// `is_new` is false where a short call has announced it already.
  void announce(bool is_new = true) {
    if (shm::roster* const members = comm_->members()) number_ = is_new ? members->announce(site_) : members->calls();
  }

  /// For a blocking call that has not failed. One that has stays on show, so that peers can tell why.
  void note_unblocked() const {
    if (is_noted_) comm_->members()->note_blocked(0);
  }

  void note_blocked() final {
    if (is_request() || number_ == 0) return;
    is_noted_ = true;
    comm_->members()->note_blocked(number_);
  }

  /// For a call that fails before it has done its part.
  void retract() const {
    if (number_ != 0) comm_->members()->retract(number_);
  }

  [[gnu::cold]] std::string awaited() final {
    return number_ != 0 ? comm_->members()->missing(number_) : call::awaited();
  }

  [[gnu::cold]] void check_peers() override {
    if (number_ == 0) return;
    const shm::team& team = *comm_->team();
    const shm::roster& members = *comm_->members();
    if (const std::size_t peer = is_request() ? team.size() : team.awaited_peer(); peer != team.size()) {
      // It may have raised its flag just before it went.
      if (const shm::presence state = members.presence_of(peer); state != shm::presence::here && !team.has_come(peer))
        members.fail_without(peer, state, number_, site_);
      return;
    }
    for (std::size_t rank = 0; rank != team.size(); ++rank) {
      // Under full checks the two kinds of call meet, and explain themselves.
      if (is_request() && !comm_->chosen.full_checks && members.blocked_in(rank) == number_)
        site_.fail<mismatch_error>({"ranks disagree on the operation: ", site_.name.text, " (rank ", comm_->rank(),
                                    "), ", members.last_call(rank), " (rank ", rank, ")"});
      const shm::presence state = members.presence_of(rank);
      if (state == shm::presence::died || (state != shm::presence::here && members.started_by(rank) < number_))
        members.fail_without(rank, state, number_, site_);
    }
  }

 private:
  std::uint64_t number_ = 0;  ///< 0 without a roster.
  bool is_noted_ = false;
};

}  // namespace coll::detail
