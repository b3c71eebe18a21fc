// Work that every wait of this process advances, because ranks may wait for their requests in different orders.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "coll/data/dispatch.hpp"

namespace coll::detail {

class background_work {
 public:
  /// Does what can be done without waiting. Returns true when it is over; the list then forgets the object.
  virtual bool work() noexcept = 0;

 protected:
  ~background_work() = default;
};

class background_list {
 public:
  /// Never destroyed, since requests and MPI's own clean-up may come after static destructors.
  static background_list& instance() {
    static auto* const list = new background_list;
    return *list;
  }

  void add(background_work& item) {
    const std::scoped_lock lock{mutex_};
    items_.push_back(&item);
    busy_.store(true, std::memory_order_relaxed);
  }

  /// Afterwards no other thread is at work on `item`.
  void remove(background_work& item) {
    const std::scoped_lock lock{mutex_};
    std::erase(items_, &item);
  }

  /// Gives each item a turn, in the order in which they were added.
  void advance() {
    if (!busy_.load(std::memory_order_relaxed)) return;
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (!lock) return;
    std::size_t kept = 0;
    for (background_work* item : items_)
      if (!dispatch(&background_work::work, *item)) items_[kept++] = item;
    items_.erase(items_.begin() + static_cast<std::ptrdiff_t>(kept), items_.end());
    busy_.store(kept != 0, std::memory_order_relaxed);
  }

 private:
  std::mutex mutex_;
  std::vector<background_work*> items_;
  std::atomic<bool> busy_{false};
};

/// For memory that MPI may still write to, in an operation that can be neither finished nor cancelled.
/// It stays reachable, so that leak checkers pass over it.
[[gnu::cold]] inline void keep_forever(const void* memory) {
  struct link {
    const void* memory;
    const link* next;
  };
  static std::atomic<const link*> kept{nullptr};
  auto* const added = new link{memory, nullptr};
  added->next = kept.exchange(added);
}

}  // namespace coll::detail
