// The same-node collectives that combine data.
#pragma once

#include "coll/backend/shm/sliced_fold.hpp"

namespace coll::detail::shm {

/// Whether the slots can hold one unit for each rank.
inline bool can_reduce(const team& ranks, const reducer& op) { return op.type->unit <= ranks.layout().cell_bytes; }

/// Whether an allreduce is one step, in which every rank folds all the data.
inline bool folds_whole(const team& ranks, std::size_t bytes) {
  return bytes <= published_piece(ranks) && ranks.tuning.choose(tuned::allreduce, bytes) == algorithm::flat;
}

/// For elements too large for the slots. They go to MPI, but only once all ranks are known to have the same ones.
inline progress agree_and_decline(team& ranks, const cursor& at) {
  return at.steps == 0 ? ranks.arrive() : progress::declined;
}

/// Ranks publish their inputs, and each folds all that its result needs.
[[gnu::noinline]] inline progress flat_fold(team& ranks, const transfer& task, cursor& at) {
  const region& in = task.in.whole();
  const region& out = task.out.whole();
  const std::size_t me = ranks.rank();
  const std::size_t count = task.contributors(me, ranks.size());
  const bool is_wanted = ranks.size() > 1 && (task.scope == fold_scope::all ? task.root != me : me + 1 != ranks.size());
  const std::size_t unit = task.op.type->unit;
  const std::size_t most = smaller(task.is_allreduce() ? published_piece(ranks) : one_way_piece(ranks, in.bytes),
                                   task.op.operand_bytes(ranks.layout().slot_bytes));
  const std::size_t piece = in.bytes <= most ? in.bytes : larger(round_down(most, unit), unit);
  return stream(
      ranks, at, in.bytes, piece,
      [&](std::size_t offset) {
        if (is_wanted) publish(ranks, in, offset, piece, task.is_allreduce() ? flow::both_ways : flow::one_way);
      },
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(in.bytes, offset, piece);
        if (count == 0 || bytes == 0) return;
        std::byte* const result = ranks.target(out, task.op.result_bytes(offset));
        fold_inboxes(ranks, task.op, count, readable(in, offset, bytes, ranks.scratch()), result, bytes,
                     task.is_allreduce() && count == 2);
        write_result(task, offset, bytes, result);
      });
}

/// The bytes that the relays hold. 0 if not even one unit fits.
inline std::size_t butterfly_piece(const team& ranks, const reducer& op) {
  return round_down(ranks.layout().short_bytes / op.growth(), op.type->unit);
}

/// Passes on the fold of the blocks of one level, and keeps this rank's total so far in scratch memory.
inline void fold_level(team& ranks, const transfer& task, cursor& at, const level& here) {
  const std::size_t bytes =
      piece_length(task.in.whole().bytes, at.offset, butterfly_piece(ranks, task.op)) * task.op.growth();
  const reducer carried = task.op.carried();
  std::byte* const total = ranks.scratch(1);
  const bool is_last = here.number + 1 == ranks.layout().levels;
  ranks.collect(here, bytes);
  if (!is_last) carried.fold(ranks.relay(ranks.rank(), here.number + 1, bytes), ranks.operands(), here.blocks, bytes);
  // A prefix grows at its front, by the blocks before this rank's.
  std::size_t count = here.number == 0 ? operands_of(task.scope, here.own_block, 0) : here.own_block;
  if (task.scope == fold_scope::all) count = is_last ? here.blocks : 0;
  if (here.number == 0) at.part = 0;
  if (count == 0) return;
  if (at.part++ != 0) ranks.operands()[count++] = total;
  carried.fold(total, ranks.operands(), count, bytes);
}

/// Each piece rides on the levels of one step, so a rank reads few others at a time.
[[gnu::noinline]] inline progress butterfly_fold(team& ranks, const transfer& task, cursor& at) {
  const region& in = task.in.whole();
  const std::size_t piece = butterfly_piece(ranks, task.op);
  at.at_each_level = &fold_level;
  return stream(
      ranks, at, in.bytes, piece,
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(in.bytes, offset, piece);
        task.op.load(ranks.outbox(bytes * task.op.growth()), readable(in, offset, bytes, ranks.scratch()), bytes);
      },
      [&](std::size_t offset) {
        const std::size_t count = task.contributors(ranks.rank(), ranks.size());
        if (count == 0) return;
        const std::size_t bytes = piece_length(in.bytes, offset, piece);
        std::byte* const result = ranks.target(task.out.whole(), task.op.result_bytes(offset));
        task.op.finish(result, ranks.scratch(1), bytes, count);
        write_result(task, offset, bytes, result);
      });
}

/// The table's choice, or `sliced` where that cannot take the call.
inline algorithm choose_fold(const team& ranks, const transfer& task) {
  const reducer& op = task.op;
  if (ranks.size() == 1 || task.in.whole().bytes == 0) return algorithm::flat;
  const algorithm chosen = ranks.tuning.choose(operation_of(task), task.in.whole().bytes);
  if (chosen == algorithm::butterfly && butterfly_piece(ranks, op) == 0) return algorithm::sliced;
  if (chosen == algorithm::ring && (!op.type->commutative || sliced_fold::largest_ring_slice(ranks, op) == 0))
    return algorithm::sliced;
  // Wider results cannot be folded straight over their operands. Two ranks do best to move no results at all.
  if (chosen == algorithm::sliced && op.widens() && task.scope == fold_scope::all)
    return ranks.size() == 2 ? algorithm::flat : algorithm::two_shot;
  return chosen;
}

/// An allreduce, a reduce or a scan. Ranks that get no result leave their output alone.
[[gnu::noinline]] inline progress fold(team& ranks, const transfer& task, cursor& at) {
  if (!can_reduce(ranks, task.op)) return agree_and_decline(ranks, at);
  if (at.steps == 0) at.chosen = choose_fold(ranks, task);
  switch (at.chosen) {
    case algorithm::flat:
      return flat_fold(ranks, task, at);
    case algorithm::butterfly:
      return butterfly_fold(ranks, task, at);
    case algorithm::two_shot:
      return sliced_fold::two_shot(ranks, task, at);
    case algorithm::ring:
      return sliced_fold::ring(ranks, task, at);
    default:
      return sliced_fold::sliced(ranks, task, at);
  }
}

/// An allreduce in place of a few contiguous words, which is half of a short call that exchanges sizes.
inline progress fold_words(team& ranks, const transfer& task, cursor& at) {
  const region& words = task.in.whole();
  if (!folds_whole(ranks, words.bytes)) return fold(ranks, task, at);
  if (at.steps != 0) {
    fold_inboxes(ranks, task.op, ranks.size(), words.data, words.data, words.bytes, false);
    return progress::done;
  }
  std::memcpy(ranks.outbox(words.bytes), words.data, words.bytes);
  return ranks.arrive();
}

inline progress reduce_scatter(team& ranks, const transfer& task, cursor& at) {
  if (!can_reduce(ranks, task.op)) return agree_and_decline(ranks, at);
  const region& out = task.out.whole();
  const std::size_t length = task.op.operand_bytes(out.bytes);
  const cells table{ranks, smaller(cells{ranks, task.in, task.op.type->unit}.bytes(),
                                   task.op.operand_bytes(ranks.layout().slot_bytes))};
  return stream(
      ranks, at, length, table.bytes(), [&](std::size_t offset) { table.scatter(task.in, offset, flow::both_ways); },
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(length, offset, table.bytes());
        if (bytes == 0) return;
        for (std::size_t rank = 0; rank != ranks.size(); ++rank) ranks.operands()[rank] = table.from_rank(rank);
        ranks.operands()[ranks.rank()] = readable(task.in[ranks.rank()], offset, bytes, ranks.scratch());
        std::byte* const result = ranks.target(out, task.op.result_bytes(offset));
        fold_cells(ranks, task.op, result, bytes);
        write_result(task, offset, bytes, result);
      });
}

}  // namespace coll::detail::shm
