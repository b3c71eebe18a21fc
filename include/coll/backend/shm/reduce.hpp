// The same-node collectives that combine data.
#pragma once

#include "coll/backend/shm/fold.hpp"
#include "coll/backend/shm/move.hpp"

namespace coll::detail::shm {

/// Whether the slots can hold one unit for each rank.
inline bool can_reduce(const team& ranks, const reducer& op) {
  return op.type->unit <= 64 || cells::largest(ranks, op.type->unit) != 0;
}

/// Whether a fold is best done in one step, in which every rank folds all the data.
inline bool folds_whole(const team& ranks, std::size_t bytes) {
  constexpr std::size_t most_from_one_peer = 32768;
  constexpr std::size_t most_from_further_peers = 8192;
  const team_layout& layout = ranks.layout();
  return layout.levels == 1 && bytes <= smaller(layout.slot_bytes, most_from_one_peer) &&
         bytes * (larger(ranks.size(), 2) - 2) <= most_from_further_peers;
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
  const bool is_one_piece = in.bytes <= ranks.layout().short_bytes || (task.is_allreduce() && ranks.size() > 1);
  const std::size_t piece = is_one_piece ? in.bytes : larger(round_down(one_way_piece(ranks, in.bytes), unit), unit);
  return stream(
      ranks, at, in.bytes, piece,
      [&](std::size_t offset) {
        if (is_wanted) publish(ranks, in, offset, piece, task.is_allreduce() ? flow::both_ways : flow::one_way);
      },
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(in.bytes, offset, piece);
        if (count == 0 || bytes == 0) return;
        std::byte* const result = target(ranks, out, offset);
        fold_inboxes(ranks, task.op, count, readable(in, offset, bytes, ranks.scratch()), result, bytes);
        write(out, offset, bytes, result);
      });
}

/// Passes on the fold of the blocks of one level, and keeps this rank's total so far in scratch memory.
inline void fold_level(team& ranks, const transfer& task, cursor& at, const level& here) {
  const std::size_t bytes = task.in.whole().bytes * task.op.growth();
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

/// A short fold rides on the levels of one step.
[[gnu::noinline]] inline progress butterfly_fold(team& ranks, const transfer& task, cursor& at) {
  const std::size_t bytes = task.in.whole().bytes;
  if (at.steps == 0) {
    task.op.load(ranks.outbox(bytes * task.op.growth()), readable(task.in.whole(), 0, bytes, ranks.scratch()), bytes);
    at.at_each_level = &fold_level;
    return ranks.arrive();
  }
  if (const std::size_t count = task.contributors(ranks.rank(), ranks.size()); count != 0) {
    std::byte* const result = target(ranks, task.out.whole(), 0);
    task.op.finish(result, ranks.scratch(1), bytes, count);
    write(task.out.whole(), 0, bytes, result);
  }
  return progress::done;
}

/// A long buffer passes in chunks, one step each, and rank r folds slice r of each chunk. A slice comes in cell r of an
/// outbox, and its result goes back in the same cell. So each rank writes only lines that it has just read.
class sliced_fold {
 public:
  [[gnu::noinline]] static progress run(team& ranks, const transfer& task, cursor& at) {
    return sliced_fold{ranks, task}.step(at);
  }

 private:
  sliced_fold(team& ranks, const transfer& task)
      : ranks_(ranks),
        task_(task),
        in_(task.in.whole()),
        out_(task.out.whole()),
        slice_(even_slice(ranks, in_.bytes, task.op.type->unit)),
        chunk_(slice_ * ranks.size()) {}

  progress step(cursor& at) const {
    if (at.steps != 0) {
      ranks_.keep_outbox();
      fold_own_slice(at.offset + ranks_.rank() * slice_);
      at.offset += chunk_;
    }
    trade_cells(at.offset);
    return at.offset < in_.bytes + chunk_ ? ranks_.arrive() : progress::done;
  }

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
    // A strip is still in the nearest cache when it is refilled. Other layouts would pay for each strip.
    const std::size_t strip = in_.direct() && out_.direct() ? 8192 : slice_;
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      if (rank == ranks_.rank()) continue;
      std::byte* const cell = ranks_.outbox(chunk_) + rank * slice_;
      const std::size_t offset = at + rank * slice_;
      for (std::size_t within = 0; within < slice_; within += strip) {
        const auto bytes = [&](std::size_t start) { return piece_length(bytes_at(start), within, strip); };
        if (has_result) write(out_, offset - 2 * chunk_ + within, bytes(offset - 2 * chunk_), cell + within);
        read(in_, offset + within, bytes(offset), cell + within);
      }
    }
  }

  [[nodiscard]] std::size_t bytes_at(std::size_t offset) const { return piece_length(in_.bytes, offset, slice_); }

  void fold_own_slice(std::size_t offset) const {
    const std::size_t me = ranks_.rank();
    const std::size_t bytes = bytes_at(offset);
    if (bytes == 0) return;
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      std::byte* const cell = ranks_.inbox(rank, chunk_) + me * slice_;
      ranks_.operands()[rank] = rank == me ? readable(in_, offset, bytes, ranks_.scratch()) : cell;
      ranks_.targets()[rank] = !gets_result(rank) ? nullptr : rank == me ? target(ranks_, out_, offset) : cell;
    }
    task_.kind->fold_to_targets(ranks_, task_.op, bytes, task_.scope);
    if (gets_result(me)) write(out_, offset, bytes, ranks_.targets()[me]);
  }

  team& ranks_;
  const transfer& task_;
  const region& in_;
  const region& out_;
  std::size_t slice_;
  std::size_t chunk_;
};

/// An allreduce, a reduce or a scan. Ranks that get no result leave their output alone.
[[gnu::noinline]] inline progress fold(team& ranks, const transfer& task, cursor& at) {
  const std::size_t bytes = task.in.whole().bytes;
  if (!can_reduce(ranks, task.op)) return agree_and_decline(ranks, at);
  // Slicing moves the data out and back. Between two ranks, a reduce or a scan need only move it one way.
  const bool flows_one_way = ranks.size() == 1 || (ranks.size() == 2 && !task.is_allreduce());
  if (bytes == 0 || folds_whole(ranks, bytes) || flows_one_way) return flat_fold(ranks, task, at);
  if (ranks.layout().levels > 1 && bytes * task.op.growth() <= ranks.layout().short_bytes)
    return butterfly_fold(ranks, task, at);
  return sliced_fold::run(ranks, task, at);
}

/// An allreduce in place of a few contiguous words, which is half of a short call that exchanges sizes.
inline progress fold_words(team& ranks, const transfer& task, cursor& at) {
  const region& words = task.in.whole();
  if (!folds_whole(ranks, words.bytes)) return fold(ranks, task, at);
  if (at.steps != 0) {
    fold_inboxes(ranks, task.op, ranks.size(), words.data, words.data, words.bytes);
    return progress::done;
  }
  std::memcpy(ranks.outbox(words.bytes), words.data, words.bytes);
  return ranks.arrive();
}

inline progress reduce_scatter(team& ranks, const transfer& task, cursor& at) {
  if (!can_reduce(ranks, task.op)) return agree_and_decline(ranks, at);
  const region& out = task.out.whole();
  const cells table{ranks, task.in, task.op.type->unit};
  return stream(
      ranks, at, out.bytes, table.bytes(), [&](std::size_t offset) { table.scatter(task.in, offset, flow::both_ways); },
      [&](std::size_t offset) {
        const std::size_t bytes = piece_length(out.bytes, offset, table.bytes());
        if (bytes == 0) return;
        for (std::size_t rank = 0; rank != ranks.size(); ++rank) ranks.operands()[rank] = table.from_rank(rank);
        ranks.operands()[ranks.rank()] = readable(task.in[ranks.rank()], offset, bytes, ranks.scratch());
        fold_into(ranks, task.op, out, offset, bytes);
      });
}

}  // namespace coll::detail::shm
