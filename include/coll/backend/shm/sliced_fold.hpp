// The folds of long buffers. These pass in chunks of one slice for each rank, with one meeting for each chunk.
#pragma once

#include "coll/backend/shm/fold.hpp"
#include "coll/backend/shm/move.hpp"

namespace coll::detail::shm {

class sliced_fold {
 public:
  /// Rank r folds slice r. That comes in cell r of each outbox, and its result goes back in the same cells. So each
  /// line crosses twice, and a rank writes only lines that it has just read.
  [[gnu::noinline]] static progress sliced(team& ranks, const transfer& task, cursor& at) {
    const sliced_fold job{ranks, task, largest_slice(ranks, task.op)};
    if (at.steps != 0) {
      ranks.keep_outbox();
      job.fold_own_slice(at.offset, nullptr);
      at.offset += job.chunk_;
    }
    job.fill_cells(at.offset, at.offset >= 2 * job.chunk_ && job.gets_result(ranks.rank()));
    return job.end_step(at);
  }

  /// The same, but rank r publishes its result once, in its own cell. In a step, a slot then has one writer or only
  /// readers, so short slices may lie side by side.
  [[gnu::noinline]] static progress two_shot(team& ranks, const transfer& task, cursor& at) {
    const sliced_fold job{ranks, task, largest_slice(ranks, task.op)};
    if (at.steps != 0) {
      job.take_results(at.offset, false);
      job.fold_own_slice(at.offset, ranks.outbox(job.span_) + ranks.rank() * job.cell_);
      at.offset += job.chunk_;
    }
    job.fill_cells(at.offset, false);
    return job.end_step(at);
  }

  /// Slice r sets out in the slot of rank r, and ranks r - 1, r - 2 and so on add theirs to it there. Each waits only
  /// for the next rank, and touches one slice at a time. The last one publishes the result, behind its own next slice.
  [[gnu::noinline]] static progress ring(team& ranks, const transfer& task, cursor& at) {
    const sliced_fold job{ranks, task, largest_ring_slice(ranks, task.op)};
    if (at.steps != 0) {
      if (at.part == 0) job.take_results(at.offset, true);
      if (at.offset < job.in_.bytes) {
        job.add_to_ring(at.offset, ++at.part);
        if (at.part + 1 != ranks.size()) return ranks.follow_next();
      }
      at.offset += job.chunk_;
      at.part = 0;
    }
    if (const std::size_t own = at.offset + ranks.rank() * job.slice_, bytes = job.bytes_at(own); bytes != 0)
      task.op.load(ranks.outbox(job.span_), readable(job.in_, own, bytes, ranks.scratch()), bytes);
    return job.end_step(at);
  }

  /// The most whose result a cell holds.
  static std::size_t largest_slice(const team& ranks, const reducer& op) {
    return op.operand_bytes(cells::largest(ranks, op.result_bytes(op.type->unit)));
  }

  /// 0 if not even one unit fits.
  static std::size_t largest_ring_slice(const team& ranks, const reducer& op) {
    const std::size_t room =
        smaller(ranks.layout().slot_bytes / (op.growth() + op.result_bytes(1)), cached_piece_bytes);
    return round_down(round_down(room, cache_line), op.type->unit);
  }

 private:
  sliced_fold(team& ranks, const transfer& task, std::size_t largest)
      : ranks_(ranks),
        task_(task),
        in_(task.in.whole()),
        out_(task.out.whole()),
        slice_(even_slice(divide_up(in_.bytes, ranks.size()), largest, task.op.type->unit)),
        chunk_(slice_ * ranks.size()),
        cell_(task.op.result_bytes(slice_)),
        span_(task.op.result_bytes(chunk_)) {}

  /// All chunks are equally full, or the first ranks would have more to fold.
  static std::size_t even_slice(std::size_t share, std::size_t largest, std::size_t unit) {
    return smaller(largest, round_up(round_up(divide_up(share, divide_up(share, largest)), cache_line), unit));
  }

  [[nodiscard]] progress end_step(const cursor& at) const {
    return at.offset < in_.bytes + chunk_ ? ranks_.arrive() : progress::done;
  }

  [[nodiscard]] bool gets_result(std::size_t rank) const { return task_.contributors(rank, ranks_.size()) != 0; }
  [[nodiscard]] std::size_t bytes_at(std::size_t offset) const { return piece_length(in_.bytes, offset, slice_); }

  /// Puts the input of the chunk `at` in each other rank's cell, which may hold the result of two chunks before.
  [[gnu::noinline]] void fill_cells(std::size_t at, bool has_result) const {
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      if (rank == ranks_.rank()) continue;
      std::byte* const cell = ranks_.outbox(span_) + rank * cell_;
      const std::size_t offset = at + rank * slice_;
      const std::size_t taken = has_result ? bytes_at(offset - 2 * chunk_) : 0;
      take_and_refill(cell, {&out_, task_.op.result_bytes(offset - 2 * chunk_), task_.op.result_bytes(taken)},
                      {&in_, offset, bytes_at(offset)});
    }
  }

  /// The result goes to `published`, or else back to the cells.
  [[gnu::noinline]] void fold_own_slice(std::size_t at, std::byte* published) const {
    const std::size_t me = ranks_.rank();
    const std::size_t offset = at + me * slice_;
    const std::size_t bytes = bytes_at(offset);
    if (bytes == 0) return;
    std::byte* const result = gets_result(me) ? ranks_.target(out_, task_.op.result_bytes(offset)) : nullptr;
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      std::byte* const cell = ranks_.inbox(rank, span_) + me * cell_;
      ranks_.operands()[rank] = rank == me ? readable(in_, offset, bytes, ranks_.scratch()) : cell;
      ranks_.targets()[rank] = rank == me ? result : gets_result(rank) ? cell : nullptr;
    }
    if (published == nullptr) task_.kind->fold_to_targets(ranks_, task_.op, bytes, task_.scope);
    else if (task_.is_allreduce()) fold_cells(ranks_, task_.op, result, bytes, published);
    else fold_cells(ranks_, task_.op, result != nullptr ? result : published, bytes);
    if (result != nullptr) write_result(task_, offset, bytes, result);
  }

  /// Of the chunk before `at`, from the ranks that have published them. Each rank begins with another.
  [[gnu::noinline]] void take_results(std::size_t at, bool is_ring) const {
    const std::size_t size = ranks_.size();
    for (std::size_t turn = 1; at != 0 && gets_result(ranks_.rank()) && turn != size; ++turn) {
      const std::size_t rank = (ranks_.rank() + turn) % size;
      const std::size_t offset = at - chunk_ + (is_ring ? (rank + size - 1) % size : rank) * slice_;
      write_result(task_, offset, bytes_at(offset), ranks_.inbox(rank, span_) + (is_ring ? carried() : rank * cell_));
    }
  }

  [[nodiscard]] std::size_t carried() const { return slice_ * task_.op.growth(); }

  void add_to_ring(std::size_t at, std::size_t hop) const {
    const reducer& op = task_.op;
    const std::size_t owner = (ranks_.rank() + hop) % ranks_.size();
    const std::size_t offset = at + owner * slice_;
    const std::size_t bytes = bytes_at(offset);
    if (bytes == 0) return;
    std::byte* const total = ranks_.inbox(owner, span_);
    const std::byte* own = readable(in_, offset, bytes, ranks_.scratch());
    if (op.growth() != 1) op.load(ranks_.scratch(1), std::exchange(own, ranks_.scratch(1)), bytes);
    ranks_.operands()[0] = total;
    ranks_.operands()[1] = own;
    op.carried().fold(total, ranks_.operands(), 2, bytes * op.growth(), 1, nullptr,
                      claim_operand(ranks_, op, 0, bytes));
    if (hop + 1 != ranks_.size()) return;
    std::byte* const result = ranks_.outbox(span_) + carried();
    op.finish(result, total, bytes, ranks_.size());
    write_result(task_, offset, bytes, result);
  }

  team& ranks_;
  const transfer& task_;
  const region& in_;
  const region& out_;
  std::size_t slice_;
  std::size_t chunk_;
  std::size_t cell_;  ///< Room for the result of a slice.
  std::size_t span_;  ///< The same for a chunk.
};

}  // namespace coll::detail::shm
