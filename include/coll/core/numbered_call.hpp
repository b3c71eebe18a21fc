// A call that all ranks make in the same order, and what the roster of a node can tell about one that does not end.
#pragma once

#include "coll/core/call.hpp"
#include "coll/core/roll_call.hpp"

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

  /// Across nodes: whether all ranks are known to have entered it.
  [[nodiscard]] virtual bool has_met() const { return false; }

  [[gnu::cold]] std::string awaited() final {
    if (may_call_roll()) return roll_call{*comm_, site_}.missing(number_, comm_->rank());
    return number_ != 0 ? comm_->members()->missing(number_) : call::awaited();
  }

  [[gnu::cold]] void check_peers() override {
    if (number_ == 0) return;
    if (may_call_roll()) answer_roll_call();
    const shm::team& team = *comm_->node_team();
    const shm::roster& members = *comm_->members();
    if (const std::size_t peer = is_request() ? team.size() : team.awaited_peer(); peer != team.size()) {
      // It may have raised its flag just before it went.
      const std::size_t rank = members.rank_at(peer);
      if (const shm::presence state = members.presence_of(rank); state != shm::presence::here && !team.has_come(peer))
        members.fail_without(rank, state, number_, site_);
      return;
    }
    for (std::size_t place = 0; place != team.size(); ++place) {
      const std::size_t rank = members.rank_at(place);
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
  /// Only a rank that is blocked can be counted on to answer.
  [[nodiscard, gnu::cold]] bool may_call_roll() const {
    return comm_->levels() != nullptr && comm_->chosen.has_timeout() && !is_request() &&
           !dispatch(&numbered_call::has_met, *this);
  }

  [[gnu::cold]] void answer_roll_call() {
    roll_call roll{*comm_, site_};
    if (const int caller = roll.caller(); caller != roll_call::nobody)
      site_.fail<timeout_error>({"rank ", caller, " timed out, waiting for ", roll.missing(number_, caller)});
  }

  std::uint64_t number_ = 0;  ///< 0 without a roster.
  bool is_noted_ = false;
};

}  // namespace coll::detail
