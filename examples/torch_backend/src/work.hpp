// What PyTorch holds of a pending call, and the threads that see such calls through.
//
// Dropping a tensor or completing a future may take the GIL, and Python may call in with it. So neither happens under a
// lock.
#pragma once

#include <condition_variable>
#include <thread>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "tensors.hpp"

namespace coll_torch {

class work : public c10d::Work {
 public:
  work(int rank, c10d::OpType kind, tensors result) : Work(rank, kind), result_(std::move(result)) {}

  bool isCompleted() override { return has_ended_; }
  tensors result() override { return result_; }

  bool wait(std::chrono::milliseconds limit) override {
    if (limit <= kNoTimeout) take_part();
    std::unique_lock lock{mutex_};
    // Any thread but the one that runs the future's callbacks waits for those too.
    const auto is_over = [this] { return completed_ || ended_on_ == std::this_thread::get_id(); };
    if (limit <= kNoTimeout) cv_.wait(lock, is_over);
    else if (!cv_.wait_for(lock, limit, is_over))
      throw coll::timeout_error{c10::str("the call is still pending after ", limit.count(), " ms")};
    if (exception_) std::rethrow_exception(exception_);
    lock.unlock();
    synchronize();
    return true;
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    std::unique_lock lock{mutex_};
    if (future_) return future_;
    future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    const bool is_late = has_ended_;
    lock.unlock();
    if (is_late) complete_future();
    return future_;
  }

  [[nodiscard]] bool has_ended() const { return has_ended_; }

  /// Runs the future's callbacks, which may communicate.
  void end(const std::exception_ptr& error) {
    std::unique_lock lock{mutex_};
    exception_ = error;
    ended_on_ = std::this_thread::get_id();
    has_ended_ = true;
    const bool is_awaited = static_cast<bool>(future_);
    lock.unlock();
    if (is_awaited) complete_future();
    finish(error);
  }

 protected:
  /// Does on this thread what no other has begun, which saves two switches between threads.
  virtual void take_part() = 0;

  [[nodiscard]] bool has_future() const {
    const std::scoped_lock lock{mutex_};
    return static_cast<bool>(future_);
  }

 private:
  void complete_future() {
    if (const std::exception_ptr error = exception()) future_->setError(error);
    else future_->markCompleted(result_);
  }

  tensors result_;
  c10::intrusive_ptr<c10::ivalue::Future> future_;
  std::atomic<bool> has_ended_{false};
  std::thread::id ended_on_;
};

/// Nobody joins them: the owner of one may be dropped with the GIL held, or on that very thread. But they must end
/// before Python does.
class background_threads {
 public:
  void start(std::function<void()> task) {
    const std::scoped_lock lock{mutex_};
    std::thread{[this, task = std::move(task)]() mutable {
      std::exchange(task, nullptr)();
      const std::scoped_lock ending{mutex_};
      if (--running_ == 0) all_ended_.notify_all();
    }}.detach();
    ++running_;
  }

  /// Returns whether all have ended in time.
  bool wait(std::chrono::seconds limit) {
    std::unique_lock lock{mutex_};
    return all_ended_.wait_for(lock, limit, [this] { return running_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable all_ended_;
  int running_ = 0;
};

inline background_threads& background = *new background_threads;

}  // namespace coll_torch
