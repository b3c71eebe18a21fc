// Folds the operands that a team points at. They are taken in rank order, in a grouping that follows from the size, the
// number of ranks and the tuning alone, so every rank gets the same bits in every call.
#pragma once

#include "coll/backend/fold.hpp"
#include "coll/backend/shm/team.hpp"

namespace coll::detail::shm {

/// Begins to claim the operand of `rank`, and returns its bit among a kernel's `claims`. The user's code claims
/// nothing.
inline std::uint64_t claim_operand(const team& ranks, const reducer& op, std::size_t rank, std::size_t bytes) {
  claim_lines(ranks.operands()[rank], op.type->is_users ? bytes : smaller(bytes, prefetch_bytes));
  return std::uint64_t{1} << rank % 64;
}

/// Writes the fold of all operands to each target that is not null.
inline void fold_for_all(const team& ranks, const reducer& op, std::size_t bytes, fold_scope) {
  std::uint64_t claims = 0;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank)
    if (rank != ranks.rank() && ranks.operands()[rank] == ranks.targets()[rank])
      claims |= claim_operand(ranks, op, rank, bytes);
  // This rank's own target comes first, since the others are copied from it.
  std::byte* first = ranks.targets()[ranks.rank()];
  bool is_folded = false;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank) {
    std::byte* const next = ranks.targets()[rank];
    if (next == nullptr || next == first) continue;
    if (first == nullptr) first = next;
    else if (std::exchange(is_folded, true)) copy_bytes(next, first, op.result_bytes(bytes));
    else op.fold(first, ranks.operands(), ranks.size(), bytes, ranks.size(), next, claims);
  }
  if (!is_folded) op.fold(first, ranks.operands(), ranks.size(), bytes, ranks.size(), nullptr, claims);
}

/// Folds operands that only this rank reads. It claims its partner's, since it fills that slot next.
inline void fold_cells(const team& ranks, const reducer& op, std::byte* result, std::size_t bytes,
                       std::byte* copy = nullptr) {
  const bool claims = ranks.partner() < ranks.size() && bytes > sizeof(mailbox::small);
  op.fold(result, ranks.operands(), ranks.size(), bytes, ranks.size(), copy,
          claims ? claim_operand(ranks, op, ranks.partner(), bytes) : 0);
}

/// Folds the inboxes of the first `count` ranks. `own` stands for this rank's, which is on its way to other cores. An
/// allreduce of two ranks `is_swap`.
inline void fold_inboxes(const team& ranks, const reducer& op, std::size_t count, const std::byte* own,
                         std::byte* result, std::size_t bytes, bool is_swap) {
  for (std::size_t rank = 0; rank != count; ++rank) {
    ranks.operands()[rank] = rank == ranks.rank() ? own : ranks.inbox(rank, bytes);
    if (rank != ranks.rank() && !is_swap) warm_up(ranks.operands()[rank], bytes);
  }
  if (is_swap) fold_cells(ranks, op, result, bytes);
  else op.fold(result, ranks.operands(), count, bytes, count);
}

inline void fold_prefixes(const team& ranks, const reducer& op, std::size_t bytes, fold_scope scope) {
  detail::fold_prefixes(op, {ranks.operands(), ranks.size()}, ranks.targets(), bytes, scope, ranks.scratch(1),
                        ranks.scratch(2));
}

}  // namespace coll::detail::shm
