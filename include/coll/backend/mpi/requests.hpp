// The one owner of MPI's requests, and of the memory that they work in.
#pragma once

#include "coll/backend/mpi/wire.hpp"
#include "coll/data/shape.hpp"
#include "coll/memory/scratch.hpp"

namespace coll::detail::mpi {

/// The other end of a message.
struct endpoint {
  MPI_Comm comm = MPI_COMM_NULL;
  int peer = 0;
  int tag = 0;

  friend bool operator==(const endpoint&, const endpoint&) = default;
};

/// For a call whose every instruction counts. One that still runs at its end is given up, as a set's are.
struct single_request {
  ~single_request() {
    if (handle != MPI_REQUEST_NULL) give_up();
  }

  bool test(const call_site& site, MPI_Status* status = MPI_STATUS_IGNORE) {
    int done = 0;
    check_mpi(MPI_Test(&handle, &done, status), site);
    return done != 0;
  }

  [[gnu::cold]] void give_up() noexcept {
    if (mpi_has_ended()) return;
    if (!is_send) MPI_Cancel(&handle);
    MPI_Request_free(&handle);
  }

  MPI_Request handle = MPI_REQUEST_NULL;
  bool is_send = false;
};

class request_set {
 public:
  /// What a receive makes of its message's length, unless it demands an exact one.
  static constexpr std::size_t any_length = dyn;
  static constexpr std::size_t even_too_long = dyn - 1;

  request_set() = default;
  request_set(request_set&&) noexcept = default;
  [[gnu::noinline]] ~request_set() { abandon(); }

  /// It lasts until `clear`, or for good if the requests are abandoned.
  std::byte* scratch(std::size_t bytes) { return scratch_.take(bytes); }

  void reserve(std::size_t count) { requests_.reserve(count); }

  /// Where a collective is to put its request.
  MPI_Request* add_collective() { return add(role::collective, any_length); }

  void send(const wire& data, endpoint to, const call_site& site, bool synchronous = false) {
    check_mpi((synchronous ? MPI_Issend : MPI_Isend)(data.address, data.count, data.datatype, to.peer, to.tag, to.comm,
                                                     add(role::send, any_length)),
              site);
  }

  void receive(const wire& into, endpoint from, const call_site& site, std::size_t bytes = any_length) {
    check_mpi(
        MPI_Irecv(into.address, into.count, into.datatype, from.peer, from.tag, from.comm, add(role::receive, bytes)),
        site);
  }

  void receive(const wire& into, MPI_Message& matched, const call_site& site) {
    check_mpi(MPI_Imrecv(into.address, into.count, into.datatype, &matched, add(role::receive, any_length)), site);
  }

  /// Whether the first `count` requests, or all, have finished.
  bool test(const call_site& site, std::size_t count = max_size) {
    while (finished_ < smaller(count, requests_.size()))
      if (!test_next(site)) return false;
    return true;
  }

  /// As far as is known, without asking MPI.
  [[nodiscard]] bool is_running() const { return finished_ != requests_.size(); }
  /// Of the request that finished last.
  [[nodiscard]] const MPI_Status& status() const { return status_; }
  [[nodiscard]] bool was_truncated() const { return was_truncated_; }

  /// Once all have finished.
  void clear() {
    requests_.clear();
    finished_ = 0;
    scratch_.recycle();
  }

  /// The same, and keeps at most so many bytes. Returns what is left of those.
  std::size_t trim(std::size_t most) { return clear(), scratch_.trim(most); }

  /// They still have to be tested until they end.
  void cancel_receives() {
    for (request& next : requests_)
      if (next.is == role::receive && next.handle != MPI_REQUEST_NULL) MPI_Cancel(&next.handle);
  }

  /// Gives up whatever still runs. MPI may go on using its memory.
  void abandon() noexcept {
    if (is_running()) release_running();
    clear();
  }

 private:
  enum class role : std::uint8_t { collective, send, receive };

  struct request {
    MPI_Request handle;
    role is;
    std::size_t bytes;
  };

  [[gnu::noinline]] MPI_Request* add(role is, std::size_t bytes) {
    return &requests_.push_back({MPI_REQUEST_NULL, is, bytes}).handle;
  }

  [[gnu::noinline]] bool test_next(const call_site& site) {
    request& next = requests_[finished_];
    int done = 0;
    const int code = MPI_Test(&next.handle, &done, &status_);
    was_truncated_ =
        code != MPI_SUCCESS && next.bytes == even_too_long && mpi_query(MPI_Error_class, code) == MPI_ERR_TRUNCATE;
    if (!was_truncated_) check_mpi(code, site);
    if (!was_truncated_ && done == 0) return false;
    if (next.bytes < even_too_long && received_bytes(status_) != next.bytes)
      site.fail<mismatch_error>({"rank ", status_.MPI_SOURCE, " sent ", received_bytes(status_),
                                 " bytes where this rank expected ", next.bytes});
    ++finished_;
    return true;
  }

  [[gnu::cold, gnu::noinline]] void release_running() noexcept {
    scratch_.abandon();
    if (mpi_has_ended()) return;
    cancel_receives();
    // MPI lets nobody free the request of a collective.
    for (request& next : requests_)
      if (next.is != role::collective && next.handle != MPI_REQUEST_NULL) MPI_Request_free(&next.handle);
  }

  small_list<request, 2> requests_;
  std::size_t finished_ = 0;
  scratch_pool scratch_;
  MPI_Status status_{};
  bool was_truncated_ = false;
};

}  // namespace coll::detail::mpi
