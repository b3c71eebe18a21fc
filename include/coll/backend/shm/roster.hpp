// What each rank of a node tells the others about itself, so that a wait that cannot end says why.
#pragma once

#include <algorithm>
#include <atomic>

#include "coll/data/error.hpp"
#include "coll/os/thread.hpp"

namespace coll::detail::shm {

/// Twice a cache line, because processors fetch lines in pairs.
inline constexpr std::size_t line_bytes = 128;

enum class presence : std::uint8_t { here, left, failed, timed_out, died };

/// Throws for a rank that is gone. `owned` is what it may have dropped, and `task` what it has not completed.
[[noreturn, gnu::cold]] inline void fail_without(std::size_t rank, presence state, const char* owned,
                                                 std::string_view task, const call_site& site) {
  constexpr const char* deeds[]{"", "dropped the ", "failed", "timed out", "died"};
  const char* const deed = deeds[static_cast<std::size_t>(state)];
  const text_pieces cause{"rank ", rank, " ", deed, state == presence::left ? owned : "", " without completing ", task};
  if (state == presence::timed_out) site.fail<timeout_error>(cause);
  site.fail<error>(cause);
}

/// Written by its rank alone. Others read it only when a wait has become long. Calls count from 1: in a team they are
/// the collectives, blocking or not, and in a pair the runs.
struct alignas(line_bytes) roster_entry {
  std::atomic<std::uint64_t> started;
  std::atomic<std::uint64_t> blocked_in;  ///< A call that it has long been waiting in, and that needs every peer.
  std::atomic<os::process_id> process;
  std::atomic<std::int32_t> helper;  ///< The thread that takes its steps while it is away.
  std::atomic<std::uint32_t> line;
  std::atomic<int> roll;  ///< As `ends_job`: what `call_roll` was given, plus 2.
  std::atomic<presence> state;
  std::atomic<bool> is_attending;  ///< Whether it is in a wait that advances its requests.
  std::atomic<bool> is_visiting;   ///< Whether it may be working on other ranks' shared buffers.
  std::atomic<bool> ends_job;      ///< In the first entry, and written by any rank: whether one has called MPI_Abort.
  std::atomic<char> operation[24];
  std::atomic<char> file[64];
};

/// It speaks of ranks by their numbers in the communicator.
class roster {
 public:
  /// The entries lie `stride` bytes apart, and start as zeros. `ranks` has the rank of each in rising order, unless the
  /// node is all of the communicator.
  roster(std::byte* first, std::size_t stride, std::size_t place, std::size_t size, const int* ranks = nullptr)
      : first_(first), stride_(stride), size_(size), ranks_(ranks), mine_(&entry_at(place)) {
    mine_->process.store(self_, std::memory_order_relaxed);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t rank_at(std::size_t place) const {
    return ranks_ != nullptr ? to_size(ranks_[place]) : place;
  }
  [[nodiscard]] bool holds(std::size_t rank) const { return place_of(rank) != size_; }

  /// Returns the number of the new call.
  std::uint64_t announce(const call_site& site) {
    if (site.name.text != operation_ || site.where.file_name() != file_) rename(site);
    mine_->line.store(site.where.line(), std::memory_order_relaxed);
    note_started(++calls_);
    return calls_;
  }

  [[nodiscard]] std::uint64_t calls() const { return calls_; }

  // A peer that sees a rank blocked also sees all that the rank has started before.
  void note_started(std::uint64_t call) { mine_->started.store(call, std::memory_order_release); }
  void note_blocked(std::uint64_t call) { mine_->blocked_in.store(call, std::memory_order_release); }
  [[nodiscard]] std::uint64_t started_by(std::size_t rank) const { return entry(rank).started.load(); }
  [[nodiscard]] std::uint64_t blocked_in(std::size_t rank) const { return entry(rank).blocked_in.load(); }

  /// For a call that this rank gives up before it has done its part: to the others, that is as if it never came.
  void retract(std::uint64_t call) {
    if (mine_->started.load() >= call) note_started(call - 1);
  }

  void note_helper(std::int32_t thread) { mine_->helper.store(thread); }
  void note_attending(bool is_attending) { mine_->is_attending.store(is_attending, std::memory_order_relaxed); }

  [[nodiscard, gnu::cold]] bool can_wake(std::size_t place) const {
    const os::process_id other = entry_at(place).process.load();
    return other.is_seen_by(self_) && os::wake_thread(other.number, entry_at(place).helper.load(), 0);
  }

  /// It wakes nobody while the `call` cannot end in any case.
  void wake_absent_ranks(std::uint64_t call) const {
    for (std::size_t place = 0; place != size_; ++place)
      if (const roster_entry& peer = entry_at(place); peer.started.load() < call && peer.state == presence::here)
        return;
    for (std::size_t place = 0; place != size_; ++place)
      if (const roster_entry& peer = entry_at(place); &peer != mine_ && !peer.is_attending.load())
        os::wake_thread(peer.process.load().number, peer.helper.load());
  }

  /// Throws if a rank has given up a call, and so may have taken its buffers back. It makes no system call, and so does
  /// not see a death.
  void require_no_failure(const call_site& site) const {
    for (std::size_t place = 0; place != size_; ++place)
      if (const presence state = entry_at(place).state.load(); state > presence::left)
        shm::fail_without(rank_at(place), state, "communicator", "this call", site);
  }

  /// A visitor says so and then looks for failures; a rank that fails says so and then looks for visitors. All four are
  /// sequentially consistent, so one sees the other.
  void begin_visit(const call_site& site) { mine_->is_visiting.store(true), require_no_failure(site); }
  void end_visit() { mine_->is_visiting.store(false, std::memory_order_release); }

  /// After reading what others have lent: one that has given up may have changed it meanwhile. The store keeps those
  /// reads before the look.
  void require_lenders_waiting(const call_site& site) { mine_->is_visiting.store(false), require_no_failure(site); }

  /// Copies from another rank's process. Returns false if the system refuses.
  [[nodiscard]] bool read_from(std::size_t place, const std::byte* address, std::size_t bytes, std::byte* to) const {
    const os::process_id other = entry_at(place).process.load();
    return other.is_seen_by(self_) && os::read_process(other.number, address, bytes, to) == 0;
  }

  [[nodiscard, gnu::cold]] bool has_visitors() const {
    for (std::size_t place = 0; place != size_; ++place)
      if (entry_at(place).is_visiting.load() && !has_died(rank_at(place))) return true;
    return false;
  }

  /// True for one rank only.
  [[nodiscard]] bool is_first_to_end_job() const { return !entry_at(0).ends_job.exchange(true); }

  /// True for one rank only, which then speaks for the node. `timed_out` is the rank that has, or -1.
  [[nodiscard]] bool call_roll(int timed_out) const {
    int none = 0;
    return entry_at(0).roll.compare_exchange_strong(none, timed_out + 2);
  }
  /// Negative if there is none.
  [[nodiscard]] int timed_out_rank() const { return entry_at(0).roll.load() - 2; }

  /// The first reason stays. Its order lets a peer that sees it also see every flag raised before.
  void depart(presence reason) {
    if (mine_->state.load(std::memory_order_relaxed) == presence::here) mine_->state.store(reason);
  }

  /// For a rank that has left, and offers its entry to a new communicator.
  [[gnu::cold]] void come_back() {
    store(mine_->operation, sizeof mine_->operation, operation_ = "");
    note_blocked(0);
    mine_->state.store(presence::here);
  }

  /// It costs a system call. A rank of another node counts as here.
  [[nodiscard, gnu::cold, gnu::noinline]] presence presence_of(std::size_t rank) const {
    if (!holds(rank)) return presence::here;
    // A rank that leaves says so first, and may be gone a moment later.
    const bool is_gone = has_died(rank);
    const presence state = entry(rank).state.load();
    return state == presence::here && is_gone ? presence::died : state;
  }

  [[noreturn, gnu::cold]] void fail_without(std::size_t rank, presence state, std::uint64_t call,
                                            const call_site& site) const {
    if (state == presence::timed_out)
      site.fail<timeout_error>({"rank ", rank, " timed out, waiting for ", missing(call)});
    shm::fail_without(rank, state, "communicator", text({"this call; its last call was ", last_call(rank)}), site);
  }

  [[nodiscard, gnu::cold]] bool is_missing(std::size_t rank, std::uint64_t call) const {
    return started_by(rank) < call && entry(rank).state.load() != presence::timed_out;
  }

  /// The ranks of this node that have not started a call.
  [[nodiscard, gnu::cold]] std::string missing(std::uint64_t call) const {
    rank_list ranks;
    for (std::size_t place = 0; place != size_; ++place)
      if (is_missing(rank_at(place), call)) ranks.add(static_cast<int>(rank_at(place)));
    return text({ranks.empty() && ranks_ != nullptr ? "ranks of other nodes, or " : "", describe_missing(ranks, call)});
  }

  /// Adds what some of those that are on this node did last.
  [[nodiscard, gnu::cold]] std::string describe_missing(rank_list ranks, std::uint64_t call) const {
    if (ranks.empty()) return text({"ranks that have entered the call but not finished it"});
    std::string result = ranks.finish();
    for (std::size_t place = 0, named = 0; place != size_ && named != 3; ++place)
      if (const std::size_t rank = rank_at(place); is_missing(rank, call))
        append(result, {"; the last call of rank ", rank, " was ", last_call(rank)}), ++named;
    return result;
  }

  [[nodiscard, gnu::cold]] std::string last_call(std::size_t rank) const {
    const roster_entry& peer = entry(rank);
    char operation[sizeof peer.operation]{};
    char file[sizeof peer.file]{};
    load(peer.operation, sizeof operation, operation);
    load(peer.file, sizeof file, file);
    if (operation[0] == '\0') return text({"the making of the communicator"});
    return text({operation, place_text(file, peer.line.load())});
  }

 private:
  /// `size_` for a rank of another node.
  [[nodiscard, gnu::cold, gnu::noinline]] std::size_t place_of(std::size_t rank) const {
    if (ranks_ == nullptr) return rank;
    const std::size_t place = to_size(std::lower_bound(ranks_, ranks_ + size_, static_cast<int>(rank)) - ranks_);
    return place != size_ && rank_at(place) == rank ? place : size_;
  }

  [[nodiscard]] roster_entry& entry_at(std::size_t place) const {
    return *reinterpret_cast<roster_entry*>(first_ + place * stride_);
  }
  [[nodiscard]] roster_entry& entry(std::size_t rank) const { return entry_at(place_of(rank)); }

  [[nodiscard]] bool has_died(std::size_t rank) const { return entry(rank).process.load().has_died(self_); }

  /// Keeps the end of a text that is too long.
  static void store(std::atomic<char>* field, std::size_t size, const char* text) {
    const std::size_t length = std::strlen(text);
    text += length - smaller(length, size - 1);
    do (field++)->store(*text, std::memory_order_relaxed);
    while (*text++ != '\0');
  }

  static void load(const std::atomic<char>* field, std::size_t size, char* text) {
    for (std::size_t i = 0; i + 1 != size; ++i) text[i] = field[i].load(std::memory_order_relaxed);
  }

  [[gnu::noinline]] void rename(const call_site& site) {
    if (site.name.text != operation_) store(mine_->operation, sizeof mine_->operation, operation_ = site.name.text);
    if (site.where.file_name() != file_) store(mine_->file, sizeof mine_->file, file_ = site.where.file_name());
  }

  std::byte* first_;
  std::size_t stride_;
  std::size_t size_;
  const int* ranks_;
  roster_entry* mine_;
  os::process_id self_ = os::process_id::current();
  std::uint64_t calls_ = 0;
  const char* operation_ = nullptr;
  const char* file_ = nullptr;
};

}  // namespace coll::detail::shm
