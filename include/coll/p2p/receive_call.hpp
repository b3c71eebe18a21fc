// The receiving side of a user's message. One that does not fit is consumed, and nothing is written past the buffer.
#pragma once

#include "coll/p2p/message_call.hpp"

namespace coll::detail {

class receive_call : public message_call {
 public:
  /// If `shape` is given, the message must be a tensor, whose extents it takes.
  receive_call(const address& from, const element_type& element, status& found, extent_list* shape = nullptr)
      : message_call(from), element_(element), found_(found), shape_(shape) {}

 protected:
  [[nodiscard]] bool has_envelope() const { return shape_ != nullptr || comm_->chosen.full_checks; }

  void require_room(const region& buffer) const {
    require_writable(buffer, site_);
    if (other_.peer != MPI_PROC_NULL) comm_->require_on_host(buffer, site_);
  }

  void note(const MPI_Status& status) {
    const std::size_t total = mpi::received_bytes(status);
    head_ = has_envelope() && total >= sizeof(envelope) ? sizeof(envelope) : 0;
    bytes_ = total - head_;
    found_ = {status.MPI_SOURCE, status.MPI_TAG, exact_quotient(bytes_, element_.size)};
  }

  [[nodiscard]] bool is_whole() const { return found_.count * element_.size == bytes_; }

  /// Once the message is here: judges it, and unless its `elements` are null, copies them to `buffer`.
  progress deliver(const region& buffer, const std::byte* head, const std::byte* elements) {
    is_harmless_ = true;
    if (has_envelope()) open_envelope(head);
    require_whole();
    if (bytes_ > buffer.bytes) refuse({"has ", found_.count, " elements, but the buffer holds ", buffer.count()});
    if (elements != nullptr) write(buffer, 0, bytes_, elements);
    return progress::done;
  }

  void require_whole() const {
    if (!is_whole()) refuse({"has ", bytes_, " bytes, which is no whole number of ", element_.name});
  }

  [[noreturn]] void refuse(text_pieces cause) const { refuse_message(found_, site_, cause); }

  const element_type& element_;
  status& found_;
  std::size_t head_ = 0;   ///< The bytes of the envelope.
  std::size_t bytes_ = 0;  ///< Those of the elements.
  bool is_harmless_ = false;

 private:
  void open_envelope(const std::byte* head) const {
    envelope cover;
    std::memcpy(static_cast<void*>(&cover), head, head_);
    const bool is_covered = cover.signature == envelope::mark;
    const bool wants_shape = shape_ != nullptr;
    if (wants_shape && (!is_covered || cover.has_shape == 0)) refuse({"was not sent by send_tensor"});
    if (!is_covered) refuse({"was not sent by coll, which full checks require"});
    if (!wants_shape && cover.has_shape != 0) refuse({"was sent by send_tensor; receive it with recv_tensor"});
    if (cover.item_id != element_.item_id) refuse({"holds ", cover.element_name.view(), ", not ", element_.name});
    if (wants_shape) *shape_ = cover.extents;
  }

  [[nodiscard]] bool error_is_harmless() const final { return is_harmless_; }

  [[gnu::cold]] std::string awaited() final {
    return text({"a message from ", other_.peer == MPI_ANY_SOURCE ? "any rank" : text({"rank ", other_.peer}), " with ",
                 other_.tag == MPI_ANY_TAG ? "any tag" : text({"tag ", other_.tag})});
  }

  extent_list* shape_;
};

class probe_call final : public receive_call {
 public:
  using receive_call::receive_call;

  progress advance() override {
    MPI_Status status;
    int is_there = 0;
    check_mpi(MPI_Iprobe(other_.peer, other_.tag, comm_->native, &is_there, &status), site_);
    if (is_there == 0) return progress::waiting;
    is_harmless_ = true;
    return note(status), require_whole(), progress::done;
  }
};

/// Learns the message's length before it gives MPI any memory.
class matched_receive final : public receive_call {
 public:
  using receive_call::receive_call;

  void run(const region& buffer) {
    require_room(*(buffer_ = &buffer));
    if (other_.peer != MPI_PROC_NULL) wait();
  }

  /// Into a result that is made to fit.
  void run(result_maker maker) {
    region made = describe_dense(nullptr, element_, {1, {0}});
    made_ = &made;
    maker_ = maker;
    run(made);
  }

 private:
  progress advance() override {
    if (is_matched_) return requests_.test(site_) ? deliver(*buffer_, own_, packed_) : progress::waiting;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status status;
    int is_there = 0;
    check_mpi(MPI_Improbe(other_.peer, other_.tag, comm_->native, &is_there, &matched, &status), site_);
    if (is_there == 0) return progress::waiting;
    note(status);
    other_ = {comm_->native, found_.source, found_.tag};
    is_matched_ = is_harmless_ = true;
    post(matched);
    is_harmless_ = false;
    return progress::moved;
  }

  void post(MPI_Message& matched) {
    const bool is_made = made_ != nullptr;
    const region& buffer = *buffer_;
    if (is_made) *made_ = maker_.make(maker_.result, {1, {found_.count}});
    const bool fits = bytes_ <= buffer.bytes && is_whole();
    // The envelope may yet refuse it, and then the caller's own buffer must be as it was.
    const bool packs = !fits || (has_envelope() && !is_made) || !is_zero_copy(buffer, bytes_, has_envelope());
    if (packs || has_envelope()) own_ = requests_.scratch(head_ + (packs ? bytes_ : 0));
    if (packs) packed_ = own_ + head_;
    const mpi::wire::block elements{packs ? packed_ : buffer.address(), bytes_};
    if (head_ != 0) requests_.receive({bounds(), site_, {{own_, head_}, elements}}, matched, site_);
    else requests_.receive({elements, fits ? element_ : element_type_of<std::byte>, bounds(), site_}, matched, site_);
  }

  const region* buffer_ = nullptr;
  region* made_ = nullptr;
  result_maker maker_;
  std::byte* own_ = nullptr;
  std::byte* packed_ = nullptr;
  bool is_matched_ = false;
};

/// Is posted before the message's length is known, and still survives one that is too long.
class posted_receive final : public receive_call {
 public:
  /// If it throws, nothing has been posted.
  posted_receive(const address& from, const region& buffer, status& found)
      : receive_call(from, *buffer.element, found), buffer_(buffer) {
    require_room(buffer);
    if (from.peer == MPI_PROC_NULL) return;
    const std::size_t bytes = (has_envelope() ? sizeof(envelope) : 0) + buffer.bytes;
    const bool packs = has_envelope() || !buffer.direct() || comm_->chosen.has_timeout();
    landing_ = {packs ? requests_.scratch(bytes) : buffer.address(), bytes};
#ifdef OPEN_MPI
    // Open MPI copies a long message whole into contiguous memory, however short that is. A gap in the type stops it.
    // These bytes are never read, and all receives share them so that they outlive an abandoned one.
    static std::array<std::byte, 3> spare{};
    const mpi::wire memory{bounds(), site_, { landing_, {&spare.front(), 1}, {&spare.back(), 1} }};
#else
    const mpi::wire memory{landing_, bounds(), site_};
#endif
    requests_.receive(memory, other_, site_, mpi::request_set::even_too_long);
  }

 private:
  progress advance() override {
    // An error in the message belongs to the wait, not to the start.
    if (!std::exchange(is_started_, true)) return progress::moved;
    if (other_.peer == MPI_PROC_NULL) return progress::done;
    if (const std::scoped_lock for_truncation{comm_->driver.world_errors}; !requests_.test(site_))
      return progress::waiting;
    if (mpi_query(MPI_Test_cancelled, &requests_.status()) != 0) return progress::done;
    is_harmless_ = true;
    note(requests_.status());
    if (requests_.was_truncated() || head_ + bytes_ > landing_.size())
      refuse({"is longer than the buffer, which holds ", buffer_.count(), " elements"});
    return deliver(buffer_, landing_.data(), landing_.data() + head_);
  }

  void cancel() noexcept override { requests_.cancel_receives(); }

  region buffer_;
  mpi::wire::block landing_;
  bool is_started_ = false;
};

}  // namespace coll::detail
