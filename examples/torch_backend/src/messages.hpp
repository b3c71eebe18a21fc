// Sends and receives. They are requests of coll's, since they may end in any order.
#pragma once

#include <set>

#include "work.hpp"

namespace coll_torch {

class message;

/// Keeps messages alive until they end, and has a thread test them, since the program may never wait, or only on a
/// future.
class pending_messages {
 public:
  void add(c10::intrusive_ptr<message> started) {
    const std::scoped_lock lock{mutex_};
    all_.insert(std::move(started));
    if (!has_thread_) background.start([this] { serve(); });
    has_thread_ = true;
    if (is_idle_) wake_.notify_one();
  }

  void remove(const c10::intrusive_ptr<message>& ended) {
    const std::scoped_lock lock{mutex_};
    all_.erase(ended);
  }

  /// Sends stay, so that they can go on while MPI ends.
  void close() {
    const std::scoped_lock lock{mutex_};
    is_closed_ = true;
    wake_.notify_one();
  }

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::set<c10::intrusive_ptr<message>> all_;
  bool has_thread_ = false;
  bool is_idle_ = false;
  bool is_closed_ = false;
};

inline pending_messages& messages = *new pending_messages;

class message final : public work {
 public:
  message(const coll::communicator& comm, const at::Tensor& tensor, coll::to<1> peer, coll::tag label)
      : work(comm.rank(), c10d::OpType::SEND, {tensor}), sent_(coll::isend(comm, buffers_.in(tensor), peer, label)) {}

  template <coll::source Peer>
  message(const coll::communicator& comm, const at::Tensor& tensor, Peer peer, coll::tag label)
      : work(comm.rank(), c10d::OpType::RECV, {tensor}),
        expected_(static_cast<std::size_t>(tensor.numel())),
        received_(coll::irecv(comm, buffers_.out(tensor), peer, label)) {}

  bool isCompleted() override {
    std::unique_lock lock{using_request_, std::try_to_lock};
    if (lock && !is_concluded_ && sent_.test() && received_.test()) conclude(lock, has_future());
    return has_ended();
  }

  int sourceRank() const override { return source_; }

  void cancel_receive() {
    std::unique_lock lock{using_request_, std::try_to_lock};
    if (!lock || opType_ != c10d::OpType::RECV || std::exchange(is_concluded_, true)) return;
    received_ = {};
    lock.unlock();
    end(std::make_exception_ptr(coll::error{"the program ended before the message came"}));
  }

 private:
  void take_part() override {
    std::unique_lock lock{using_request_};
    if (!is_concluded_) conclude(lock, false);
  }

  /// A callback may wait for the future of another message, and so must not hold up the thread that tests them.
  void conclude(std::unique_lock<std::mutex>& lock, bool calls_back_elsewhere) {
    is_concluded_ = true;
    lock.unlock();
    std::exception_ptr error;
    try {
      if (opType_ == c10d::OpType::RECV) accept(std::exchange(received_, {}).wait());
      else std::exchange(sent_, {}).wait();
    } catch (...) {
      error = std::current_exception();
    }
    const auto self = c10::intrusive_ptr<message>::reclaim_copy(this);
    messages.remove(self);
    if (calls_back_elsewhere) background.start([self, error] { self->end(error); });
    else end(error);
  }

  /// coll lets a buffer be longer than its message, but PyTorch has no way to tell how much has come.
  void accept(const coll::status& found) {
    source_ = found.source;
    if (found.count != expected_)
      throw coll::mismatch_error{c10::str("recv: the message from rank ", found.source, " with tag ", found.tag,
                                          " has ", found.count, " elements, but the tensor holds ", expected_)};
    buffers_.copy_back();
  }

  views buffers_;
  std::size_t expected_ = 0;
  std::atomic<int> source_{-1};
  std::mutex using_request_;
  bool is_concluded_ = false;  ///< Whether a thread has taken the request, to wait for it.
  coll::request<> sent_;
  coll::request<coll::status> received_;
};

inline void pending_messages::serve() {
  constexpr std::chrono::microseconds nap{500};
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock{mutex_};
    is_idle_ = true;
    wake_.wait(lock, [this] { return is_closed_ || !all_.empty(); });
    is_idle_ = false;
    is_last = wake_.wait_for(lock, nap, [this] { return is_closed_; });
    const std::vector due(all_.begin(), all_.end());
    lock.unlock();
    for (const auto& next : due)
      if (!next->isCompleted() && is_last) next->cancel_receive();
  }
}

}  // namespace coll_torch
