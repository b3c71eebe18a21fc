// A communicator, and the collectives that wait for their turns on it.
//
// They are blocking calls of coll, which are checked and use shared memory on any layout of nodes. Whichever thread is
// free makes them: one that waits, or the group's own. A turn includes the callbacks of the call's future, and what
// those start goes first. So all ranks see one order, whether or not a future was complete when it got its callback.
#pragma once

#include <deque>

#include "work.hpp"

namespace coll_torch {

using collective = std::function<void(const coll::communicator&, views&)>;

/// The other ranks would wait for one that refuses a call. So it makes a scan, which matches no call of PyTorch's, and
/// once coll has told all ranks that they disagree, they compare notes.
inline void call_together(const coll::communicator& comm, const collective& call) {
  const coll::communicator_options settings = comm.options();
  views buffers;
  std::string objection;
  try {
    try {
      call(comm, buffers);
    } catch (const refusal& cause) {
      if (settings.checks != coll::checks::full && settings.transport == coll::transport::mpi) throw;
      objection = cause.what();
      int nothing = 0;
      coll::scan(comm, nothing);
      throw;
    }
  } catch (const coll::mismatch_error&) {
    coll::ragged<std::vector<char>> notes;
    try {
      notes = coll::allgatherv(comm, objection);
    } catch (const coll::error&) {  // NOLINT(bugprone-empty-catch): the mismatch has broken the communicator
    }
    const auto first = std::ranges::find_if(notes.counts, [](std::size_t length) { return length != 0; });
    if (first == notes.counts.end()) throw;
    throw refusal{c10::str(std::string{notes.data.data(), *first}, " (on rank ", first - notes.counts.begin(), ")")};
  }
  buffers.copy_back();
}

class group : public std::enable_shared_from_this<group> {
 public:
  explicit group(const coll::communicator& comm) : rank_(comm.rank()), comm_(comm) {}

  coll::communicator communicator() {
    const std::scoped_lock lock{mutex_};
    require_open();
    return *comm_;
  }

  /// Unless it `is_async`, the caller must wait for the result.
  c10::intrusive_ptr<work> submit(c10d::OpType kind, tensors result, collective call, bool is_async) {
    auto added = c10::make_intrusive<queued_work>(shared_from_this(), kind, std::move(result), std::move(call));
    std::unique_lock lock{mutex_};
    if (busy_thread_ == std::this_thread::get_id()) {
      queue_.push_front(added);
      run_first(lock);
      return added;
    }
    require_open();
    if (is_async && !has_thread_) background.start([self = shared_from_this()] { self->serve(); });
    has_thread_ = has_thread_ || is_async;
    queue_.push_back(added);
    lock.unlock();
    if (is_async) has_work_.notify_one();
    return added;
  }

  /// Refuses further calls. The communicator goes after those that are pending, which tells ranks that wait for more.
  void close() {
    const std::scoped_lock lock{mutex_};
    is_closed_ = true;
    pass_on();
  }

  /// Returns when `awaited` has ended, or with null, when all calls have.
  void run_until(const work* awaited) {
    std::unique_lock lock{mutex_};
    while (awaited == nullptr || !awaited->has_ended()) {
      if (!is_free() && busy_thread_ != std::this_thread::get_id()) turn_is_over_.wait(lock);
      else if (!queue_.empty()) run_first(lock);
      else return;
    }
  }

 private:
  struct queued_work final : work {
    queued_work(std::shared_ptr<group> in, c10d::OpType kind, tensors result, collective to_make)
        : work(in->rank_, kind, std::move(result)), owner(std::move(in)), call(std::move(to_make)) {}

    void take_part() override { owner->run_until(this); }

    void run(const coll::communicator& comm) {
      std::exception_ptr error;
      try {
        call_together(comm, call);
      } catch (...) {
        error = std::current_exception();
      }
      call = nullptr;
      end(error);
    }

    std::shared_ptr<group> owner;
    collective call;  ///< It keeps the tensors alive.
  };

  void require_open() const {
    if (is_closed_) throw coll::error{"the process group has been destroyed"};
  }

  [[nodiscard]] bool is_free() const { return busy_thread_ == std::thread::id{}; }

  void run_first(std::unique_lock<std::mutex>& lock) {
    c10::intrusive_ptr<queued_work> first = std::move(queue_.front());
    queue_.pop_front();
    const std::thread::id outer = std::exchange(busy_thread_, std::this_thread::get_id());
    lock.unlock();
    first->run(*comm_);
    first.reset();
    lock.lock();
    busy_thread_ = outer;
    pass_on();
  }

  void pass_on() {
    if (!is_free()) return;
    if (is_closed_ && queue_.empty()) comm_.reset();
    turn_is_over_.notify_all();
    if (is_closed_ || !queue_.empty()) has_work_.notify_one();
  }

  void serve() {
    for (std::unique_lock lock{mutex_}; comm_;) {
      if (is_free() && !queue_.empty()) run_first(lock);
      else has_work_.wait(lock);
    }
  }

  int rank_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable turn_is_over_;
  std::optional<coll::communicator> comm_;
  std::deque<c10::intrusive_ptr<queued_work>> queue_;
  std::thread::id busy_thread_;  ///< The one that is making a call, or running its callbacks.
  bool has_thread_ = false;
  bool is_closed_ = false;
};

}  // namespace coll_torch
