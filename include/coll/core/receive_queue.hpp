// The order of those receives on a communicator that MPI does not know of yet, since they look for their messages.
#pragma once

#include <atomic>
#include <mutex>

#include "coll/backend/mpi/requests.hpp"

namespace coll::detail {

/// Its lock is never held across a call of MPI's. That is enough, since what stands before a receive only ever goes.
class receive_queue {
 public:
  struct entry {
    mpi::endpoint wanted{};
    bool wants_posting = false;  ///< Whether it goes to MPI once nothing stands before it.
    entry* previous = nullptr;
    entry* next = nullptr;
    bool is_queued = false;
  };

  [[nodiscard]] bool empty() const { return first_.load(std::memory_order_acquire) == nullptr; }

  void add(entry& receive) {
    const std::scoped_lock lock{mutex_};
    receive = {receive.wanted, receive.wants_posting, std::exchange(last_, &receive), nullptr, true};
    held_back_ += receive.wants_posting ? 1 : 0;
    link(receive.previous, &receive);
  }

  /// Returns whether one that wants posting may now have its turn.
  [[nodiscard]] bool remove(entry& receive) {
    if (!std::exchange(receive.is_queued, false)) return false;
    const std::scoped_lock lock{mutex_};
    link(receive.previous, receive.next);
    (receive.next != nullptr ? receive.next->previous : last_) = receive.previous;
    held_back_ -= receive.wants_posting ? 1 : 0;
    for (const entry* next = receive.next; held_back_ != 0 && next != nullptr; next = next->next) {
      if (next->wants_posting) return true;
      if (next->wanted.peer == receive.wanted.peer && next->wanted.tag == receive.wanted.tag) break;
    }
    return false;
  }

  /// Whether a receive before this one could match a message from `peer` with `tag`. Either may be a wildcard. One that
  /// is not queued comes after all.
  [[nodiscard]] bool has_earlier(const entry& receive, int peer, int tag) {
    if (empty()) return false;
    const auto meet = [](int a, int b, int any) { return a == b || a == any || b == any; };
    const std::scoped_lock lock{mutex_};
    for (const entry* next = first_; next != nullptr && next != &receive; next = next->next)
      if (meet(next->wanted.peer, peer, MPI_ANY_SOURCE) && meet(next->wanted.tag, tag, MPI_ANY_TAG)) return true;
    return false;
  }

 private:
  void link(entry* before, entry* after) {
    if (before != nullptr) before->next = after;
    else first_.store(after, std::memory_order_release);
  }

  std::mutex mutex_;
  std::atomic<entry*> first_{nullptr};
  entry* last_ = nullptr;
  std::size_t held_back_ = 0;  ///< How many want posting.
};

}  // namespace coll::detail
