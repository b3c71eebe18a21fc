// What each rank of a node tells the others about itself, so that a wait that cannot end says why.
#pragma once

#include <signal.h>  // NOLINT(modernize-deprecated-headers): kill is POSIX's
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <span>
#include <string>

#include "coll/transport/waiter.hpp"

namespace coll::detail::node {

/// Twice a cache line, because processors fetch lines in pairs.
inline constexpr std::size_t line_bytes = 128;

enum class presence : std::uint8_t { here, left, failed, timed_out, died };

/// Throws for a rank that is gone. `owned` is what it may have dropped, and `task` what it has not completed.
[[noreturn, gnu::cold]] inline void fail_without(std::size_t rank, presence state, const char* owned, text_pieces task,
                                                 const call_site& site) {
  const std::string what = state == presence::left        ? text({"dropped the ", owned})
                           : state == presence::died      ? "died"
                           : state == presence::timed_out ? "timed out"
                                                          : "failed";
  const std::string cause = text({"rank ", rank, " ", what, " without completing ", text(task)});
  if (state == presence::timed_out) site.fail<timeout_error>({cause});
  site.fail<error>({cause});
}

/// Written by its rank alone. Others read it only when a wait has become long.
struct alignas(line_bytes) roster_entry {
  std::atomic<std::uint64_t> calls;
  std::atomic<std::uint64_t> started;  ///< The number of its latest non-blocking call; in a pair, of a queued run.
  std::atomic<std::uint64_t> awaited;  ///< In a pair, the run that it is blocked in.
  std::atomic<std::uint32_t> line;
  std::atomic<presence> state;
  std::atomic<bool> is_visiting;  ///< Whether it may be working on other ranks' shared buffers.
  std::atomic<pid_t> process;
  std::array<std::atomic<char>, 24> operation;
  std::array<std::atomic<char>, 64> file;
};

class roster {
 public:
  /// The entries lie `stride` bytes apart, and start as zeros.
  roster(std::byte* first, std::size_t stride, std::size_t rank, std::size_t size)
      : first_(first), stride_(stride), size_(size), mine_(&entry(rank)) {
    mine_->process.store(getpid(), std::memory_order_relaxed);
  }

  void announce(const call_site& site) {
    if (site.name.text != operation_ || site.where.file_name() != file_) rename(site);
    mine_->line.store(site.where.line(), std::memory_order_relaxed);
    mine_->calls.store(++calls_, std::memory_order_release);
  }

  // A peer that sees a rank blocked, by `is_ahead` or `awaited_by`, also sees all that the rank has started before.
  void note_started(std::uint64_t number) { mine_->started.store(number, std::memory_order_relaxed); }
  void note_awaited(std::uint64_t number) { mine_->awaited.store(number, std::memory_order_release); }
  [[nodiscard]] std::uint64_t started_by(std::size_t rank) const {
    return entry(rank).started.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t awaited_by(std::size_t rank) const {
    return entry(rank).awaited.load(std::memory_order_acquire);
  }

  /// Whether `rank` has entered a blocking collective that this one has not, and so waits for it.
  [[nodiscard]] bool is_ahead(std::size_t rank) const {
    return entry(rank).calls.load(std::memory_order_acquire) > calls_;
  }

  void note_visiting(bool is_visiting) { mine_->is_visiting.store(is_visiting, std::memory_order_release); }

  /// For after `depart`, which ends all waits for this rank, so that the others have only their own work left.
  [[gnu::cold]] void await_visitors() const {
    for (std::size_t rank = 0; rank != size_; ++rank)
      while (entry(rank).is_visiting.load(std::memory_order_acquire) && exists(rank)) sched_yield();
  }

  /// The first reason stays. Its release order lets a peer that sees it also see every flag raised before.
  void depart(presence reason) {
    if (mine_->state.load(std::memory_order_relaxed) == presence::here)
      mine_->state.store(reason, std::memory_order_release);
  }

  /// `asks_system` also finds a rank that was killed, at the cost of a system call.
  [[nodiscard]] presence presence_of(std::size_t rank, bool asks_system) const {
    const presence state = entry(rank).state.load(std::memory_order_acquire);
    if (state != presence::here || !asks_system) return state;
    return exists(rank) ? presence::here : presence::died;
  }

  [[noreturn, gnu::cold]] void fail_without(std::size_t rank, presence state, const call_site& site) const {
    if (state == presence::timed_out) site.fail<timeout_error>({"rank ", rank, " timed out, waiting for ", missing()});
    node::fail_without(rank, state, "communicator", {"this call; its last call was ", last_call(rank)}, site);
  }

  /// For a wait that no rank can have finished without this one.
  void require_everyone(const call_site& site, bool asks_system) const {
    for (std::size_t rank = 0; rank != size_; ++rank)
      if (const presence state = presence_of(rank, asks_system); state != presence::here)
        fail_without(rank, state, site);
  }

  /// The ranks that have not reached the current call or, given its number, have not started a non-blocking one.
  [[nodiscard, gnu::cold]] std::string missing(std::uint64_t started = 0) const {
    rank_list ranks;
    std::string calls;
    for (std::size_t rank = 0, named = 0; rank != size_; ++rank) {
      if (started != 0 ? started_by(rank) >= started : entry(rank).calls.load(std::memory_order_relaxed) >= calls_)
        continue;
      ranks.add(static_cast<int>(rank));
      if (named++ < 3) append(calls, {"; the last call of rank ", rank, " was ", last_call(rank)});
    }
    return ranks.empty() ? "ranks that have entered the call but not finished it" : ranks.finish() + calls;
  }

  [[nodiscard, gnu::cold]] std::string last_call(std::size_t rank) const {
    const roster_entry& peer = entry(rank);
    if (peer.calls.load(std::memory_order_relaxed) == 0) return "the making of the communicator";
    std::string result;
    append_stored(result, peer.operation);
    result += " at ";
    append_stored(result, peer.file);
    append(result, {":", peer.line.load(std::memory_order_relaxed)});
    return result;
  }

 private:
  [[nodiscard]] roster_entry& entry(std::size_t rank) const {
    return *reinterpret_cast<roster_entry*>(first_ + rank * stride_);
  }

  [[nodiscard]] bool exists(std::size_t rank) const {
    return kill(entry(rank).process.load(std::memory_order_relaxed), 0) == 0 || errno != ESRCH;
  }

  static void store(std::span<std::atomic<char>> field, std::string_view text) {
    text.remove_prefix(text.size() - smaller(text.size(), field.size() - 1));
    for (std::size_t i = 0; i <= text.size(); ++i)
      field[i].store(i < text.size() ? text[i] : '\0', std::memory_order_relaxed);
  }

  static void append_stored(std::string& result, std::span<const std::atomic<char>> field) {
    for (const std::atomic<char>& stored : field) {
      const char letter = stored.load(std::memory_order_relaxed);
      if (letter == '\0') return;
      result += letter;
    }
  }

  [[gnu::noinline]] void rename(const call_site& site) {
    if (site.name.text != operation_) store(mine_->operation, operation_ = site.name.text);
    if (site.where.file_name() != file_) store(mine_->file, file_ = site.where.file_name());
  }

  std::byte* first_;
  std::size_t stride_;
  std::size_t size_;
  roster_entry* mine_;
  std::uint64_t calls_ = 0;
  const char* operation_ = nullptr;
  const char* file_ = nullptr;
};

/// Tells when a long wait should next ask the system whether its peers are alive.
class liveness_timer {
 public:
  bool is_due(const waiter& wait) {
    if (wait.elapsed() < next_) return false;
    next_ = wait.elapsed() + interval;
    return true;
  }

 private:
  static constexpr double interval = 0.01;
  double next_ = interval;
};

}  // namespace coll::detail::node
