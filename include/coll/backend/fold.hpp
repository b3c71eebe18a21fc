// What back ends do alike with operands that one rank has at hand.
#pragma once

#include "coll/backend/backend.hpp"
#include "coll/memory/copy.hpp"

namespace coll::detail {

/// Gives the output the result for a stretch of the input.
inline void write_result(const transfer& task, std::size_t offset, std::size_t bytes, const std::byte* result) {
  write(task.out.whole(), task.op.result_bytes(offset), task.op.result_bytes(bytes), result);
}

/// Writes to each target the fold of the operands before it, or up to it. A target may be its rank's operand. `before`
/// and `after` each have room for one carried operand.
inline void fold_prefixes(const reducer& op, std::span<const std::byte* const> operands, std::byte* const* targets,
                          std::size_t bytes, fold_scope scope, std::byte* before, std::byte* after) {
  for (std::size_t rank = 0; rank != operands.size(); ++rank, std::swap(before, after)) {
    const bool loads = rank == 0 || op.growth() != 1;
    if (loads) op.load(after, operands[rank], bytes);
    const std::array<const std::byte*, 2> pair{before, loads ? after : operands[rank]};
    if (rank != 0) op.carried().fold(after, pair.data(), 2, bytes * op.growth());
    if (const std::size_t count = operands_of(scope, rank, operands.size()); count != 0)
      op.finish(targets[rank], scope == fold_scope::inclusive ? after : before, bytes, count);
  }
}

}  // namespace coll::detail
