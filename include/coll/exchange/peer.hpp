// The lasting connection to one peer of a plan, and the two messages that cross it in one run.
//
// Every run sends a message each way, if only a label. So each end sees what the other takes the run for.
#pragma once

#include "coll/backend/shm/pair.hpp"
#include "coll/exchange/device_boxes.hpp"
#include "coll/exchange/pieced_message.hpp"
#include "coll/exchange/plan_types.hpp"
#include "coll/memory/copy.hpp"
#include "coll/os/segment.hpp"

namespace coll::detail {

/// What the two ends of a run must agree on.
struct run_label {
  std::uint64_t layout = 0;  ///< A hash of what the fields are like.
  /// The values for each cell, in all fields together. On its way, the length of a message that tells it.
  std::uint64_t depth = 1;
  std::uint32_t fields = 0;  ///< 0 for a plan that has none.
  run_kind kind = run_kind::exchange;
  op_kind reduction = op_kind::custom;
  std::uint16_t is_in_box = 0;  ///< Set on its way, for a message that is in the sender's device box.

  [[nodiscard]] bool goes_back() const { return kind == run_kind::adjoint || kind == run_kind::accumulate; }

  [[nodiscard, gnu::cold]] std::string words() const {
    constexpr const char* names[]{"exchange", "the adjoint", "accumulate", "combine by ", "allreduce by ", "migration"};
    std::string result = names[static_cast<std::size_t>(kind)];
    if (kind == run_kind::combine || kind == run_kind::allreduce)
      result += op_names[static_cast<std::size_t>(reduction)].text;
    if (fields != 0) append(result, {" on ", fields, fields == 1 ? " field" : " fields"});
    if (fields != 0 && depth != fields) append(result, {" with ", depth, " components"});
    return result;
  }

  /// Between labels of the same words.
  [[nodiscard, gnu::cold]] const char* hidden_difference() const {
    if (kind == run_kind::migrate) return "; their rows differ in type or shape";
    if (kind != run_kind::allreduce) return "; the components are divided differently";
    return "; the components are divided differently, or not all holders of a cell are linked with each other";
  }

  friend bool operator==(const run_label&, const run_label&) = default;
};

using shared_slots = shm::pair<run_label, box_notice>;

struct peer {
  int rank = 0;
  bool is_self = false;
  bool is_near = false;  ///< Whether it is another rank of this node, and shared memory is allowed.
  bool tells_length = false;
  std::size_t bytes[2]{};    ///< Sent and received in a forward run of depth 1.
  std::size_t lengths[2]{};  ///< The same in the next run.
  std::uint64_t terms = 0;   ///< A hash of what else both ends must agree on in that run.
  piece_sizes pieces{};      ///< Of what does not go through slots. The same at both ends.
  mpi::endpoint to{};        ///< With the tag that the peer has chosen.
  mpi::endpoint from{};
  os::segment memory;
  std::optional<shared_slots> slots;  ///< Empty at both ends, or at neither.
  /// Runs use the slots in their order. This is the one whose turn it is.
  std::atomic<std::uint64_t> slot_user{1};
  device_boxes boxes;
  box_notice notice_to_self{};
  std::atomic<bool> is_own_box_taken{false};  ///< For `is_self`, where runs take no turns.
};

/// The two messages of a run. Each goes through a device's box or the slots if it fits, and else through MPI, behind
/// its label.
class peer_transfer {
 public:
  /// Posts the receive, and finds a place for what is to be sent. `device` is set if that can be packed there.
  void open(peer& other, std::uint64_t run, const run_label& label, const call_site& site, device_interface* device) {
    const std::optional<shared_slots>& slots = other.slots;
    peer_ = &other;
    run_ = run;
    sent_ = peer_->lengths[label.goes_back() ? 1 : 0];
    received_ = peer_->is_self ? sent_ : peer_->tells_length ? 0 : peer_->lengths[label.goes_back() ? 0 : 1];
    outbox_ = device != nullptr ? find_box(*device, label) : nullptr;
    sends_by_box_ = outbox_ != nullptr;
    receives_by_box_ = sends_by_box_ && peer_->is_self;
    sends_by_mpi_ = !sends_by_box_ && !peer_->is_self && (!slots || sent_ > slots->capacity());
    owes_receive_ = false;
    is_posted_ = !slots;
    holds_slots_ = slots.has_value();
    has_label_ = peer_->is_self;
    if (!sends_by_box_)
      outbox_ = slots && !sends_by_mpi_ && has_turn() ? slots->outbox(run, sent_)
                                                      : outgoing_.allocate(sizeof label + sent_) + sizeof label;
    if (peer_->is_self) {
      inbox_ = outbox_;
    } else if (slots && received_ <= slots->capacity()) {
      inbox_ = slots->inbox(run, received_);
    } else {
      // Only the label can tell whether it comes through MPI. Receives keep the order of the runs.
      owes_receive_ = peer_->boxes.is_open();
      if (!owes_receive_) post_receive(site);
    }
  }

  [[nodiscard]] std::byte* outbox() const { return outbox_; }
  [[nodiscard]] const std::byte* inbox() const { return inbox_; }
  [[nodiscard]] std::size_t sent_bytes() const { return sent_; }
  [[nodiscard]] std::size_t received_bytes() const { return received_; }
  [[nodiscard]] bool sends_by_box() const { return sends_by_box_; }
  [[nodiscard]] bool receives_by_box() const { return receives_by_box_; }

  /// For a run that cannot unpack on `device`, which may be null.
  void fetch_unless_on(const device_interface* device) {
    if (!receives_by_box_) return;
    const region box = peer_->boxes.inbox(run_, received_);
    if (box.device == device) return;
    inbox_ = incoming_.allocate(received_);
    read(box, 0, received_, incoming_.data);
    flush_staging();
    receives_by_box_ = false;
  }

  /// Once the outbox is full. Behind an earlier run, what goes through the slots stays queued until `advance` posts it.
  void send(const run_label& label, const call_site& site) {
    if (!post(label)) peer_->slots->note_queued(run_);
    if (!sends_by_mpi_) return;
    const run_label sent = on_its_way(label);
    std::memcpy(outgoing_.data, &sent, sizeof sent);
    outgoing_.send(sizeof label + sent_, peer_->pieces, peer_->to, site);
  }

  /// Returns whether both messages are through. It calls `compare` on the peer's label before it trusts any length.
  template <class Compare>
  bool advance(const run_label& label, const call_site& site, Compare compare) {
    if (!post(label)) return false;
    if (!has_label_) {
      const void* const theirs = arrived_label(site);
      if (theirs == nullptr) return false;
      has_label_ = true;
      auto arrived = load_unaligned<run_label>(theirs);
      receives_by_box_ = std::exchange(arrived.is_in_box, 0) != 0;
      arrived.layout ^= peer_->terms;
      if (peer_->tells_length) received_ = std::exchange(arrived.depth, label.depth);
      compare(arrived);
      if (receives_by_box_) inbox_ = peer_->boxes.inbox(run_, received_).data;
      else if (peer_->tells_length) find_told_inbox(site);
      else if (owes_receive_) post_receive(site);
    }
    return incoming_.requests.test(site) && outgoing_.requests.test(site);
  }

  /// Lets the next run go on with this peer, while this one still waits for others.
  void vacate_slots() {
    if (!holds_slots_ || !has_label_) return;
    if (receives_by_box_) {
      fetch_unless_on(nullptr);
    } else if (received_ <= peer_->slots->capacity()) {
      copy_bytes(incoming_.allocate(received_), inbox_, received_);
      inbox_ = incoming_.data;
    }
    release_slots();
  }

  /// Once the inbox has been read.
  void release_slots() {
    if (sends_by_box_ && peer_->is_self) peer_->is_own_box_taken = false;
    if (std::exchange(holds_slots_, false)) peer_->slot_user.store(run_ + 1, std::memory_order_release);
  }

  [[nodiscard]] bool sends_by_mpi() const { return sends_by_mpi_; }
  [[nodiscard]] bool is_posted() const { return is_posted_; }
  [[nodiscard]] bool has_label() const { return has_label_; }
  /// Whether there are slots, and the peer has not posted this run in them.
  [[nodiscard]] bool lacks_post() const {
    return peer_->slots && !has_label_ && peer_->slots->arrived(run_) == nullptr;
  }
  /// As far as is known, without asking MPI.
  [[nodiscard]] bool is_awaited() const {
    return incoming_.requests.is_running() || outgoing_.requests.is_running() || lacks_post();
  }

  /// Between runs: as a `scratch_pool`'s.
  std::size_t trim(std::size_t most) { return incoming_.requests.trim(outgoing_.requests.trim(most)); }

  void abandon() noexcept {
    incoming_.requests.abandon();
    outgoing_.requests.abandon();
  }

 private:
  [[nodiscard]] bool has_turn() const { return peer_->slot_user.load(std::memory_order_acquire) == run_; }

  void post_receive(const call_site& site) {
    incoming_.receive(sizeof(run_label) + received_, peer_->pieces, peer_->from, site);
    inbox_ = incoming_.data + sizeof(run_label);
  }

  [[gnu::noinline]] void find_told_inbox(const call_site& site) {
    if (!peer_->slots) {
      incoming_.receive_rest(sizeof(run_label) + received_, peer_->pieces, peer_->from, site);
      inbox_ = incoming_.data + sizeof(run_label);
    } else if (received_ <= peer_->slots->capacity()) {
      inbox_ = peer_->slots->inbox(run_, received_);
    } else {
      post_receive(site);
    }
  }

  [[nodiscard]] run_label on_its_way(run_label label) const {
    label.layout ^= peer_->terms;
    if (peer_->tells_length) label.depth = sent_;
    label.is_in_box = sends_by_box_ ? 1 : 0;
    return label;
  }

  [[gnu::noinline]] std::byte* find_box(device_interface& device, const run_label& label) {
    if (!peer_->slots && !peer_->is_self) return nullptr;
    // It is made once, so it has room for a few fields.
    const std::size_t usual = larger(peer_->bytes[0], peer_->bytes[1]) * (label.fields != 0 ? 4 : 1);
    const std::size_t capacity = round_up(larger(usual, larger(sent_, received_)), 256);
    box_notice& mine = peer_->is_self ? peer_->notice_to_self : peer_->slots->notice(true);
    peer_->boxes.prepare(device, run_, capacity, mine, peer_->is_self ? mine : peer_->slots->notice(false));
    std::byte* const box = peer_->boxes.outbox(device, run_, sent_);
    return box != nullptr && (peer_->is_self ? !peer_->is_own_box_taken.exchange(true) : has_turn()) ? box : nullptr;
  }

  bool post(const run_label& label) {
    if (is_posted_ || !has_turn()) return is_posted_;
    std::byte* const slot = peer_->slots->outbox(run_, sent_);
    if (!sends_by_mpi_ && !sends_by_box_ && slot != outbox_) copy_bytes(slot, outbox_, sent_);
    peer_->slots->post(run_, on_its_way(label));
    return is_posted_ = true;
  }

  const void* arrived_label(const call_site& site) {
    if (peer_->slots) return peer_->slots->arrived(run_);
    return incoming_.requests.test(site, 1) ? incoming_.data : nullptr;
  }

  peer* peer_ = nullptr;
  std::uint64_t run_ = 0;
  std::size_t sent_ = 0;
  std::size_t received_ = 0;
  bool sends_by_mpi_ = false;
  bool sends_by_box_ = false;
  bool receives_by_box_ = false;
  bool owes_receive_ = false;
  bool is_posted_ = false;
  bool has_label_ = false;
  bool holds_slots_ = false;
  std::byte* outbox_ = nullptr;
  const std::byte* inbox_ = nullptr;
  pieced_message outgoing_;
  pieced_message incoming_;
};

}  // namespace coll::detail
