// Where things lie in the shared memory of a node's ranks.
#pragma once

#include "coll/backend/limits.hpp"
#include "coll/backend/shm/roster.hpp"
#include "coll/memory/byte_copy.hpp"

namespace coll::detail::shm {

/// What one rank hands to another in a step of a long transfer. It stays in the nearest caches.
inline constexpr std::size_t cached_piece_bytes = 65536;

/// What a rank publishes at one level of one step. A payload that fits travels in the flag's own cache line.
struct alignas(line_bytes) mailbox {
  static constexpr unsigned notice_bits = 8;

  std::atomic<std::uint64_t> flag;  ///< The step, above the notices.
  std::uint64_t digest;
  std::byte small[48];
};

/// Counts the slices of all assisted folds so far. That of the first block serves all ranks.
struct alignas(line_bytes) shared_work {
  std::atomic<std::uint64_t> claimed;
  std::atomic<std::uint64_t> folded;
};

/// How often a rank has told the rank before it that it may go on.
struct alignas(line_bytes) hop_count {
  std::atomic<std::uint64_t> value;
};

/// Each rank owns one block, whose pages it allocates itself. It holds the rank's roster entry, a `shared_work`, a
/// `hop_count`, two mailboxes for each level, and two slots. Above level 0, a mailbox is followed by a relay for a
/// short payload.
struct team_layout {
  static constexpr std::size_t relay_bytes = 2048;
  static constexpr std::size_t most_ranks = 4096;
  static constexpr std::size_t hops_offset = sizeof(roster_entry) + sizeof(shared_work);

  team_layout(std::size_t size, const limits& bounds)
      : fan(smaller(bounds.fan, size)),
        slot_bytes(
            round_up(larger(smaller(size * cached_piece_bytes, bounds.slot_bytes), size * cache_line), line_bytes)),
        cell_bytes(round_down(slot_bytes / size, cache_line)),
        short_bytes(smaller(relay_bytes, slot_bytes)) {
    for (std::size_t reach = fan; reach < size; reach *= fan) ++levels;
    const std::size_t page = os::page_bytes();
    slots_offset = round_up(mailbox_offset(levels, 0), page);
    block_bytes = round_up(slots_offset + 2 * slot_bytes, page);
  }

  static std::size_t mailbox_offset(std::size_t level, std::uint64_t step) {
    constexpr std::size_t first = hops_offset + sizeof(hop_count);
    if (level == 0) return first + step % 2 * sizeof(mailbox);
    return first + 2 * sizeof(mailbox) + (2 * (level - 1) + step % 2) * (sizeof(mailbox) + relay_bytes);
  }

  std::size_t fan;
  std::size_t slot_bytes;
  std::size_t cell_bytes;   ///< One rank's share of a slot.
  std::size_t short_bytes;  ///< Up to here the steps of a call cost more than its data.
  std::size_t levels = 1;
  std::size_t slots_offset = 0;
  std::size_t block_bytes = 0;
};

}  // namespace coll::detail::shm
