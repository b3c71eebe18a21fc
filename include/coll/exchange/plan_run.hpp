// One run of a plan: pack everything, send, wait for all peers, unpack everything.
//
// So what is sent is read before anything is written, and the result does not depend on the order of arrival.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coll/exchange/plan.hpp"
#include "coll/transport/pending.hpp"

namespace coll::detail {

/// An exchange fills in `pack` and `unpack`. The memory serves run after run.
class plan_run : public pending {
 public:
  /// `links` must outlive every run.
  explicit plan_run(plan& links)
      : pending(state_of(links.comm()), links.site()), plan_(links), lone_calls_(comm_->ranks()) {
    crossings_.reserve(links.peers().size());
    for (const peer& other : links.peers()) crossings_.emplace_back(other);
  }

 protected:
  /// Fills the outboxes.
  virtual void pack() = 0;
  /// Empties the inboxes.
  virtual void unpack() = 0;

  /// Afterwards the peers can finish without this rank's help, unless the run is queued behind another.
  void launch(const run_label& label) {
    comm_->require_working(site_);
    restart();
    label_ = label;
    run_ = plan_.next_run();
    heard_ = finished_ = polls_ = 0;
    is_posted_ = is_borrowing_ = false;
    try {
      const bool slots_are_free = plan_.slots_are_free_for(run_);
      for (crossing& both : crossings_) both.open(run_, label_, slots_are_free, site_);
      pack();
      if (slots_are_free) post();
      else queue();
      for (crossing& both : crossings_) both.send(label_, site_);
    } catch (...) {
      fail();
      wait();
    }
  }

  [[nodiscard]] const run_label& label() const { return label_; }
  [[nodiscard]] const std::vector<placed_link>& sends() const { return plan_.sends(label_.goes_back()); }
  [[nodiscard]] const std::vector<placed_link>& receives() const { return plan_.receives(label_.goes_back()); }

  [[nodiscard]] std::byte* outbox(const placed_link& link) const {
    return crossings_[link.peer].outbox() + link.offset * label_.depth;
  }
  [[nodiscard]] const std::byte* inbox(const placed_link& link) const {
    return crossings_[link.peer].inbox() + link.offset * label_.depth;
  }

  /// For the links that travel alone.
  mpi::batch& lone_calls() {
    lone_calls_.open(MPI_COMM_NULL, comm_->private_comm(), plan_.lone_tag(label_.goes_back()), mpi::pace::started,
                     site_);
    is_borrowing_ = true;
    return lone_calls_;
  }

 private:
  void post() {
    for (const crossing& both : crossings_) both.post(label_);
    is_posted_ = true;
  }

  void queue() {
    for (const peer& other : plan_.peers())
      if (other.slots) other.slots->note_queued(run_);
    // A blocking MPI collective would never get to post this run, which a peer may be waiting for.
    if (comm_->team() == nullptr) turn_ = comm_->take_turn();
  }

  bool advance() final {
    if (!is_posted_) {
      comm_->require_working(site_);
      if (!plan_.slots_are_free_for(run_)) return false;
      post();
    }
    if (turn_) {
      comm_->require_working(site_);
      if (!comm_->has_turn(*turn_)) return false;
      comm_->end_turn();
      turn_.reset();
    }
    for (; heard_ != crossings_.size(); ++heard_)
      if (!hear(heard_)) return idle(heard_);
    for (; finished_ != crossings_.size(); ++finished_)
      if (!crossings_[finished_].test(site_)) return idle(finished_);
    if (!lone_calls_.test()) return false;
    unpack();
    plan_.end_run(run_);
    return true;
  }

  bool hear(std::size_t index) {
    run_label theirs = label_;
    const peer& other = plan_.peers()[index];
    if (!other.is_self && !crossings_[index].has_label(theirs, site_)) return false;
    if (theirs != label_) disagree(other.rank, theirs);
    return true;
  }

  /// Spinning on shared memory neither moves the program's MPI messages, nor notices a peer that is gone.
  bool idle(std::size_t index) {
    const peer& other = plan_.peers()[index];
    if (!other.slots || ++polls_ % 32 != 0) return false;
    context::drive_mpi(comm_.get());
    node::presence state = other.slots->other_presence(polls_ % 1024 == 0);
    if (state == node::presence::here && comm_->team() != nullptr)
      state = comm_->team()->members().presence_of(to_size(other.rank), false);
    if (state == node::presence::here) return false;
    // It may have posted just before it went, and what it gave to MPI still arrives after an orderly end.
    if (other.slots->arrived(run_) != nullptr && (index >= heard_ || state == node::presence::left)) return false;
    // It may have gone because it found that first.
    require_same_business(other);
    node::fail_without(to_size(other.rank), state, "plan", {"run ", run_}, site_);
  }

  void require_hope() final {
    for (const peer& other : plan_.peers())
      if (other.slots) other.slots->note_blocked(run_);
    for (const peer& other : plan_.peers()) require_same_business(other);
  }

  /// Throws if a peer waits for this rank elsewhere, without having started this run.
  [[gnu::cold]] void require_same_business(const peer& other) const {
    const auto is_missing = [&] {
      return other.slots && other.slots->other_queued() < run_ && other.slots->arrived(run_) == nullptr;
    };
    if (!is_missing() || !has_one_thread()) return;
    const std::string business = plan_.other_business_of(other.rank);
    if (!business.empty() && is_missing())
      site_.fail<mismatch_error>({"ranks disagree on the operation: run ", run_, " of this plan (rank ", comm_->rank(),
                                  "), ", business, " (rank ", other.rank, ")"});
  }

  [[noreturn, gnu::cold]] void disagree(int rank, const run_label& theirs) const {
    const std::string mine = label_.words();
    const std::string other = theirs.words();
    site_.fail<mismatch_error>({"ranks disagree on a run of the plan: ", mine, " (rank ", comm_->rank(), "), ", other,
                                " (rank ", rank, ")", mine == other ? "; the components are divided differently" : ""});
  }

  [[gnu::cold]] std::string awaited() final {
    rank_list ranks;
    int first = -1;
    for (std::size_t i = 0; i != crossings_.size(); ++i) {
      crossings_[i].test(site_);
      if (!crossings_[i].is_awaited()) continue;
      if (ranks.empty()) first = plan_.peers()[i].rank;
      ranks.add(plan_.peers()[i].rank);
    }
    std::string result = text({ranks.empty() ? "the peers" : ranks.finish(), " in run ", run_, " of the plan"});
    if (first >= 0 && comm_->team() != nullptr)
      append(result,
             {"; the last collective of rank ", first, " was ", comm_->team()->members().last_call(to_size(first))});
    return result;
  }

  void abandon() noexcept final {
    for (crossing& both : crossings_) both.abandon();
    lone_calls_.abandon();
    try {
      throw;
    } catch (const timeout_error&) {
      plan_.depart(node::presence::timed_out);
    } catch (...) {
      plan_.depart(node::presence::failed);
    }
  }

  [[nodiscard]] bool borrows() const final { return is_borrowing_; }

  plan& plan_;
  std::vector<crossing> crossings_;
  mpi::batch lone_calls_;
  run_label label_;
  std::uint64_t run_ = 0;
  std::optional<std::uint64_t> turn_;
  std::size_t heard_ = 0;
  std::size_t finished_ = 0;
  std::size_t polls_ = 0;
  bool is_posted_ = false;
  bool is_borrowing_ = false;
};

}  // namespace coll::detail
