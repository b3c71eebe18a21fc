// Resumable work, and lists of it that any thread may advance.
#pragma once

#include <atomic>
#include <mutex>

#include "coll/backend/backend.hpp"
#include "coll/data/dispatch.hpp"

namespace coll::detail {

class operation_list;

class operation {
 public:
  operation() = default;
  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;
  virtual ~operation() = default;

  /// Does what can be done without waiting, or if `one_step`, the least that it can. While the operation is in a list,
  /// only the thread that has claimed it may call this.
  virtual progress resume(bool one_step) noexcept = 0;
  /// Whether anyone but its owner waits for further calls of `resume`. It may be called under a list's lock.
  [[nodiscard]] virtual bool needs_polling() const = 0;

  /// Makes one on the heap, which `destroy` deletes. A plain `delete` would make g++ compile all kinds of operations.
  template <class Kind, class... Arguments>
  static Kind* make(Arguments&&... arguments) {
    auto* const made = new Kind{std::forward<Arguments>(arguments)...};
    made->operation::destroy_ = [](operation* work) {
      auto* const whole = static_cast<Kind*>(work);
      whole->Kind::~Kind();
      ::operator delete(whole);
    };
    return made;
  }

  void destroy() { destroy_(this); }

  [[nodiscard]] bool try_claim() { return !is_claimed_.exchange(true, std::memory_order_acquire); }
  /// The same for one that is in no list.
  void claim() { is_claimed_.store(true, std::memory_order_relaxed); }
  void unclaim() { is_claimed_.store(false, std::memory_order_release); }

  // For the thread that has claimed it.
  [[nodiscard]] operation_list* list() const { return list_; }
  void leave_list();

  bool allows_progress_thread = false;
  bool belongs_to_list = false;  ///< As if its list owned all.

 private:
  friend class operation_list;

  void (*destroy_)(operation*) = nullptr;
  std::atomic<bool> is_claimed_{false};
  operation_list* list_ = nullptr;
  operation* previous_ = nullptr;
  operation* next_ = nullptr;
};

/// Its lock is never held while an operation runs, and so never across a call of MPI's or of the user's.
class operation_list {
 public:
  /// It forgets an operation that needs no more polling, and if it `owns` them, destroys it.
  explicit operation_list(bool owns = false) : owns_(owns) {}

  [[nodiscard]] bool empty() const { return first_.load(std::memory_order_relaxed) == nullptr; }
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }

  /// It may be in this list already.
  [[gnu::noinline]] void add(operation& work) {
    const std::scoped_lock lock{mutex_};
    if (work.list_ == nullptr) append(work);
  }

  /// The caller has claimed it, unless nobody polls this list.
  [[gnu::noinline]] void remove(operation& work) {
    const std::scoped_lock lock{mutex_};
    if (work.list_ != nullptr) unlink(work);
  }

  /// For one that is in another list. Whoever finds it gone from there also finds it here.
  [[gnu::cold]] void take_over(operation& work) {
    operation_list& former = *work.list_;
    const std::scoped_lock lock{former.mutex_};
    const std::scoped_lock own_lock{mutex_};
    const auto [before, after] = std::pair{work.previous_, work.next_};
    append(work);
    former.close_gap(before, after);
  }

  /// It may be used only if no other thread changes the list, or the caller has claimed it.
  [[nodiscard]] operation* front() const { return first_.load(std::memory_order_acquire); }

  /// Null if there is none, or another thread is at it.
  operation* claim_front() {
    if (empty()) return nullptr;
    const std::scoped_lock lock{mutex_};
    return !empty() && front()->try_claim() ? front() : nullptr;
  }

  /// For operations that leave by themselves: resumes the first until one stays. Returns whether any has moved.
  [[gnu::noinline]] bool poll_in_order(bool is_progress_thread) {
    bool has_moved = false;
    for (bool stays = false; operation* const work = stays ? nullptr : claim_front(); work->unclaim()) {
      if (!is_progress_thread || work->allows_progress_thread)
        has_moved = dispatch(&operation::resume, *work, false) != progress::waiting || has_moved;
      stays = front() == work;
    }
    return has_moved;
  }

  /// Resumes each operation that no other thread is at, in the order in which they were added. Once `most` have stayed,
  /// the rest wait for the next call, which begins with them. Returns `moved` if any has, and `declined` if none waits.
  [[gnu::noinline]] progress poll(std::size_t most = max_size, bool is_progress_thread = false) {
    progress outcome = progress::declined;
    operation* finished = nullptr;
    std::unique_lock lock{mutex_};
    for (operation* next = first_.load(std::memory_order_relaxed); next != nullptr;) {
      operation& work = *next;
      if ((is_progress_thread && !work.allows_progress_thread) || !work.try_claim()) {
        next = work.next_;
        continue;
      }
      lock.unlock();
      const progress state = dispatch(&operation::resume, work, false);
      if (state != progress::declined && outcome != progress::moved)
        outcome = state == progress::waiting ? state : progress::moved;
      lock.lock();
      const bool stays = dispatch(&operation::needs_polling, work);
      next = work.next_;
      if (!stays) unlink(work);
      else if (--most == 0 && next != nullptr) begin_with(*std::exchange(next, nullptr));
      if (!stays && (owns_ || work.belongs_to_list)) work.next_ = std::exchange(finished, &work);
      work.unclaim();
    }
    lock.unlock();
    while (finished != nullptr) std::exchange(finished, finished->next_)->destroy();
    return outcome;
  }

 private:
  void link(operation* before, operation* after) {
    if (before != nullptr) before->next_ = after;
    else first_.store(after, std::memory_order_release);
  }

  void append(operation& work) {
    work.list_ = this;
    size_.store(size() + 1, std::memory_order_relaxed);
    work.previous_ = std::exchange(last_, &work);
    work.next_ = nullptr;
    link(work.previous_, &work);
  }

  /// Moves all before `work`, which is not the first, to the end.
  void begin_with(operation& work) {
    operation* const former = first_.exchange(&work, std::memory_order_relaxed);
    (former->previous_ = last_)->next_ = former;
    (last_ = std::exchange(work.previous_, nullptr))->next_ = nullptr;
  }

  void unlink(operation& work) {
    close_gap(work.previous_, work.next_);
    work.list_ = nullptr;
  }

  void close_gap(operation* before, operation* after) {
    link(before, after);
    (after != nullptr ? after->previous_ : last_) = before;
    size_.store(size() - 1, std::memory_order_relaxed);
  }

  bool owns_;
  std::mutex mutex_;
  std::atomic<operation*> first_{nullptr};
  operation* last_ = nullptr;
  std::atomic<std::size_t> size_{0};
};

inline void operation::leave_list() {
  if (list_ != nullptr) list_->remove(*this);
}

}  // namespace coll::detail
