// The back end that is MPI: the calls of one transfer, with the packing before them and the unpacking after them.
//
// An algorithm is written once, as rounds of calls on a batch. The batch's pace decides whether those calls block, are
// polled round by round, or are all left running.
#pragma once

#include "coll/backend/backend.hpp"
#include "coll/backend/mpi/group.hpp"
#include "coll/backend/mpi/requests.hpp"
#include "coll/backend/mpi/user_op.hpp"
#include "coll/memory/copy.hpp"

namespace coll::detail::mpi {

/// MPI does not match a blocking collective with a started one, so all ranks must keep the same pace.
enum class pace : std::uint8_t {
  blocking,
  blocking_after_barrier,  ///< The barrier is polled, and shows that no rank needs this one elsewhere.
  polled,
  started
};

/// Where and how a batch makes its calls.
struct route {
  MPI_Comm collectives = MPI_COMM_NULL;
  MPI_Comm messages = MPI_COMM_NULL;
  int tag = 0;
  pace speed = pace::started;
  bool works_in_copies = false;  ///< So that the calls can be abandoned, as after a timeout.
  bool keeps_memory = false;     ///< For a request that is started again and again.
  bool is_on_device = false;     ///< Whether all ranks have agreed to give MPI's collectives a device's addresses.
  bool has_turn = false;         ///< Whether it is a request that may make calls later, since none overtakes it.
};

class batch final : public backend {
 public:
  explicit batch(const group& ranks) : ranks_(ranks) {}

  void open(const route& way, const call_site& site) {
    route_ = way;
    site_ = &site;
  }

  bool start(const transfer& task) override {
    task_ = &task;
    at_ = {};
    is_issued_ = false;
    if (route_.speed != pace::blocking_after_barrier) {
      issue();
    } else {
      call(MPI_Barrier, MPI_Ibarrier);
      route_.speed = pace::blocking;
    }
    return true;
  }

  /// At the end it throws if the user's callable threw, here or on the way to this rank's result.
  progress advance() override {
    if (!test()) return progress::waiting;
    if (!is_issued_) return issue(), progress::moved;
    flush_staging();
    // What rounds of a bounded size use serves the next call. A request makes none.
    if (!route_.keeps_memory) requests_.trim(route_.speed == pace::started ? 0 : 2 * ranks_.bounds.chunk_bytes);
    if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->release(*site_);
    return progress::done;
  }

  [[nodiscard]] bool needs_polling() const override { return !is_issued_ && may_pause(); }

  /// Nothing more is delivered.
  [[gnu::cold]] bool abandon() noexcept override {
    flush_staging_quietly();
    requests_.abandon();
    deliveries_.clear();
    if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->abandon();
    return true;
  }

  /// Whether all calls so far have finished. If so, it makes the deliveries, and the round is over.
  bool test() {
    if (!requests_.test(*site_)) return false;
    if (!deliveries_.empty()) deliver();
    requests_.clear();
    return true;
  }

  [[nodiscard]] const group& ranks() const { return ranks_; }
  [[nodiscard]] const call_site& site() const { return *site_; }

  /// The most bytes of one round. Rounds that all run at once would save no memory by being small.
  [[nodiscard]] std::size_t chunk_bytes() const {
    return route_.speed == pace::started ? ranks_.bounds.mpi_count
                                         : smaller(ranks_.bounds.chunk_bytes, ranks_.bounds.mpi_count);
  }

  /// Whether other ranks may be made to wait for calls that this one makes only after a `pause`.
  [[nodiscard]] bool may_pause() const { return route_.speed != pace::started || route_.has_turn; }
  /// At any pace, the next round comes only when the calls of this one have finished.
  void pause() { is_paused_ = true; }

  /// Whether MPI may work where the user's data is.
  [[nodiscard]] bool is_zero_copy(bool direct) const { return direct && !route_.works_in_copies; }

  /// The same for a message of `bytes` from a device's buffer. MPIs that know devices still fail on them in the derived
  /// datatypes of huge messages.
  [[nodiscard]] bool is_zero_copy_on_device(const region& buffer, std::size_t bytes) const {
    if (buffer.device == nullptr || bytes == 0 || bytes > ranks_.bounds.mpi_count) return false;
    const bool is_safe = route_.speed == pace::blocking || route_.collectives == MPI_COMM_NULL;
    return is_zero_copy(is_safe) && expose_to_mpi(buffer);
  }

  /// Memory that lasts until the end of the round. A round that begins with the same request as the last gets the same
  /// memory, unchanged.
  std::byte* scratch(std::size_t bytes) { return requests_.scratch(bytes); }

  /// Some MPIs forbid a collective on the host's memory here and on a device's there. If the ranks have agreed on the
  /// device, this readies the buffer.
  [[nodiscard]] bool is_on_device(const region& buffer) const {
    return route_.is_on_device && expose_to_mpi(buffer, true);
  }

  /// As `source` and `target`, for a collective of MPI's.
  std::byte* input(const region& from, std::size_t offset, std::size_t bytes, bool detached = false) {
    return is_on_device(from) ? from.address(offset) : host_source(from, offset, bytes, detached);
  }
  std::byte* output(const region& to, std::size_t offset, std::size_t bytes) {
    return is_on_device(to) ? to.address(offset) : host_target(to, offset, bytes);
  }

  /// A stretch of `from` for MPI to send. `detached` makes it a copy, so that the original may be overwritten.
  std::byte* source(const region& from, std::size_t offset, std::size_t bytes, bool detached = false) {
    if (!detached && is_zero_copy_on_device(from, bytes)) return from.address(offset);
    return host_source(from, offset, bytes, detached);
  }

  /// Where MPI should receive a stretch of `to`.
  std::byte* target(const region& to, std::size_t offset, std::size_t bytes) {
    return is_zero_copy_on_device(to, bytes) ? to.address(offset) : host_target(to, offset, bytes);
  }

  /// As `source`, at an address that the host can read.
  std::byte* host_source(const region& from, std::size_t offset, std::size_t bytes, bool detached) {
    if (is_zero_copy(from.direct()) && !detached && bytes != 0) return from.address(offset);
    std::byte* const packed = scratch(bytes);
    read(from, offset, bytes, packed);
    return packed;
  }

  /// As `target`, at an address that the host can write.
  std::byte* host_target(const region& to, std::size_t offset, std::size_t bytes) {
    if (is_zero_copy(to.direct()) && bytes != 0) return to.address(offset);
    std::byte* const packed = scratch(bytes);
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
    check_mpi(route_.speed == pace::blocking ? blocking(arguments..., route_.collectives)
                                             : started(arguments..., route_.collectives, requests_.add_collective()),
              *site_);
  }

  [[gnu::noinline]] void send(std::byte* data, std::size_t bytes, std::size_t peer, bool synchronous = false) {
    requests_.send({{data, bytes}, ranks_.bounds, *site_}, endpoint_of(peer), *site_, synchronous);
  }

  [[gnu::noinline]] void receive(std::byte* data, std::size_t bytes, std::size_t peer, bool is_exact = true) {
    requests_.receive({{data, bytes}, ranks_.bounds, *site_}, endpoint_of(peer), *site_,
                      is_exact ? bytes : request_set::any_length);
  }

  /// Null unless the calls block. Else memory that lasts until the next call of this.
  std::byte* lasting(std::size_t bytes) {
    return route_.speed == pace::blocking ? (lasting_.reserve(bytes), lasting_.data()) : nullptr;
  }

  /// The datatype under which MPI runs `op`'s kernel, until the transfer ends.
  MPI_Datatype carry(const reducer& op) {
    if (carrier_ == nullptr) carrier_ = &op_carriers::instance().acquire(op, ranks_.rank, *site_);
    return carrier_->datatype;
  }

 private:
  struct delivery {
    region to;
    std::byte* packed;
    fold_function finish;
    std::size_t count;
    std::size_t divisor;
  };

  [[nodiscard]] endpoint endpoint_of(std::size_t peer) const {
    return {route_.messages, static_cast<int>(peer), route_.tag};
  }

  void issue() {
    is_paused_ = route_.speed != pace::started;
    while (!(is_issued_ = task_->kind->mpi(*this, *task_, at_)) && !is_paused_) continue;
  }

  [[gnu::noinline]] void deliver() {
    for (const delivery& due : deliveries_) {
      const std::byte* const result = due.packed;
      if (due.finish != nullptr) due.finish({due.packed, &result, 1, due.count, due.divisor, carrier_});
      write(due.to, 0, due.to.bytes, result);
    }
    deliveries_.clear();
  }

  const group& ranks_;
  route route_;
  const call_site* site_ = nullptr;
  const transfer* task_ = nullptr;
  cursor at_;
  bool is_issued_ = true;
  bool is_paused_ = false;
  request_set requests_;
  small_list<delivery, 1> deliveries_;
  small_list<std::byte> lasting_;
  op_carrier* carrier_ = nullptr;
};

/// Calls `round(offset, bytes)` for the next chunk of `total` bytes. Returns whether that was the last.
template <class Round>
bool next_chunk(cursor& at, std::size_t total, std::size_t chunk, Round round) {
  if (total != 0) round(at.offset, smaller(chunk, total - at.offset));
  return (at.offset += chunk) >= total;
}

}  // namespace coll::detail::mpi
