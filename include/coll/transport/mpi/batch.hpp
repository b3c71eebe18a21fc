// The MPI calls of one operation, with the packing before them and the unpacking after them.
//
// An algorithm is written once, as rounds of calls on a batch. The batch's pace decides whether those calls block, are
// polled round by round, or are all left running.
#pragma once

#include <vector>

#include "coll/transport/copy.hpp"
#include "coll/transport/mpi/staging.hpp"
#include "coll/transport/mpi/user_op.hpp"
#include "coll/transport/mpi/wire.hpp"
#include "coll/transport/waiter.hpp"

namespace coll::detail::mpi {

/// The facts about a communicator that MPI's algorithms need. All but `rank` are the same on all its ranks.
struct group {
  std::size_t rank = 0;
  std::size_t size = 0;
  double timeout = no_timeout;
  bool on_one_machine = false;
  limits bounds{};

  /// A wait that can time out must leave MPI in memory that coll can abandon.
  [[nodiscard]] bool shields_buffers() const { return timeout < no_timeout; }
};

/// MPI does not match a blocking collective with a started one, so all ranks must keep the same pace.
enum class pace : std::uint8_t { blocking, polled, started };

class batch {
 public:
  explicit batch(const group& ranks) : ranks_(ranks) {}

  /// Collective calls go to `collectives`; sends and receives go to `messages`, under `tag`.
  void open(MPI_Comm collectives, MPI_Comm messages, int tag, pace speed, const call_site& site) {
    collectives_ = collectives;
    messages_ = messages;
    tag_ = tag;
    pace_ = speed;
    site_ = &site;
  }

  [[nodiscard]] const group& ranks() const { return ranks_; }
  [[nodiscard]] const call_site& site() const { return *site_; }

  /// The most bytes of one round. Rounds that all run at once would save no memory by being small.
  [[nodiscard]] std::size_t chunk_bytes() const {
    return pace_ == pace::started ? ranks_.bounds.mpi_count
                                  : smaller(ranks_.bounds.chunk_bytes, ranks_.bounds.mpi_count);
  }

  /// Whether MPI may work where the user's data is.
  [[nodiscard]] bool lends(bool direct) const { return direct && !ranks_.shields_buffers(); }

  /// Memory that lasts until the end of the round.
  [[gnu::noinline]] std::byte* borrow(std::size_t bytes) {
    if (used_ == rooms_.size()) rooms_.emplace_back();
    return rooms_[used_++].resize(bytes);
  }

  /// Whether MPI may work on `bytes` of a device's buffer where they are. MPIs that know devices still fail on them in
  /// started collectives, and in the derived datatypes of huge messages.
  bool lends_device(const region& buffer, std::size_t bytes) {
    if (buffer.indirect == nullptr || bytes == 0 || bytes > ranks_.bounds.mpi_count) return false;
    const bool is_safe = !ranks_.shields_buffers() && (pace_ == pace::blocking || collectives_ == MPI_COMM_NULL);
    return is_safe && lend_from_device(buffer);
  }

  /// A stretch of `from` for MPI to move. `detached` makes it a copy, so that the original may be overwritten.
  std::byte* source(const region& from, std::size_t offset, std::size_t bytes, bool detached = false) {
    return !detached && lends_device(from, bytes) ? from.address(offset) : host_source(from, offset, bytes, detached);
  }

  /// Where MPI should move a stretch of `to`.
  std::byte* target(const region& to, std::size_t offset, std::size_t bytes) {
    return lends_device(to, bytes) ? to.address(offset) : host_target(to, offset, bytes);
  }

  /// As `source`, at an address that the host can read.
  std::byte* host_source(const region& from, std::size_t offset, std::size_t bytes, bool detached) {
    if (lends(from.direct()) && !detached && bytes != 0) return from.address(offset);
    std::byte* const packed = borrow(bytes);
    read(from, offset, bytes, packed);
    return packed;
  }

  /// As `target`, at an address that the host can write.
  std::byte* host_target(const region& to, std::size_t offset, std::size_t bytes) {
    if (lends(to.direct()) && bytes != 0) return to.address(offset);
    std::byte* const packed = borrow(bytes);
    deliver_later(to, offset, bytes, packed);
    return packed;
  }

  /// At the end of the round, applies `finish` to `packed` in place, if there is one, and writes the result to `to`.
  [[gnu::noinline]] void deliver_later(const region& to, std::size_t offset, std::size_t bytes, std::byte* packed,
                                       fold_function finish = nullptr, std::size_t count = 0, std::size_t divisor = 1) {
    deliveries_.push_back({to.window(offset, bytes), packed, finish, count, divisor});
  }

  /// Makes a collective call, in the form that the pace asks for.
  template <class Blocking, class Started, class... Arguments>
  void call(Blocking blocking, Started started, Arguments... arguments) {
    check_mpi(pace_ == pace::blocking ? blocking(arguments..., collectives_)
                                      : started(arguments..., collectives_, &new_request()),
              *site_);
  }

  void send(const std::byte* data, std::size_t bytes, std::size_t peer, bool synchronous = false) {
    const wire message{{const_cast<std::byte*>(data), bytes}, element_type_of<std::byte>, ranks_.bounds, *site_};
    check_mpi((synchronous ? MPI_Issend : MPI_Isend)(message.address, message.count, message.datatype,
                                                     static_cast<int>(peer), tag_, messages_, &new_request()),
              *site_);
  }

  void receive(std::byte* data, std::size_t bytes, std::size_t peer) {
    const wire message{{data, bytes}, element_type_of<std::byte>, ranks_.bounds, *site_};
    MPI_Request& request = new_request();
    check_mpi(
        MPI_Irecv(message.address, message.count, message.datatype, static_cast<int>(peer), tag_, messages_, &request),
        *site_);
    running_.back().awaited_bytes = bytes;
  }

  /// The datatype under which MPI runs `op`'s kernel, until `close`.
  MPI_Datatype carry(const reducer& op) {
    if (carrier_ == nullptr) carrier_ = &op_carriers::instance().acquire(op, ranks_.rank, *site_);
    return carrier_->datatype;
  }

  /// Whether all calls so far have finished. If so, it makes the deliveries.
  bool test() { return (running_.empty() && used_ == 0 && deliveries_.empty()) || test_and_deliver(); }

  void end_round() {
    if (pace_ == pace::started) return settle_all();
    for (waiter wait{ranks_.timeout}; !test();) wait.pause(*site_, "the other ranks");
  }

  /// After a copy that belongs to no round.
  void end_copy() const {
    if (pace_ == pace::started) settle_all();
  }

  /// After the last round. It throws if the user's callable threw, here or on the way to this rank's result.
  void close() {
    if (carrier_ != nullptr) op_carriers::instance().release(*std::exchange(carrier_, nullptr), *site_);
  }

  /// Gives up whatever still runs. Nothing more is delivered.
  [[gnu::cold]] void abandon() noexcept {
    settle_all_quietly();
    if (finished_ != running_.size()) {
      for (staging& room : rooms_) room.abandon();
      for (running_call& running : running_)
        if (running.awaited_bytes != dyn) mpi::abandon(running.request, true);
    }
    if (carrier_ != nullptr) op_carriers::instance().abandon(*std::exchange(carrier_, nullptr));
    forget_round();
  }

 private:
  struct running_call {
    MPI_Request request = MPI_REQUEST_NULL;
    std::size_t awaited_bytes = dyn;  ///< For a receive.
  };

  struct delivery {
    region to;
    std::byte* packed;
    fold_function finish;
    std::size_t count;
    std::size_t divisor;
  };

  [[gnu::noinline]] MPI_Request& new_request() { return running_.emplace_back().request; }

  [[gnu::noinline]] bool test_and_deliver() {
    for (; finished_ != running_.size(); ++finished_) {
      running_call& running = running_[finished_];
      MPI_Status status;
      int done = 0;
      check_mpi(MPI_Test(&running.request, &done, &status), *site_);
      if (done == 0) return false;
      if (running.awaited_bytes != dyn && received_bytes(status) != running.awaited_bytes)
        site_->fail<mismatch_error>({"rank ", status.MPI_SOURCE, " sent ", received_bytes(status), " bytes where rank ",
                                     ranks_.rank, " expected ", running.awaited_bytes});
    }
    for (const delivery& due : deliveries_) {
      const std::byte* const result = due.packed;
      if (due.finish != nullptr) due.finish({due.packed, &result, 1, due.count, due.divisor, carrier_});
      write(due.to, 0, due.to.bytes, result);
    }
    end_copy();
    forget_round();
    return true;
  }

  void forget_round() {
    running_.clear();
    deliveries_.clear();
    finished_ = used_ = 0;
  }

  group ranks_;
  MPI_Comm collectives_ = MPI_COMM_NULL;
  MPI_Comm messages_ = MPI_COMM_NULL;
  int tag_ = 0;
  pace pace_ = pace::blocking;
  const call_site* site_ = nullptr;
  std::vector<running_call> running_;
  std::size_t finished_ = 0;
  std::vector<staging> rooms_;
  std::size_t used_ = 0;
  std::vector<delivery> deliveries_;
  op_carrier* carrier_ = nullptr;
};

}  // namespace coll::detail::mpi
