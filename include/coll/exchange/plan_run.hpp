// One run of a plan: pack everything, send, wait for all peers, unpack everything.
//
// So what is sent is read before anything is written, and the result does not depend on the order of arrival.
#pragma once

#include "coll/exchange/plan.hpp"

namespace coll::detail {

/// An exchange fills in `pack` and `unpack`. The memory serves run after run.
class plan_run : public call {
 public:
  /// `links` must outlive every run.
  explicit plan_run(plan& links)
      : call(*state_of(links.comm()), links.site()),
        plan_(links),
        transfers_(links.peers().size()),
        lone_calls_(comm_->ranks) {
    allows_progress_thread = comm_->chosen.has_progress_thread;
  }

  /// Readies it for `wait` or `start`. After its first step the peers can finish without this rank's help, unless the
  /// run is queued behind another, or has several `rounds`. Each of those is a run to the peers, and no other may start
  /// meanwhile.
  void prepare(const run_label& label, std::size_t rounds = 1) {
    restart();
    label_ = label;
    rounds_ = rounds;
    other_bytes_ = 0;
    is_launched_ = is_borrowing_ = false;
  }

  [[nodiscard]] bool has_slots() const { return plan_.has_slots(); }
  [[nodiscard]] const run_label& label() const { return label_; }
  [[nodiscard]] const call_site& site() const { return site_; }
  [[nodiscard]] int rank() const { return comm_->rank(); }
  [[nodiscard]] const small_list<placed_link>& sends() const { return plan_.sends(label_.goes_back()); }
  [[nodiscard]] const small_list<placed_link>& receives() const { return plan_.receives(label_.goes_back()); }

  [[nodiscard]] std::byte* outbox(const placed_link& link) const {
    return transfers_[link.peer].outbox() + link.offset;
  }

  [[nodiscard]] const std::byte* inbox(const placed_link& link) const {
    return transfers_[link.peer].inbox() + link.offset;
  }

  // Under `link_depth::told`, each peer has one link each way. The first of these comes before `prepare`, and the
  // second serves `unpack`. Such a run has no `device_to`.
  void set_length(const placed_link& link, std::size_t bytes) { plan_.peers()[link.peer].lengths[0] = bytes; }
  [[nodiscard]] std::size_t arrived_bytes(const placed_link& link) const {
    return transfers_[link.peer].received_bytes();
  }

  /// Whether `outbox` is an address on the device, and the same for `inbox`.
  [[nodiscard]] bool sends_by_box(const placed_link& link) const { return transfers_[link.peer].sends_by_box(); }
  [[nodiscard]] bool receives_by_box(const placed_link& link) const { return transfers_[link.peer].receives_by_box(); }

  /// Packs `cells` at a place in the link's outbox.
  void put(const placed_link& link, const region& cells, std::byte* place) const {
    sends_by_box(link) ? move_on_device(motion::pack, cells, nullptr, place) : read(cells, 0, cells.bytes, place);
  }

  /// The reverse.
  void take(const placed_link& link, const region& cells, const std::byte* place) const {
    receives_by_box(link) ? move_on_device(motion::unpack, cells, nullptr, place) : write(cells, 0, cells.bytes, place);
  }

 protected:
  /// Fills the outboxes.
  virtual void pack() = 0;
  /// Empties the inboxes.
  virtual void unpack() = 0;
  /// The one that holds all buffers, if it can also pack them, or unpack them. Else null.
  [[nodiscard]] virtual device_interface* device_to(motion how) const = 0;

  /// For a link that travels alone. Ends that disagree on the direction must not match each other's.
  mpi::batch& lone_calls(const placed_link& link, bool is_sent) {
    const peer& other = plan_.peers()[link.peer];
    lone_calls_.open(comm_->message_route((is_sent ? other.to : other.from).tag + (label_.goes_back() ? 2 : 1)), site_);
    is_borrowing_ = true;
    return lone_calls_;
  }

  /// Between runs: keeps at most so many bytes of the memory that messages through MPI have taken.
  void trim_messages(std::size_t most) {
    for (peer_transfer& both : transfers_) most = both.trim(most);
  }

  std::size_t other_bytes_ = 0;  ///< For the trace: sent in earlier rounds, or alone by this run's own choice.

 private:
  progress advance() final {
    if (!std::exchange(is_launched_, true)) return launch_first();
    bool is_through = true;
    for (std::size_t i = 0; i != transfers_.size(); ++i) {
      if (!transfers_[i].is_posted()) comm_->require_working(site_);
      const auto compare = [&](const run_label& theirs) {
        if (theirs != label_) disagree(plan_.peers()[i].rank, theirs);
      };
      is_through = transfers_[i].advance(label_, site_, compare) && is_through;
    }
    // Outputs may be on a device, which only the program's own threads know.
    const bool may_unpack = !allows_progress_thread || comm_->driver.current_role() != thread_role::progress;
    if (!is_through || !may_unpack || (is_borrowing_ && !lone_calls_.test())) {
      if (plan_.runs_started() != last_run_)
        for (peer_transfer& both : transfers_) both.vacate_slots();
      return progress::waiting;
    }
    note_peers_arrived();
    if (plan_.uses_device_boxes()) unpack_from_boxes();
    else unpack();
    for (peer_transfer& both : transfers_) both.release_slots();
    if (run_ == last_run_) return progress::done;
    for (const peer_transfer& both : transfers_) other_bytes_ += both.sent_bytes();
    return launch(run_ + 1);
  }

  /// A peer fills its box again as soon as this rank has posted its next run.
  [[gnu::noinline]] void unpack_from_boxes() {
    for (peer_transfer& both : transfers_) both.fetch_unless_on(device_to(motion::unpack));
    unpack();
    flush_staging();
  }

  /// All rounds count as started, so that no peer takes this rank for one that will never come.
  progress launch_first() {
    last_run_ = plan_.start_runs(rounds_);
    if (rounds_ != 1)
      for (peer& other : plan_.peers())
        if (other.slots) other.slots->note_queued(last_run_);
    return launch(last_run_ - rounds_ + 1);
  }

  progress launch(std::uint64_t run) {
    run_ = run;
    device_interface* const device = plan_.uses_device_boxes() ? device_to(motion::pack) : nullptr;
    for (std::size_t i = 0; i != transfers_.size(); ++i)
      transfers_[i].open(plan_.peers()[i], run_, label_, site_, device);
    pack();
    if (device != nullptr) flush_staging();
    for (peer_transfer& both : transfers_) both.send(label_, site_);
    return progress::moved;
  }

  [[gnu::cold]] void check_peers() final {
    for (std::size_t i = 0; i != transfers_.size(); ++i) {
      const peer& other = plan_.peers()[i];
      if (!other.slots || !transfers_[i].is_awaited()) continue;
      shm::presence state = other.slots->other_presence();
      if (state == shm::presence::here && comm_->members() != nullptr)
        state = comm_->members()->presence_of(to_size(other.rank));
      if (state == shm::presence::here) continue;
      // It may have posted just before it went, and what it gave to MPI still arrives after an orderly end.
      if (!transfers_[i].lacks_post() && (!transfers_[i].has_label() || state == shm::presence::left)) continue;
      // It may have gone because it found that first.
      if (const std::string how = deadlock_with(i); !how.empty() && !comm_->driver.has_threads())
        site_.fail<mismatch_error>({"ranks disagree on the operation: ", how});
      shm::fail_without(to_size(other.rank), state, "plan", text({"run ", run_}), site_);
    }
  }

  void note_blocked() final {
    for (peer& other : plan_.peers())
      if (other.slots && !comm_->driver.has_threads()) other.slots->note_blocked(run_);
  }

  [[gnu::cold]] std::string deadlock() final {
    for (std::size_t i = 0; i != transfers_.size(); ++i)
      if (std::string how = deadlock_with(i); !how.empty()) return how;
    return {};
  }

  /// Empty unless a peer waits for this rank elsewhere, without having started this run.
  [[nodiscard, gnu::cold]] std::string deadlock_with(std::size_t index) const {
    const peer& other = plan_.peers()[index];
    const auto is_missing = [&] { return transfers_[index].lacks_post() && other.slots->other_queued() < run_; };
    const std::string current = is_missing() ? plan_.current_call_of(other.rank) : std::string{};
    if (current.empty() || !is_missing()) return {};
    return text({"run ", run_, " of this plan (rank ", comm_->rank(), "), ", current, " (rank ", other.rank, ")"});
  }

  [[noreturn, gnu::cold]] void disagree(int rank, const run_label& theirs) const {
    const std::string mine = label_.words();
    const std::string other = theirs.words();
    site_.fail<mismatch_error>({"ranks disagree on a run of the plan: ", mine, " (rank ", comm_->rank(), "), ", other,
                                " (rank ", rank, ")", mine == other ? label_.hidden_difference() : ""});
  }

  [[gnu::cold]] std::string awaited() final {
    rank_list ranks;
    int first = -1;
    for (std::size_t i = 0; i != transfers_.size(); ++i) {
      if (!transfers_[i].is_awaited()) continue;
      if (ranks.empty()) first = plan_.peers()[i].rank;
      ranks.add(plan_.peers()[i].rank);
    }
    std::string result = text({ranks.empty() ? "the peers" : ranks.finish(), " in run ", run_, " of the plan"});
    if (first >= 0 && comm_->members() != nullptr && comm_->members()->holds(to_size(first)))
      append(result, {"; the last collective of rank ", first, " was ", comm_->members()->last_call(to_size(first))});
    return result;
  }

  void abandon(shm::presence reason) noexcept final {
    for (peer_transfer& both : transfers_) both.abandon();
    lone_calls_.abandon();
    plan_.depart(reason);
  }

  [[nodiscard, gnu::cold]] call_cost traffic() const final {
    call_cost cost{.bytes = other_bytes_};
    for (const peer_transfer& both : transfers_) cost.bytes += both.sent_bytes();
    for (const placed_link& link : sends()) {
      if (link.travels == placed_link::way::nowhere) continue;
      const bool is_shared = link.travels == placed_link::way::packed && !transfers_[link.peer].sends_by_mpi();
      if (link.travels == placed_link::way::alone) cost.bytes += link.bytes;
      cost.paths |= is_shared && sends_by_box(link) ? traced_path::ipc
                    : is_shared                     ? traced_path::shared_memory
                                                    : traced_path::mpi;
    }
    return cost;
  }

  [[nodiscard]] bool is_run() const final { return true; }
  [[nodiscard]] bool borrows() const final { return is_borrowing_; }

  plan& plan_;
  std::vector<peer_transfer> transfers_;
  mpi::batch lone_calls_;
  run_label label_;
  std::uint64_t run_ = 0;
  std::uint64_t last_run_ = 0;
  std::size_t rounds_ = 1;
  bool is_launched_ = false;
  bool is_borrowing_ = false;
};

}  // namespace coll::detail
