// Folds the operands that a team points at. They are always taken in rank order, in a grouping that follows from the
// size and the number of ranks alone, so every rank gets the same bits in every call.
#pragma once

#include "coll/backend/shm/team.hpp"

namespace coll::detail::shm {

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

/// Calls `fold` strip by strip, and claims ahead those operands whose lines this rank writes next: its targets, and
/// what lies in its partner's slot. The operands and targets are used up.
[[gnu::noinline]] inline void fold_in_strips(const team& ranks, const reducer& op, std::size_t bytes,
                                             targeted_fold fold = &fold_for_all, fold_scope scope = fold_scope::all) {
  const std::byte** const operands = ranks.operands();
  std::byte** const targets = ranks.targets();
  const auto claim = [&](std::size_t offset, std::size_t length) {
    for (std::size_t rank = 0; length != 0 && rank != ranks.size(); ++rank)
      if (ranks.is_partner(rank) || (rank != ranks.rank() && operands[rank] == targets[rank]))
        claim_lines(operands[rank] + offset, length);
  };
  const std::size_t strip = strip_bytes(op.type->unit);
  claim(0, smaller(strip, bytes));
  for (; bytes > strip; bytes -= strip) {
    claim(strip, smaller(strip, bytes - strip));
    fold(ranks, op, strip, scope);
    for (std::size_t rank = 0; rank != ranks.size(); ++rank) {
      operands[rank] += strip;
      if (targets[rank] != nullptr) targets[rank] += strip;
    }
  }
  fold(ranks, op, bytes, scope);
}

/// The same into one result.
inline void fold_in_strips(const team& ranks, const reducer& op, std::size_t bytes, std::byte* result) {
  std::fill_n(ranks.targets(), ranks.size(), nullptr);
  ranks.targets()[ranks.rank()] = result;
  fold_in_strips(ranks, op, bytes);
}

/// Folds the inboxes of the first `count` ranks. `own` stands for this rank's, which is on its way to other cores. An
/// allreduce of two ranks `is_swap`: each is the only reader of the slot that it fills next.
inline void fold_inboxes(const team& ranks, const reducer& op, std::size_t count, const std::byte* own,
                         std::byte* result, std::size_t bytes, bool is_swap) {
  const bool claims = is_swap && bytes > sizeof(mailbox::small);
  for (std::size_t rank = 0; rank != count; ++rank) {
    ranks.operands()[rank] = rank == ranks.rank() ? own : ranks.inbox(rank, bytes);
    if (rank != ranks.rank() && !claims) warm_up(ranks.operands()[rank], bytes);
  }
  if (claims) fold_in_strips(ranks, op, bytes, result);
  else op.fold(result, ranks.operands(), count, bytes, count);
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
