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

  /// For a call that has broken the communicator.
  [[gnu::cold]] void tell_other_nodes(shm::presence reason, bool has_done_part) noexcept try {
    if (calls_roll() && comm_->driver.runs())
      comm_->roll().speak({number_ + (has_done_part ? 1 : 0), comm_->ranks.rank, reason}, site_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller gets the first error
  }

  /// Whether it is the call whose steps the team is taking.
  [[nodiscard]] virtual bool holds_team() const { return true; }
  /// Whether it would never meet a blocking call that another rank made in its place.
  [[nodiscard]] virtual bool misses_blocking_calls() const { return false; }
  [[nodiscard]] std::uint64_t number() const { return number_; }

  /// Across nodes: whether all ranks are known to have entered it.
  [[nodiscard]] virtual bool has_met() const { return false; }

  [[gnu::cold]] std::string awaited() final {
    if (calls_roll() && is_attended()) return call_roll(comm_->ranks.rank);
    return number_ != 0 ? comm_->members()->missing(number_) : call::awaited();
  }

  [[gnu::cold]] void check_peers() override {
    if (number_ == 0) return;
    if (calls_roll()) check_other_nodes();
    const shm::team& team = *comm_->node_team();
    const shm::roster& members = *comm_->members();
    const std::size_t peer = dispatch(&numbered_call::holds_team, *this) ? team.awaited_peer() : team.size();
    if (peer != team.size()) {
      // It may have raised its flag just before it went.
      const std::size_t rank = members.rank_at(peer);
      if (const shm::presence state = members.presence_of(rank); state != shm::presence::here && !team.has_come(peer))
        fail_without(rank, state);
      return;
    }
    for (std::size_t place = 0; place != team.size(); ++place) {
      const std::size_t rank = members.rank_at(place);
      if (dispatch(&numbered_call::misses_blocking_calls, *this) && members.blocked_in(rank) == number_)
        site_.fail<mismatch_error>({"ranks disagree on the operation: ", site_.name.text, " (rank ", comm_->rank(),
                                    "), ", members.last_call(rank), " (rank ", rank, ")"});
      const shm::presence state = members.presence_of(rank);
      if (state == shm::presence::died || (state != shm::presence::here && members.started_by(rank) < number_))
        fail_without(rank, state);
    }
  }

 private:
  [[nodiscard]] bool calls_roll() const {
    return comm_->levels() != nullptr && dispatch(&numbered_call::holds_team, *this);
  }

  /// Whether every rank that has started it can be counted on to answer a roll call.
  [[nodiscard]] bool is_attended() const { return !is_request() || comm_->chosen.guards_requests(); }

  /// Whom the timeout of rank `late` was about.
  [[gnu::cold]] std::string call_roll(std::size_t late) {
    two_level::roll_call& roll = comm_->roll();
    roll.speak({number_, late, shm::presence::timed_out}, site_);
    if (dispatch(&numbered_call::has_met, *this)) return comm_->members()->describe_missing({}, number_);
    comm_->driver.wait_until([&] { return roll.listen(site_); }, roll.patience());
    return comm_->members()->describe_missing(roll.missing(number_), number_);
  }

  [[gnu::cold]] void check_other_nodes() {
    comm_->roll().listen(site_);
    const auto [since, rank, reason] = comm_->roll().alarm_for(number_);
    if (reason == shm::presence::timed_out && is_attended())
      site_.fail<timeout_error>({"rank ", rank, " timed out, waiting for ", call_roll(rank)});
    if (reason == shm::presence::here) return;
    // This node's note may overtake the first one, and so must give the same cause.
    comm_->roll().speak({number_, rank, reason}, site_);
    shm::fail_without(rank, reason, "communicator", "this call", site_);
  }

  /// For a peer on this node. The other nodes learn of that one, and not of this rank.
  [[noreturn, gnu::cold]] void fail_without(std::size_t rank, shm::presence state) {
    if (calls_roll()) comm_->roll().speak({number_, rank, state}, site_);
    comm_->members()->fail_without(rank, state, number_, site_);
  }

  std::uint64_t number_ = 0;  ///< 0 without a roster.
  bool is_noted_ = false;
};

}  // namespace coll::detail
