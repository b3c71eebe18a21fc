// Folds the operands that a team points at. They are always taken in rank order, in a grouping that follows from the
// size and the number of ranks alone, so every rank gets the same bits in every call.
#pragma once

#include "coll/backend/shm/team.hpp"

namespace coll::detail::shm {

/// Where a kernel can write a stretch of `out`. A `write` from there completes it, and costs nothing if that is `out`.
inline std::byte* target(const team& ranks, const region& out, std::size_t offset) {
  return out.direct() ? out.address(offset) : ranks.scratch();
}

/// Folds all operands into a stretch of `out`.
inline void fold_into(const team& ranks, const reducer& op, const region& out, std::size_t offset, std::size_t bytes) {
  std::byte* const result = target(ranks, out, offset);
  op.fold(result, ranks.operands(), ranks.size(), bytes, ranks.size());
  write(out, offset, bytes, result);
}

/// Folds the inboxes of the first `count` ranks. `own` stands for this rank's, which is on its way to other cores.
inline void fold_inboxes(const team& ranks, const reducer& op, std::size_t count, const std::byte* own,
                         std::byte* result, std::size_t bytes) {
  for (std::size_t rank = 0; rank != count; ++rank) {
    ranks.operands()[rank] = rank == ranks.rank() ? own : ranks.inbox(rank, bytes);
    if (rank != ranks.rank()) warm_up(ranks.operands()[rank], bytes);
  }
  op.fold(result, ranks.operands(), count, bytes, count);
}

/// Writes the fold of all operands to each target that is not null.
inline void fold_for_all(const team& ranks, const reducer& op, std::size_t bytes, fold_scope) {
  // This rank's own target comes first, since the others are copied from it.
  std::byte* first = ranks.targets()[ranks.rank()];
  bool is_folded = false;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank) {
    std::byte* const next = ranks.targets()[rank];
    if (next == nullptr || next == first) continue;
    if (first == nullptr) first = next;
    else if (std::exchange(is_folded, true)) copy_bytes(next, first, bytes);
    else op.fold(first, ranks.operands(), ranks.size(), bytes, ranks.size(), next);
  }
  if (!is_folded) op.fold(first, ranks.operands(), ranks.size(), bytes, ranks.size());
}

/// Writes to each target the fold of the operands before it, or up to it. A target may be its rank's operand.
inline void fold_prefixes(const team& ranks, const reducer& op, std::size_t bytes, fold_scope scope) {
  std::byte* before = ranks.scratch(1);
  std::byte* after = ranks.scratch(2);
  for (std::size_t rank = 0; rank != ranks.size(); ++rank, std::swap(before, after)) {
    const bool loads = rank == 0 || op.growth() != 1;
    if (loads) op.load(after, ranks.operands()[rank], bytes);
    const std::array<const std::byte*, 2> pair{before, loads ? after : ranks.operands()[rank]};
    if (rank != 0) op.carried().fold(after, pair.data(), 2, bytes * op.growth());
    if (const std::size_t count = operands_of(scope, rank, ranks.size()); count != 0)
      op.finish(ranks.targets()[rank], scope == fold_scope::inclusive ? after : before, bytes, count);
  }
}

}  // namespace coll::detail::shm
