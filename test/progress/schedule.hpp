// Where each rank starts the operations of a program, and where and how it waits for them.
//
// An operation's number is a time. Each rank starts it at that time or before, and waits for it at that time or after;
// a blocking call does both at that time. So once all earlier operations have ended, no rank is kept from starting the
// next, which then ends even if it synchronizes. That makes every schedule legal.
#pragma once

#include "progress/program.hpp"

namespace progress {

enum class action { call, start, wait, test, wait_all, wait_any };

struct step {
  action how;
  int number;
  int second = number;  ///< The other request of a wait_all.
};

using script = std::vector<step>;

class schedule {
 public:
  schedule(const program& work, unsigned seed, const coll::communicator_options& settings)
      : work_(work),
        roll_(~seed),
        is_bare_(settings.transport == coll::transport::mpi),
        has_full_checks_(settings.checks == coll::checks::full),
        ranks_(work.ranks(), {.states = std::vector<state>(work.size())}),
        is_awaited_(work.size()) {
    // Ranks that differ in habit drift far apart, which independent throws of the dice would seldom make them do.
    for (rank_state& rank : ranks_) rank.haste = roll_(0, 3), rank.patience = roll_(0, 3);
    for (now_ = 1; now_ != work.size(); ++now_) {
      for (int rank = 0; rank != work.ranks(); ++rank) start_early(rank), enter(rank);
      for (int rank = 0; rank != work.ranks(); ++rank)
        while (roll_(0, 1 << (2 * ranks_[rank].patience)) == 0 && wait_for_some(rank)) continue;
    }
    for (int rank = 0; rank != work.ranks(); ++rank)
      while (wait_for_some(rank)) continue;
  }

  [[nodiscard]] const script& of(int rank) const { return ranks_[rank].steps; }

  /// The first `steps` of a rank, one on each line.
  [[nodiscard]] std::string trace(int rank, std::size_t steps) const {
    constexpr std::array names{"call     ", "start    ", "wait     ", "test     ", "wait_all ", "wait_any "};
    std::string lines;
    for (const step& each : std::span{of(rank)}.first(steps)) {
      lines += "  rank " + std::to_string(rank) + ": " + names.at(static_cast<std::size_t>(each.how));
      lines += work_.describe(each.number);
      lines += each.second == each.number ? "\n" : "; and #" + std::to_string(each.second) + "\n";
    }
    return lines;
  }

 private:
  enum class state { ahead, pending, ended };

  struct rank_state {
    std::vector<state> states;
    script steps{};
    int haste = 0;
    int patience = 0;
  };

  void start(int rank, int number) {
    ranks_[rank].steps.push_back({action::start, number});
    ranks_[rank].states[number] = state::pending;
  }

  void finish(int rank, step last) {
    ranks_[rank].steps.push_back(last);
    for (const int number : {last.number, last.second}) {
      ranks_[rank].states[number] = state::ended;
      is_awaited_[number] = true;
    }
  }

  /// The operations before `number` that are ordered with it, and in that state on the rank.
  [[nodiscard]] std::vector<int> before(int rank, int number, state wanted) const {
    std::vector<int> found;
    for (int other = 1; other != number; ++other)
      if (ranks_[rank].states[other] == wanted && work_.are_ordered(other, number)) found.push_back(other);
    return found;
  }

  [[nodiscard]] bool runs_once_at_a_time(int number) const {
    return work_[number].what == kind::halo || work_[number].what == kind::graph;
  }

  void start_early(int rank) {
    for (int tries = 0; tries != ranks_[rank].haste; ++tries) {
      const int number = now_ + roll_(1, 10);
      if (number >= work_.size() || ranks_[rank].states[number] != state::ahead || !work_.involves(number, rank))
        continue;
      if (work_[number].blocks || work_[number].handle >= now_ || !before(rank, number, state::ahead).empty()) continue;
      if (!runs_once_at_a_time(number) || before(rank, number, state::pending).empty()) start(rank, number);
    }
  }

  void enter(int rank) {
    const operation& op = work_[now_];
    if (!work_.involves(now_, rank) || ranks_[rank].states[now_] != state::ahead) return;
    if (runs_once_at_a_time(now_))
      for (const int run : before(rank, now_, state::pending)) finish(rank, {any_wait(), run});
    if (is_bare_ && op.blocks && op.what != kind::drop) finish_what_peers_await(rank);
    if (op.blocks || (!is_collective(op.what) && roll_(0, 3) == 0)) finish(rank, {action::call, now_});
    else start(rank, now_);
  }

  /// A bare communicator's blocking collective leaves the requests of other communicators to MPI. Those that need more
  /// may stay pending across it only if no rank has had to wait for them so far.
  void finish_what_peers_await(int rank) {
    const operation& blocking = work_[now_];
    for (int number = now_ - 1; number != 0; --number) {
      const bool is_own = work_[number].comm == blocking.comm && blocking.what != kind::duplicate;
      if (ranks_[rank].states[number] == state::pending && !is_own && needs_coll(rank, number) && holds_up(number))
        finish(rank, {any_wait(), number});
    }
  }

  /// Whether the request has several stages, or may be queued behind another.
  [[nodiscard]] bool needs_coll(int rank, int number) const {
    const kind what = work_[number].what;
    if (exchanges_sizes(what) || (is_collective(what) && has_full_checks_)) return true;
    const std::vector<int> earlier = before(rank, number, state::pending);
    if (is_run(what)) return !earlier.empty();
    return std::ranges::any_of(earlier, [&](int other) { return exchanges_sizes(work_[other].what); });
  }

  /// Whether some rank has waited for the operation, or for one that may be queued behind it.
  [[nodiscard]] bool holds_up(int number) const {
    for (int later = number; later != now_; ++later)
      if (is_awaited_[later] && work_[later].what != kind::drop && work_.are_ordered(number, later)) return true;
    return false;
  }

  action any_wait() { return std::array{action::wait, action::test, action::wait_all, action::wait_any}[roll_(0, 3)]; }

  /// False if nothing pending is due.
  bool wait_for_some(int rank) {
    std::vector<int> due;
    for (int number = 1; number != work_.size() && number <= now_; ++number)
      if (ranks_[rank].states[number] == state::pending) due.push_back(number);
    if (due.empty()) return false;
    const auto any_due = [&] { return due[roll_(0, static_cast<int>(due.size()) - 1)]; };
    step next{any_wait(), any_due()};
    if (next.how == action::wait_all) next.second = any_due();
    finish(rank, next);
    return true;
  }

  const program& work_;
  testing::dice roll_;
  bool is_bare_;
  bool has_full_checks_;
  std::vector<rank_state> ranks_;
  std::vector<bool> is_awaited_;
  int now_ = 1;
};

}  // namespace progress
