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

#include "coll/backend/shm/layout.hpp"
#include "coll/backend/shm/one_way.hpp"
#include "coll/backend/shm/tuning.hpp"

namespace coll::detail::shm {

/// What a rank tells all others in a step. Each rank learns the union of all ranks' notices.
namespace notice {
inline constexpr unsigned disagrees = 1;
inline constexpr unsigned has_more = 2;
inline constexpr unsigned offers = 4;
inline constexpr unsigned is_skewed = 8;
inline constexpr unsigned stages = 16;  ///< Its data is to pass through the slots.
inline constexpr unsigned lends = 32;   ///< It is to be read from its process.
inline constexpr unsigned shares = 64;  ///< It is to be read from a shared buffer.
inline constexpr unsigned has_no_rider = 128;
}  // namespace notice

class mapped_areas;

/// The neighboring blocks of ranks whose flags one rank reads at one level.
struct level {
  std::size_t number;
  std::size_t width;  ///< The ranks in a block.
  std::size_t first;  ///< The first rank of the first block.
  std::size_t blocks;
  std::size_t own_block;
};

class team {
 public:
  /// `memory` holds `size` blocks of zeros. A team counts its ranks from 0, and `names` is for its roster.
  team(std::byte* memory, const team_layout& layout, std::size_t rank, std::size_t size, const int* names = nullptr)
      : memory_(memory),
        layout_(layout),
        rank_(rank),
        size_(size),
        roster_(memory, layout.block_bytes, rank, size, names),
        private_(new std::byte[2 * size * sizeof(std::byte*) + scratch_areas * layout.slot_bytes]),
        level_(level_at(0, 1)) {
    tuning.reset(size, {});
  }
  team(const team&) = delete;
  team& operator=(const team&) = delete;
  ~team() { delete[] private_; }

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t steps() const { return step_; }
  [[nodiscard]] const team_layout& layout() const { return layout_; }
  [[nodiscard]] roster& members() { return roster_; }
  [[nodiscard]] one_way_writer& one_way() { return one_way_; }
  [[nodiscard]] shared_work& work() const { return *reinterpret_cast<shared_work*>(memory_ + sizeof(roster_entry)); }

  /// Private memory for one pointer per rank, twice.
  [[nodiscard]] const std::byte** operands() const { return reinterpret_cast<const std::byte**>(private_); }
  [[nodiscard]] std::byte** targets() const { return reinterpret_cast<std::byte**>(private_) + size_; }

  /// Private areas of a slot's size. Their pages cost nothing until they are used.
  static constexpr std::size_t scratch_areas = 3;
  [[nodiscard]] std::byte* scratch(std::size_t area = 0) const {
    return private_ + 2 * size_ * sizeof(std::byte*) + area * layout_.slot_bytes;
  }

  /// Where a stretch of `out` can be written. A `write` from there completes it, and costs nothing if that is `out`.
  [[nodiscard]] std::byte* target(const region& out, std::size_t offset) const {
    return out.direct() ? out.address(offset) : scratch();
  }

  /// Whether ranks may try to read each other's processes. All stop in the same step.
  [[nodiscard]] bool may_read_peers() const { return may_read_peers_.load(std::memory_order_relaxed); }
  void stop_reading_peers() { may_read_peers_.store(false, std::memory_order_relaxed); }

  /// What the following steps compare across ranks. A rank that `objects` disagrees with all.
  void sign(std::uint64_t digest, bool objects = false) {
    digest_ = digest;
    standing_ = objects ? notice::disagrees : 0;
  }

  /// Gives a notice in each step until the next `sign`.
  void insist(unsigned notices) { standing_ |= notices; }

  /// Where to put `bytes` for the next step.
  [[nodiscard]] std::byte* outbox(std::size_t bytes) const {
    return bytes <= sizeof(mailbox::small) ? box(rank_, 0, step_ + 1).small : slot(rank_, side_ ^ 1U);
  }

  /// Where `rank` has put `bytes` for the last step.
  [[nodiscard]] std::byte* inbox(std::size_t rank, std::size_t bytes) const {
    return bytes <= sizeof(mailbox::small) ? box(rank, 0, step_).small : slot(rank, side_);
  }

  /// The rank whose slot this one fills next. The last of an odd number has none, and gets `size()`.
  [[nodiscard]] std::size_t partner() const { return rank_ ^ 1U; }

  /// Makes the next outbox the very slot that this rank filled for the step before last, with whatever others have
  /// written to it since. All ranks or none call it after a step.
  void keep_outbox() { traded_[side_ ^ 1U] ^= 1U; }

  /// Begins a step, which lasts until `test` returns true.
  progress arrive(unsigned notices = 0) {
    begin_step(digest_, notices | standing_);
    side_ ^= 1U;
    // Pairs of ranks trade slots, so that a rank writes to the cache lines that it has just read. Those are already
    // near it; lines that it wrote last have moved to their reader.
    traded_[side_ ^ 1U] ^= 1U;
    return progress::moved;
  }

  /// Begins a step without an outbox, in which ranks agree only if all have made the same call and offered the same
  /// `key`. Ranks that `arrive` instead repeat their step, so after a refusal all go on as if nobody had asked.
  void offer(std::uint64_t key) { begin_step(mix(digest_, key), notice::offers); }

  /// Between two steps, begins a hop, which lasts until `test_hop` returns true: until the next rank has begun it too.
  progress follow_next() {
    hops_of(rank_).store(++hops_, std::memory_order_release);
    is_following_ = true;
    return progress::moved;
  }
  [[nodiscard]] bool is_following() const { return is_following_; }
  bool test_hop() { return !(is_following_ = !has_come(next_rank())); }

  /// Whether all ranks have come. It calls `visit` at each level as long as all ranks heard of so far agree, and may
  /// start over at level 0.
  template <class Visit>
  [[gnu::always_inline]] bool test(Visit visit) {
    while (read_flags()) {
      if (!has_heard(notice::disagrees)) visit(level_);
      if (level_.number + 1 == layout_.levels && ((heard_ ^ said_) & notice::offers) == 0) return true;
      climb();
    }
    return false;
  }

  [[gnu::always_inline]] bool test() {
    return test([](const level&) {});
  }

  /// Whether any rank gave this notice in the last step.
  [[nodiscard]] bool has_heard(unsigned what) const { return (heard_ & what) != 0; }

  /// The rank that a test has stopped at, or `size()` outside a step or hop.
  [[nodiscard]] std::size_t awaited_peer() const {
    return is_following_ ? next_rank() : block_ < level_.blocks ? peer(level_, block_) : size_;
  }
  [[nodiscard]] bool has_come(std::size_t rank) const {
    return is_following_ ? hops_of(rank).load(std::memory_order_acquire) >= hops_ : is_raised(flag_of(rank));
  }

  /// Points `operands()` at the payloads of the blocks, in rank order.
  void collect(const level& at, std::size_t bytes) const {
    for (std::size_t block = 0; block != at.blocks; ++block)
      operands()[block] = at.number == 0 ? inbox(peer(at, block), bytes) : relay(peer(at, block), at.number, bytes);
  }

  /// Where `rank` puts its payload for a level above 0.
  [[nodiscard, gnu::noinline]] std::byte* relay(std::size_t rank, std::size_t number, std::size_t bytes) const {
    mailbox& head = box(rank, number, step_);
    return bytes <= sizeof head.small ? head.small : reinterpret_cast<std::byte*>(&head + 1);
  }

  std::uint64_t slices_offered = 0;  ///< What the counts of `work()` come to, once the last step's slices are folded.
  tuning_table tuning;
  mapped_areas* areas = nullptr;  ///< Null until there is a shared buffer.

 private:
  [[nodiscard]] std::size_t next_rank() const { return rank_ + 1 != size_ ? rank_ + 1 : 0; }

  [[nodiscard]] std::atomic<std::uint64_t>& hops_of(std::size_t rank) const {
    return reinterpret_cast<hop_count*>(memory_ + rank * layout_.block_bytes + team_layout::hops_offset)->value;
  }

  [[nodiscard]] mailbox& box(std::size_t rank, std::size_t number, std::uint64_t step) const {
    return *reinterpret_cast<mailbox*>(memory_ + rank * layout_.block_bytes +
                                       team_layout::mailbox_offset(number, step));
  }

  [[nodiscard]] std::byte* slot(std::size_t rank, unsigned side) const {
    const std::size_t owner = (rank ^ traded_[side]) < size_ ? rank ^ traded_[side] : rank;
    return memory_ + owner * layout_.block_bytes + layout_.slots_offset + side * layout_.slot_bytes;
  }

  /// The last block may be short. Any of its ranks can speak for it.
  [[nodiscard]] std::size_t peer(const level& at, std::size_t block) const {
    const std::size_t start = at.first + block * at.width;
    return at.width == 1 ? start : start + rank_ % at.width % smaller(at.width, size_ - start);
  }

  [[nodiscard, gnu::noinline]] level level_at(std::size_t number, std::size_t width) const {
    const std::size_t first = round_down(rank_, width * layout_.fan);
    return {number, width, first, smaller(layout_.fan, divide_up(size_ - first, width)), (rank_ - first) / width};
  }

  [[nodiscard]] std::uint64_t flag_of(std::size_t rank) const {
    return box(rank, level_.number, step_).flag.load(std::memory_order_acquire);
  }

  /// Both sides lose the step's highest bits, so the count may wrap.
  [[nodiscard]] bool is_raised(std::uint64_t flag) const {
    return (flag ^ step_ << mailbox::notice_bits) >> mailbox::notice_bits == 0;
  }

  void begin_step(std::uint64_t digest, unsigned notices) {
    ++step_;
    compared_ = digest;
    heard_ = said_ = notices;
    if (level_.number != 0) level_ = level_at(0, 1);
    raise_flag();
  }

  void raise_flag() {
    mailbox& mine = box(rank_, level_.number, step_);
    mine.digest = compared_;
    mine.flag.store(step_ << mailbox::notice_bits | heard_, std::memory_order_release);
    block_ = 0;
  }

  [[gnu::always_inline]] bool read_flags() {
    for (; block_ != level_.blocks; ++block_) {
      if (block_ == level_.own_block) continue;
      const std::size_t other = peer(level_, block_);
      const std::uint64_t flag = flag_of(other);
      if (!is_raised(flag)) return false;
      heard_ |= static_cast<std::uint8_t>(flag);
      if (box(other, level_.number, step_).digest != compared_) heard_ |= notice::disagrees;
    }
    return true;
  }

  /// Goes on to the next level or, after another rank's offer, repeats the step.
  [[gnu::noinline]] void climb() {
    if (level_.number + 1 != layout_.levels) {
      level_ = level_at(level_.number + 1, level_.width * layout_.fan);
      return raise_flag();
    }
    std::memcpy(box(rank_, 0, step_ + 1).small, box(rank_, 0, step_).small, sizeof(mailbox::small));
    begin_step(compared_, said_);
  }

  std::byte* memory_;
  team_layout layout_;
  std::size_t rank_;
  std::size_t size_;
  roster roster_;
  std::byte* private_;
  one_way_writer one_way_;
  std::uint64_t digest_ = 0;
  unsigned standing_ = 0;
  unsigned side_ = 0;     ///< Which of the two slots the last step published.
  unsigned traded_[2]{};  ///< For each side, whether a rank uses its partner's slot.
  std::uint64_t hops_ = 0;
  bool is_following_ = false;
  std::atomic<bool> may_read_peers_{true};

  // The step that is under way, or was last.
  std::uint64_t step_ = 0;
  std::uint64_t compared_ = 0;
  unsigned said_ = 0;
  unsigned heard_ = 0;
  level level_;
  std::size_t block_ = dyn;
};

}  // namespace coll::detail::shm
