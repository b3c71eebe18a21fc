// The non-blocking collectives of one communicator that take their steps one after another, in the order of the calls.
#pragma once

#include "coll/backend/shm/roster.hpp"
#include "coll/core/engine.hpp"

namespace coll::detail {

/// A request is at the front of its lane when its turn has come. A blocking call comes after both lanes.
class call_queue final : public operation {
 public:
  explicit call_queue(engine& driver) : driver_(driver) {}

  [[nodiscard]] bool is_empty() const { return size_.load(std::memory_order_acquire) == 0; }

  /// The caller has claimed `request`, which may go from the team's lane to MPI's.
  void join(operation_list& lane, operation& request) {
    if (request.list() != nullptr) return lane.take_over(request);
    const bool is_first = size_.fetch_add(1) == 0;
    lane.add(request);
    if (is_first) driver_.queues.add(*this);
  }

  void leave(operation& request) {
    request.leave_list();
    size_.fetch_sub(1, std::memory_order_release);
  }

  /// Gives turns until a request has to wait.
  progress resume(bool) noexcept override {
    const thread_role role = driver_.current_role();
    if (role == thread_role::helper && members == nullptr) return progress::declined;
    if (role != thread_role::program && waiters_.load(std::memory_order_relaxed) != 0) return progress::declined;
    const bool has_moved = of_team.poll_in_order(role == thread_role::progress);
    const bool has_more_moved = role != thread_role::helper && of_mpi.poll_in_order(role == thread_role::progress);
    return has_moved || has_more_moved ? progress::moved : progress::waiting;
  }

  [[nodiscard]] bool needs_polling() const override { return size_.load() != 0; }

  /// Held by a thread of the program while it waits, so that nobody wakes the helper to do the same work.
  class attendance {
   public:
    explicit attendance(call_queue& queue) : queue_(queue.is_empty() ? nullptr : &queue) { count(1); }
    attendance(const attendance&) = delete;
    attendance& operator=(const attendance&) = delete;
    ~attendance() { count(-1); }

   private:
    void count(int change) const {
      if (queue_ == nullptr) return;
      queue_->waiters_.fetch_add(change, std::memory_order_relaxed);
      // Of two threads, the one that leaves speaks for both. At worst that wakes the helper in vain.
      if (queue_->members != nullptr) queue_->members->note_attending(change > 0);
    }

    call_queue* queue_;
  };

  void note_front(std::uint64_t number) { front_.store(number, std::memory_order_relaxed); }
  void note_move() {
    stalled_since_.store(0, std::memory_order_relaxed);
    moves_.store(moves() + 1, std::memory_order_relaxed);
  }
  /// It changes when a request takes a step.
  [[nodiscard]] std::size_t moves() const { return moves_.load(std::memory_order_relaxed); }

  /// For a thread that waits for a request, or tests it. While the team stands still, it wakes the other ranks'
  /// helpers, at growing intervals. They must have started the `call`, or if that is 0, the one at the front.
  void wake_peers(std::uint64_t call) {
    if (members == nullptr) return;
    constexpr double patience = 20e-6;
    constexpr double longest_interval = 500e-6;
    const double now = seconds_now();
    const double since = stalled_since_.load(std::memory_order_relaxed);
    if (since > 0 && now < next_waking_.load(std::memory_order_relaxed)) return;
    if (since > 0) members->wake_absent_ranks(call != 0 ? call : front_.load(std::memory_order_relaxed));
    else stalled_since_.store(now, std::memory_order_relaxed);
    const double interval = since > 0 ? now - since : patience;
    next_waking_.store(now + (interval < longest_interval ? interval : longest_interval), std::memory_order_relaxed);
  }

  operation_list of_team;          ///< Those that use shared memory, or two levels.
  operation_list of_mpi;           ///< Those that have yet to give MPI all that other ranks wait for.
  shm::roster* members = nullptr;  ///< Set if all ranks have helpers that can wake each other.

 private:
  engine& driver_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> moves_{0};
  std::atomic<int> waiters_{0};
  std::atomic<std::uint64_t> front_{0};  ///< The number of the call whose steps the team is taking.
  std::atomic<double> stalled_since_{0};
  std::atomic<double> next_waking_{0};
};

}  // namespace coll::detail
