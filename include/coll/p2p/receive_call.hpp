// The receiving side of a user's message. One that does not fit is consumed, and nothing is written past the buffer.
#pragma once

#include "coll/p2p/message_call.hpp"

namespace coll::detail {

/// For a message that has `bytes` of elements.
inline status status_of(const MPI_Status& arrival, std::size_t bytes, const element_type& element) {
  return {arrival.MPI_SOURCE, arrival.MPI_TAG, exact_quotient(bytes, element.size)};
}

/// For a message of `bytes` that are no whole number of elements, or more than the `room` for them.
[[noreturn, gnu::cold]] inline void refuse_misfit(const status& found, std::size_t bytes, const element_type& element,
                                                  std::size_t room, const call_site& site) {
  if (bytes % element.size != 0)
    refuse_message(found, site, {"has ", bytes, " bytes, which is no whole number of ", element.name});
  refuse_message(found, site, {"has ", found.count, " elements, but the buffer holds ", room});
}

class receive_call : public message_call {
 public:
  /// If `shape` is given, the message must be a tensor, whose extents it takes.
  receive_call(const address& from, const element_type& element, status& found, extent_list* shape = nullptr)
      : message_call(from), element_(element), found_(found), place_{other_}, shape_(shape) {}

 protected:
  [[nodiscard]] bool has_envelope() const { return shape_ != nullptr || comm_->chosen.full_checks; }

  void require_room(const region& buffer) const {
    require_writable(buffer, site_);
    require_parts_apart(buffer, site_);
    if (other_.peer != MPI_PROC_NULL) comm_->require_reachable(buffer, site_);
  }

  /// Whether there is a message that no earlier receive wants. Given `matched`, it takes that out of MPI's queue.
  bool find(MPI_Message* matched) {
    MPI_Status status;
    int is_there = 0;
    mpi::endpoint from = other_;
    if (matched == nullptr || !comm_->receives.empty()) {
      check_mpi(MPI_Iprobe(from.peer, from.tag, from.comm, &is_there, &status), site_);
      if (is_there == 0 || comm_->receives.has_earlier(place_, status.MPI_SOURCE, status.MPI_TAG)) return false;
      from = {from.comm, status.MPI_SOURCE, status.MPI_TAG};
    }
    if (matched != nullptr) check_mpi(MPI_Improbe(from.peer, from.tag, from.comm, &is_there, matched, &status), site_);
    if (is_there != 0) note(status);
    return is_there != 0;
  }

  void note(const MPI_Status& status) {
    const std::size_t total = mpi::received_bytes(status);
    head_ = has_envelope() && total >= sizeof(envelope) ? sizeof(envelope) : 0;
    bytes_ = total - head_;
    found_ = status_of(status, bytes_, element_);
  }

  [[nodiscard]] bool is_whole() const { return found_.count * element_.size == bytes_; }

  /// Once the message is here: judges it, and unless its `elements` are null, copies them to `buffer`.
  progress deliver(const region& buffer, const std::byte* head, const std::byte* elements) {
    is_harmless_ = true;
    if (has_envelope()) open_envelope(head);
    require_whole();
    if (bytes_ > buffer.bytes) dispatch(&receive_call::refuse_too_long, *this, buffer);
    if (elements != nullptr) write(buffer, 0, bytes_, elements);
    return progress::done;
  }

  [[noreturn]] virtual void refuse_too_long(const region& buffer) const {
    refuse_misfit(found_, bytes_, element_, buffer.count(), site_);
  }

  void require_whole() const {
    if (!is_whole()) refuse_misfit(found_, bytes_, element_, found_.count, site_);
  }

  [[noreturn]] void refuse(text_pieces cause) const { refuse_message(found_, site_, cause); }

  const element_type& element_;
  status& found_;
  receive_queue::entry place_;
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

  [[nodiscard]] call_cost traffic() const final { return {.bytes = bytes_, .paths = traced_path::mpi}; }
  [[nodiscard]] bool error_is_harmless() const final { return is_harmless_; }

  [[gnu::cold]] std::string awaited() final { return awaited_message(other_); }

  extent_list* shape_;
};

class probe_call final : public receive_call {
 public:
  using receive_call::receive_call;

  progress advance() override {
    if (!find(nullptr)) return progress::waiting;
    is_harmless_ = true;
    return require_whole(), progress::done;
  }
};

/// Learns the message's length before it gives MPI any memory, so it matches only inside coll.
class matched_receive : public receive_call {
 public:
  /// `buffer` outlives the call.
  matched_receive(const address& from, const region& buffer, status& found)
      : receive_call(from, *buffer.element, found), buffer_(&buffer) {
    require_room(buffer);
  }

  /// Into a result that is made to fit.
  matched_receive(const address& from, const element_type& element, result_maker maker, status& found,
                  extent_list* shape = nullptr)
      : receive_call(from, element, found, shape), maker_(maker) {}

  [[nodiscard]] bool needs_polling() const final { return place_.is_queued; }

 protected:
  progress advance() override {
    if (other_.peer == MPI_PROC_NULL || is_cancelled_) return progress::done;
    if (is_matched_) return requests_.test(site_) ? finish() : progress::waiting;
    if (try_to_match()) return progress::moved;
    if (is_request() && !place_.is_queued) comm_->receives.add(place_);
    return progress::waiting;
  }

  bool try_to_match() {
    MPI_Message matched = MPI_MESSAGE_NULL;
    if (!find(&matched)) return false;
    leave_queue();
    other_ = {other_.comm, found_.source, found_.tag};
    is_matched_ = is_harmless_ = true;
    note_peers_arrived();
    receive(matched);
    is_harmless_ = false;
    return true;
  }

  void leave_queue() {
    if (comm_->receives.remove(place_)) comm_->driver.has_unblocked = true;
  }

  void cancel() noexcept override {
    is_cancelled_ = !is_matched_;
    leave_queue();
  }

  void abandon(shm::presence reason) noexcept override {
    leave_queue();
    message_call::abandon(reason);
  }

  region own_buffer_;  ///< Where a request or a result is described.
  const region* buffer_ = &own_buffer_;
  bool is_matched_ = false;

 private:
  void receive(MPI_Message& matched) {
    const bool is_made = maker_.make != nullptr;
    if (is_made) own_buffer_ = allocate_result(maker_, {1, {found_.count}});
    const region& buffer = *buffer_;
    const bool fits = bytes_ <= buffer.bytes && is_whole();
    // The envelope may yet refuse it, and then the caller's own buffer must be as it was.
    const bool packs = !fits || (has_envelope() && !is_made) || !is_zero_copy(buffer, bytes_, has_envelope());
    if (packs || has_envelope()) own_ = requests_.scratch(head_ + (packs ? bytes_ : 0));
    if (packs) packed_ = own_ + head_;
    const mpi::wire::block elements{packs ? packed_ : buffer.address(), bytes_};
    if (head_ != 0) requests_.receive({bounds(), site_, {{own_, head_}, elements}}, matched, site_);
    else
      requests_.receive({elements, is_whole() ? element_ : element_type_of<std::byte>, bounds(), site_}, matched,
                        site_);
  }

  progress finish() {
    deliver(*buffer_, own_, packed_);
    if (packed_ != nullptr) requests_.trim(0);
    return progress::done;
  }

  result_maker maker_;
  std::byte* own_ = nullptr;
  std::byte* packed_ = nullptr;
};

}  // namespace coll::detail
