// The synchronization of a node's ranks, on which every same-node collective is built.
//
// Time passes in steps. Before a step a rank fills its outbox; in the step all ranks meet; after it each may use any
// inbox, which is another rank's outbox. Two outboxes alternate. A rank refills one only two steps later, and by then
// it has met all its users once more, so one meeting per step is enough.
//
// Up to `fan` ranks read each other's flags directly. More ranks meet in levels, as a butterfly: at level l a rank
// reads one flag from each of the `fan` neighboring blocks of fan^l ranks, which speaks for that whole block.
//
// Memory order: a flag is stored with release and loaded with acquire, and nothing else orders anything. Everything
// that a rank did before a step, its use of older inboxes too, thus happens before all that any rank does after it.
// That is the C++ memory model's promise, so it holds on Arm as on x86.
#pragma once

#include <atomic>
#include <vector>

#include "coll/transport/node/layout.hpp"
#include "coll/transport/node/one_way.hpp"
#include "coll/transport/signature.hpp"

namespace coll::detail::node {

/// What a rank tells all others in a step. Each rank learns the union of all ranks' notices.
namespace notice {
inline constexpr unsigned disagrees = 1;
inline constexpr unsigned has_more = 2;
inline constexpr unsigned offers = 4;
inline constexpr unsigned failed = 8;
inline constexpr unsigned is_skewed = 16;
}  // namespace notice

/// Called all through a long wait. Outside MPI, nothing else would move the program's own pending messages.
struct idle_hook {
  void (*call)(void*) = nullptr;
  void* argument = nullptr;
};

/// The neighboring blocks of ranks that one rank hears at one level.
struct hearing {
  std::size_t level;
  std::size_t width;  ///< The ranks in a block.
  std::size_t first;  ///< The first rank of the first block.
  std::size_t blocks;
  std::size_t own_block;
};

struct no_visit {
  void operator()(const hearing&) const {}
};

class team {
 public:
  /// `memory` holds `size` blocks of zeros.
  team(std::byte* memory, const team_layout& layout, std::size_t rank, std::size_t size, double timeout, idle_hook idle)
      : memory_(memory),
        layout_(layout),
        rank_(rank),
        size_(size),
        timeout_(timeout),
        idle_(idle),
        roster_(memory, layout.block_bytes, rank, size),
        room_(new std::byte[2 * size * sizeof(std::byte*) + scratch_rooms * layout.slot_bytes]) {}

  team(const team&) = delete;
  team& operator=(const team&) = delete;
  ~team() { delete[] room_; }

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const team_layout& layout() const { return layout_; }
  [[nodiscard]] roster& members() { return roster_; }
  [[nodiscard]] one_way_writer& one_way() { return one_way_; }

  /// Private room for one pointer per rank, twice.
  [[nodiscard]] const std::byte** operands() const { return reinterpret_cast<const std::byte**>(room_); }
  [[nodiscard]] std::byte** targets() const { return reinterpret_cast<std::byte**>(room_) + size_; }

  /// Private rooms of a slot's size. Their pages cost nothing until they are used.
  static constexpr std::size_t scratch_rooms = 3;
  [[nodiscard]] std::byte* scratch(std::size_t room = 0) const {
    return room_ + 2 * size_ * sizeof(std::byte*) + room * layout_.slot_bytes;
  }

  void begin_call(const call_site& site) {
    site_ = &site;
    roster_.announce(site);
  }

  /// What the following steps compare across ranks.
  void sign(std::uint64_t digest) { digest_ = digest; }

  /// Where to put `bytes` for the next step.
  [[nodiscard]] std::byte* outbox(std::size_t bytes) const {
    return bytes <= sizeof(mailbox::small) ? box(rank_, 0, step_ + 1).small : slot(rank_, side_ ^ 1U);
  }

  /// Where `rank` has put `bytes` for the last step.
  [[nodiscard]] std::byte* inbox(std::size_t rank, std::size_t bytes) const {
    return bytes <= sizeof(mailbox::small) ? box(rank, 0, step_).small : slot(rank, side_);
  }

  /// Makes the next outbox the very slot that this rank filled for the step before last, with whatever others have
  /// written to it since. All ranks or none call it after a step.
  void keep_outbox() { traded_[side_ ^ 1U] ^= 1U; }

  /// Takes one step. If any two digests differ, it throws `disagreement` on all ranks.
  unsigned meet(unsigned notices = 0) { return meet(notices, no_visit{}); }

  /// The same, calling `visit` at each level as long as all ranks heard of so far agree. It may start over at level 0.
  template <class Visit>
  unsigned meet(unsigned notices, Visit visit) {
    side_ ^= 1U;
    unsigned heard = 0;
    while (((heard = take_step(digest_, notices, visit)) & notice::offers) != 0)
      std::memcpy(box(rank_, 0, step_ + 1).small, box(rank_, 0, step_).small, sizeof(mailbox::small));
    // Pairs of ranks trade slots, so that a rank writes to the cache lines that it has just read. Those are already
    // near it; lines that it wrote last have moved to their reader.
    traded_[side_ ^ 1U] ^= 1U;
    if ((heard & notice::disagrees) != 0) throw disagreement{};
    return heard;
  }

  /// A step without an outbox, which returns whether all ranks have made the same call and offered the same `key`.
  /// Ranks that are in `meet` instead repeat their step, so after a refusal all go on as if nobody had asked.
  bool offer(std::uint64_t key) {
    return (take_step(mix(digest_, key), notice::offers, no_visit{}) & notice::disagrees) == 0;
  }

  /// Points `operands()` at the payloads of the blocks, in rank order.
  void collect(const hearing& at, std::size_t bytes) const {
    for (std::size_t block = 0; block != at.blocks; ++block)
      operands()[block] = at.level == 0 ? inbox(speaker(at, block), bytes) : relay(speaker(at, block), at.level, bytes);
  }

  /// Where `rank` puts its payload for a level above 0.
  [[nodiscard]] std::byte* relay(std::size_t rank, std::size_t level, std::size_t bytes) const {
    mailbox& head = box(rank, level, step_);
    return bytes <= sizeof head.small ? head.small : reinterpret_cast<std::byte*>(&head + 1);
  }

 private:
  [[nodiscard]] mailbox& box(std::size_t rank, std::size_t level, std::uint64_t step) const {
    return *reinterpret_cast<mailbox*>(memory_ + rank * layout_.block_bytes + team_layout::mailbox_offset(level, step));
  }

  [[nodiscard]] std::byte* slot(std::size_t rank, unsigned side) const {
    const std::size_t owner = (rank ^ traded_[side]) < size_ ? rank ^ traded_[side] : rank;
    return memory_ + owner * layout_.block_bytes + layout_.slots_offset + side * layout_.slot_bytes;
  }

  /// The last block may be short. Any of its ranks can speak for it.
  [[nodiscard]] std::size_t speaker(const hearing& at, std::size_t block) const {
    const std::size_t start = at.first + block * at.width;
    return at.width == 1 ? start : start + rank_ % at.width % smaller(at.width, size_ - start);
  }

  [[nodiscard]] hearing hearing_at(std::size_t level, std::size_t width) const {
    const std::size_t first = round_down(rank_, width * layout_.fan);
    return {level, width, first, smaller(layout_.fan, divide_up(size_ - first, width)), (rank_ - first) / width};
  }

  template <class Visit>
  [[gnu::always_inline]] unsigned take_step(std::uint64_t digest, unsigned notices, Visit visit) {
    ++step_;
    if constexpr (std::same_as<Visit, no_visit>)
      if (layout_.levels == 1) return exchange({0, 1, 0, size_, rank_}, digest, notices);
    return climb_levels(digest, notices, visit);
  }

  template <class Visit>
  [[gnu::noinline]] unsigned climb_levels(std::uint64_t digest, unsigned notices, Visit visit) {
    for (std::size_t level = 0, width = 1; level != layout_.levels; ++level, width *= layout_.fan) {
      const hearing at = hearing_at(level, width);
      notices = exchange(at, digest, notices);
      if ((notices & notice::disagrees) == 0) visit(at);
    }
    return notices;
  }

  [[gnu::always_inline]] unsigned exchange(const hearing& at, std::uint64_t digest, unsigned notices) {
    const std::uint64_t step = step_;
    mailbox& mine = box(rank_, at.level, step);
    mine.digest = digest;
    mine.flag.store(step << mailbox::notice_bits | notices, std::memory_order_release);
    for (std::size_t block = 0; block != at.blocks; ++block) {
      if (block == at.own_block) continue;
      const std::size_t peer = speaker(at, block);
      const mailbox& theirs = box(peer, at.level, step);
      std::uint64_t flag = 0;
      for (waiter wait{timeout_}; (flag = theirs.flag.load(std::memory_order_acquire)) >> mailbox::notice_bits != step;)
        if (!wait.spin()) await(theirs, peer, wait);
      notices |= static_cast<std::uint8_t>(flag);
      if (theirs.digest != digest) notices |= notice::disagrees;
    }
    return notices;
  }

  [[nodiscard]] bool is_raised(const mailbox& theirs) const {
    return theirs.flag.load(std::memory_order_acquire) >> mailbox::notice_bits == step_;
  }

  [[gnu::noinline]] void await(const mailbox& theirs, std::size_t peer, waiter wait) const {
    liveness_timer liveness;
    while (!is_raised(theirs)) {
      if (idle_.call != nullptr) idle_.call(idle_.argument);
      const presence state = roster_.presence_of(peer, liveness.is_due(wait));
      // It may have raised the flag just before it went.
      if (state != presence::here && !is_raised(theirs)) roster_.fail_without(peer, state, *site_);
      if (!wait.pause() && !is_raised(theirs)) wait.time_out(*site_, roster_.missing());
    }
  }

  std::byte* memory_;
  team_layout layout_;
  std::size_t rank_;
  std::size_t size_;
  double timeout_;
  idle_hook idle_;
  roster roster_;
  std::byte* room_;
  one_way_writer one_way_;
  const call_site* site_ = nullptr;
  std::uint64_t digest_ = 0;
  std::uint64_t step_ = 0;
  unsigned side_ = 0;     ///< Which of the two slots the last step showed.
  unsigned traded_[2]{};  ///< For each side, whether a rank uses its partner's slot.
};

}  // namespace coll::detail::node
