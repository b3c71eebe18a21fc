// The same-node collectives that combine data.
#pragma once

#include "coll/transport/node/fold.hpp"
#include "coll/transport/node/move.hpp"

namespace coll::detail::node {

/// Whether the slots can hold one unit for each rank.
inline bool can_reduce(const team& ranks, const reducer& op) {
  return op.type->unit <= 64 || cells::largest(ranks, op.type->unit) != 0;
}

/// Whether an allreduce is best done in one step, in which every rank folds all the data.
inline bool folds_whole(const team& ranks, std::size_t bytes) {
  const team_layout& layout = ranks.layout();
  return layout.levels == 1 && bytes <= smaller(layout.slot_bytes, 32768) &&
         bytes * (larger(ranks.size(), 2) - 2) <= 8192;
}

/// An allreduce of contiguous data for which `folds_whole` holds. It takes the step that `fold` would.
inline void fold_at_once(team& ranks, const reducer& op, const void* in, void* out, std::size_t bytes,
                         unsigned notices = 0) {
  copy_bytes(ranks.outbox(bytes), static_cast<const std::byte*>(in), bytes);
  ranks.meet(notices);
  fold_inboxes(ranks, op, ranks.size(), static_cast<const std::byte*>(in), static_cast<std::byte*>(out), bytes);
}

/// Ranks show their inputs, and each folds all that its result needs.
inline void fold_shown(team& ranks, const fold_task& task) {
  const std::size_t me = ranks.rank();
  const std::size_t count = task.contributors(me, ranks.size());
  const bool is_wanted = task.scope == fold_scope::all ? task.root != me : me + 1 != ranks.size();
  const std::size_t piece =
      task.in.bytes <= shown_piece(ranks) ? task.in.bytes : round_down(shown_piece(ranks), task.op.type->unit);
  stream(
      ranks, task.in.bytes, piece,
      [&](std::size_t offset) {
        if (is_wanted) show(ranks, task.in, offset, piece, task.is_allreduce() ? flow::both_ways : flow::one_way);
      },
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(task.in.bytes, offset, piece);
        if (count == 0 || bytes == 0) return;
        std::byte* const result = target(ranks, task.out, offset);
        fold_inboxes(ranks, task.op, count, operand(ranks, task.in, offset, bytes), result, bytes);
        write(task.out, offset, bytes, result);
      });
}

/// A short fold rides on the levels of one step: each level passes on the fold of the blocks that it has heard.
inline void fold_by_levels(team& ranks, const fold_task& task) {
  const std::size_t bytes = task.in.bytes;
  const std::size_t carried_bytes = bytes * task.op.growth();
  const reducer carried = task.op.carried();
  std::byte* const total = ranks.scratch(1);
  bool has_total = false;
  task.op.load(ranks.outbox(carried_bytes), operand(ranks, task.in, 0, bytes), bytes);
  ranks.meet(0, [&](const hearing& at) {
    const bool is_last = at.level + 1 == ranks.layout().levels;
    ranks.collect(at, carried_bytes);
    if (!is_last)
      carried.fold(ranks.relay(ranks.rank(), at.level + 1, carried_bytes), ranks.operands(), at.blocks, carried_bytes);
    // A prefix grows at its front, by the blocks before this rank's.
    std::size_t count = at.level == 0 ? operands_of(task.scope, at.own_block, 0) : at.own_block;
    if (task.scope == fold_scope::all) count = is_last ? at.blocks : 0;
    has_total = has_total && at.level != 0;
    if (count == 0) return;
    if (std::exchange(has_total, true)) ranks.operands()[count++] = total;
    carried.fold(total, ranks.operands(), count, carried_bytes);
  });
  if (const std::size_t count = task.contributors(ranks.rank(), ranks.size()); count != 0) {
    std::byte* const result = target(ranks, task.out, 0);
    task.op.finish(result, total, bytes, count);
    write(task.out, 0, bytes, result);
  }
}

/// A long buffer passes in chunks, one step each, and rank r folds slice r of each chunk. A slice comes in cell r of an
/// outbox, and its result goes back in the same cell. So each rank writes only lines that it has just read.
class sliced_fold {
 public:
  sliced_fold(team& ranks, const fold_task& task)
      : ranks_(ranks),
        task_(task),
        slice_(even_slice(ranks, task.in.bytes, task.op.type->unit)),
        chunk_(slice_ * ranks.size()) {}

  void run() const {
    trade_cells(0);
    for (std::size_t at = 0; at < task_.in.bytes + chunk_; at += chunk_) {
      ranks_.meet();
      ranks_.keep_outbox();
      fold_own_slice(at + ranks_.rank() * slice_);
      trade_cells(at + chunk_);
    }
  }

 private:
  /// All chunks are equally full, or the first ranks would have more to fold.
  static std::size_t even_slice(const team& ranks, std::size_t bytes, std::size_t unit) {
    const std::size_t largest = cells::largest(ranks, unit);
    const std::size_t share = divide_up(bytes, ranks.size());
    return smaller(largest, round_up(round_up(divide_up(share, divide_up(share, largest)), cache_line), unit));
  }

  [[nodiscard]] bool gets_result(std::size_t rank) const { return task_.contributors(rank, ranks_.size()) != 0; }

  /// In each other rank's cell, replaces the result of two chunks before by the input of the chunk `at`.
  void trade_cells(std::size_t at) const {
    const bool has_result = at >= 2 * chunk_ && gets_result(ranks_.rank());
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      if (rank == ranks_.rank()) continue;
      std::byte* const cell = ranks_.outbox(chunk_) + rank * slice_;
      const std::size_t offset = at + rank * slice_;
      if (has_result) write(task_.out, offset - 2 * chunk_, bytes_at(offset - 2 * chunk_), cell);
      read(task_.in, offset, bytes_at(offset), cell);
    }
  }

  [[nodiscard]] std::size_t bytes_at(std::size_t offset) const { return piece_length(task_.in.bytes, offset, slice_); }

  void fold_own_slice(std::size_t offset) const {
    const std::size_t me = ranks_.rank();
    const std::size_t bytes = bytes_at(offset);
    if (bytes == 0) return;
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      std::byte* const cell = ranks_.inbox(rank, chunk_) + me * slice_;
      ranks_.operands()[rank] = rank == me ? operand(ranks_, task_.in, offset, bytes) : cell;
      ranks_.targets()[rank] = !gets_result(rank) ? nullptr : rank == me ? target(ranks_, task_.out, offset) : cell;
    }
    fold_to_targets(ranks_, task_, bytes);
    if (gets_result(me)) write(task_.out, offset, bytes, ranks_.targets()[me]);
  }

  team& ranks_;
  const fold_task& task_;
  std::size_t slice_;
  std::size_t chunk_;
};

inline void fold(team& ranks, const fold_task& task) {
  const std::size_t bytes = task.in.bytes;
  // Slicing moves the data out and back. Between two ranks, a reduce or a scan need only move it one way.
  if (bytes == 0 || folds_whole(ranks, bytes) || (ranks.size() <= 2 && !task.is_allreduce())) fold_shown(ranks, task);
  else if (ranks.layout().levels > 1 && bytes * task.op.growth() <= ranks.layout().short_bytes)
    fold_by_levels(ranks, task);
  else sliced_fold{ranks, task}.run();
}

inline void reduce_scatter(team& ranks, const partition& in, const region& out, const reducer& op) {
  const cells table{ranks, in, op.type->unit};
  const region own = in[ranks.rank()];
  stream(
      ranks, out.bytes, table.bytes(), [&](std::size_t offset) { table.deal(in, offset, flow::both_ways); },
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(out.bytes, offset, table.bytes());
        if (bytes == 0) return;
        for (std::size_t rank = 0; rank != ranks.size(); ++rank) ranks.operands()[rank] = table.from_rank(rank);
        ranks.operands()[ranks.rank()] = operand(ranks, own, offset, bytes);
        fold_into(ranks, op, out, offset, bytes);
      });
}

}  // namespace coll::detail::node
