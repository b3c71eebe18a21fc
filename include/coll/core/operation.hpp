// Resumable work, and lists of it that any thread may advance.
#pragma once

#include <atomic>
#include <mutex>

#include "coll/backend/backend.hpp"
#include "coll/data/dispatch.hpp"

namespace coll::detail {

class operation {
 public:
  operation() = default;
  operation(const operation&) = delete;
  operation& operator=(const operation&) = delete;
  virtual ~operation() = default;

  /// Does what can be done without waiting, or if `one_step`, the least that it can. While the operation is in a list,
  /// only the thread that has claimed it may call this.
  virtual progress resume(bool one_step) noexcept = 0;
  /// Whether anyone but its owner waits for further calls of `resume`.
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
  void unclaim() { is_claimed_.store(false, std::memory_order_release); }

 private:
  friend class operation_list;

  void (*destroy_)(operation*) = nullptr;
  std::atomic<bool> is_claimed_{false};
  bool is_linked_ = false;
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

  [[gnu::noinline]] void add(operation& work) {
    const std::scoped_lock lock{mutex_};
    append(work);
  }

  /// The caller has claimed it, unless nobody polls this list.
  [[gnu::noinline]] void remove(operation& work) {
    const std::scoped_lock lock{mutex_};
    if (work.is_linked_) unlink(work);
  }

  /// For a list that no other thread uses.
  [[nodiscard]] operation* front() const { return first_.load(); }

  /// Resumes each operation that no other thread is at, in the order in which they were added. Once `most` have stayed,
  /// the rest wait for the next call, which begins with them.
  [[gnu::noinline]] void poll(std::size_t most = max_size) {
    operation* finished = nullptr;
    std::unique_lock lock{mutex_};
    for (operation* next = first_.load(std::memory_order_relaxed); next != nullptr;) {
      operation& work = *next;
      if (!work.try_claim()) {
        next = work.next_;
        continue;
      }
      lock.unlock();
      dispatch(&operation::resume, work, false);
      const bool stays = dispatch(&operation::needs_polling, work);
      lock.lock();
      next = work.next_;
      if (!stays) unlink(work);
      else if (--most == 0 && next != nullptr) begin_with(*std::exchange(next, nullptr));
      if (!stays && owns_) work.next_ = std::exchange(finished, &work);
      work.unclaim();
    }
    lock.unlock();
    while (finished != nullptr) std::exchange(finished, finished->next_)->destroy();
  }

 private:
  void link(operation* before, operation* after) {
    if (before != nullptr) before->next_ = after;
    else first_.store(after, std::memory_order_relaxed);
  }

  void append(operation& work) {
    work.is_linked_ = true;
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
    link(work.previous_, work.next_);
    (work.next_ != nullptr ? work.next_->previous_ : last_) = work.previous_;
    work.is_linked_ = false;
    size_.store(size() - 1, std::memory_order_relaxed);
  }

  bool owns_;
  std::mutex mutex_;
  std::atomic<operation*> first_{nullptr};
  operation* last_ = nullptr;
  std::atomic<std::size_t> size_{0};
};

}  // namespace coll::detail
