// Reductions whose operands are narrower than their partial results: half precision, and wider outputs.
//
// MPI's own algorithms pass partial results on. Here operands go straight to the rank that folds them, all at once and
// in rank order, so nothing but operands and final results is ever sent.
#pragma once

#include "coll/backend/fold.hpp"
#include "coll/backend/mpi/batch.hpp"

namespace coll::detail::mpi {

class direct_fold {
 public:
  /// Leaves the transfer to `Otherwise` where MPI would send less.
  template <bool (*Otherwise)(batch&, const transfer&, cursor&)>
  static bool or_else(batch& calls, const transfer& task, cursor& at) {
    const way chosen = task.op.growth() != 1 ? choose(calls, task) : way::none;
    return chosen != way::none ? run(calls, task, at, chosen) : Otherwise(calls, task, at);
  }

 private:
  /// Who folds what.
  enum class way : std::uint8_t {
    none,
    own,    ///< Each rank folds its own result.
    sliced  ///< Each rank folds one slice of all results, and sends it on in a second round.
  };

  /// From facts that all ranks share.
  [[gnu::noinline]] static way choose(const batch& calls, const transfer& task) {
    // Up to here, whole operands for every rank are fewer bytes than a ring's partial results.
    constexpr std::size_t few_ranks = 3;
    const group& ranks = calls.ranks();
    const bool scatters = task.kind->id == transfer_kind::reduce_scatter;
    const std::size_t share = task.in.start(scatters ? ranks.size : 1) / ranks.size;
    const bool is_long = share >= ranks.bounds.least_lane_bytes;
    // A ring's partial results leave a node once in each round, but operands and results once for each of its ranks.
    const bool spares_network = ranks.crowd * (1 + task.op.result_bytes(1)) <= 2 * task.op.growth();
    if (!scatters && is_long && ranks.size > 2 && spares_network && calls.may_pause()) return way::sliced;
    // A rank with far more than its share would have to receive more than the root of a tree.
    const bool is_spread = scatters && is_long && task.in.longest() / 2 <= share * task.op.growth();
    return ranks.size <= few_ranks || is_spread ? way::own : way::none;
  }

  /// Each chunk takes two rounds.
  [[gnu::noinline]] static bool run(batch& calls, const transfer& task, cursor& at, way chosen) {
    const direct_fold job{calls, task, at.offset, chosen == way::sliced};
    if (job.piece_ == 0) return true;
    calls.pause();
    if (at.steps++ % 2 == 0) return job.trade_operands(), false;
    job.fold();
    return (at.offset += job.piece_ * (job.is_sliced_ ? job.size_ : 1)) >= job.length_;
  }

  direct_fold(batch& calls, const transfer& task, std::size_t offset, bool is_sliced)
      : calls_(calls), task_(task), offset_(offset), is_sliced_(is_sliced) {}

  /// All chunks are equally full. A call that may not pause has only one.
  [[nodiscard]] std::size_t plan_piece() const {
    const limits& bounds = calls_.ranks().bounds;
    const std::size_t share = is_sliced_ ? divide_up(length_, size_) : length_;
    const std::size_t most =
        smaller(bounds.lane_bytes, larger(bounds.chunk_bytes / op_.result_bytes(size_), bounds.least_lane_bytes));
    return round_up(share > most && calls_.may_pause() ? divide_up(share, divide_up(share, most)) : share,
                    op_.type->unit);
  }

  /// Two pointers and a cell for each rank, then room for two carried pieces if the results are to travel.
  [[nodiscard]] std::byte* take_memory() const {
    const std::size_t room = is_sliced_ ? 2 * piece_ * op_.growth() : 0;
    return calls_.scratch(2 * size_ * sizeof(std::byte*) + (operands_of(me_) != 0 ? size_ * cell_bytes_ + room : 0));
  }

  [[nodiscard]] std::byte* cell(std::size_t rank) const {
    return memory_ + 2 * size_ * sizeof(std::byte*) + rank * cell_bytes_;
  }

  [[nodiscard]] std::size_t operands_of(std::size_t folder) const {
    return is_sliced_ ? size_ : task_.contributors(folder, size_);
  }
  [[nodiscard]] std::size_t start_of(std::size_t folder) const { return offset_ + (is_sliced_ ? folder * piece_ : 0); }

  /// What this rank's input has for `folder` in this chunk.
  [[nodiscard, gnu::noinline]] region operand_for(std::size_t folder) const {
    const region all = task_.kind->id == transfer_kind::reduce_scatter ? task_.in[folder] : task_.in.whole();
    return all.window(smaller(start_of(folder), all.bytes), piece_length(all.bytes, start_of(folder), piece_));
  }

  void trade_operands() const {
    const std::size_t bytes = operand_for(me_).bytes;
    for (std::size_t distance = 1; distance != size_; ++distance) {
      const std::size_t from = (me_ + size_ - distance) % size_;
      const std::size_t to = (me_ + distance) % size_;
      if (bytes != 0 && from < operands_of(me_)) calls_.receive(cell(from), bytes, from);
      if (const region sent = operand_for(to); sent.bytes != 0 && me_ < operands_of(to))
        calls_.send(calls_.source(sent, 0, sent.bytes), sent.bytes, to);
    }
  }

  void fold() const {
    const region own = operand_for(me_);
    const region& out = task_.out.whole();
    const std::size_t count = operands_of(me_);
    const std::size_t bytes = op_.result_bytes(own.bytes);
    auto** const operands = reinterpret_cast<const std::byte**>(memory_);
    auto** const results = reinterpret_cast<std::byte**>(memory_) + size_;
    if (bytes != 0 && count != 0) {
      const bool is_prefix = is_sliced_ && task_.scope != fold_scope::all;
      std::byte* const result = gets_result(me_) && calls_.is_zero_copy(out.direct())
                                    ? out.address(op_.result_bytes(start_of(me_)))
                                    : cell(me_);
      for (std::size_t rank = 0; rank != size_; ++rank) {
        operands[rank] = rank == me_ ? readable(own, 0, own.bytes, cell(me_)) : cell(rank);
        results[rank] = is_prefix && rank != me_ ? cell(rank) : result;
      }
      if (is_prefix)
        fold_prefixes(op_, {operands, size_}, results, own.bytes, task_.scope, cell(size_),
                      cell(size_) + piece_ * op_.growth());
      else op_.fold(result, operands, count, own.bytes, count);
      if (gets_result(me_)) write_result(task_, start_of(me_), own.bytes, result);
    }
    for (std::size_t distance = 1; is_sliced_ && distance != size_; ++distance) {
      const std::size_t from = (me_ + size_ - distance) % size_;
      const std::size_t to = (me_ + distance) % size_;
      if (const std::size_t due = op_.result_bytes(operand_for(from).bytes); due != 0 && gets_result(me_))
        calls_.receive(calls_.target(out, op_.result_bytes(start_of(from)), due), due, from);
      if (bytes != 0 && gets_result(to)) calls_.send(results[to], bytes, to);
    }
  }

  [[nodiscard]] bool gets_result(std::size_t rank) const { return task_.contributors(rank, size_) != 0; }

  batch& calls_;
  const transfer& task_;
  std::size_t offset_;
  bool is_sliced_;
  const reducer& op_ = task_.op;
  std::size_t me_ = calls_.ranks().rank;
  std::size_t size_ = calls_.ranks().size;
  std::size_t length_ = task_.in.longest();
  std::size_t piece_ = plan_piece();
  std::size_t cell_bytes_ = op_.result_bytes(piece_);
  std::byte* memory_ = take_memory();  ///< The same in every round, with what the last one has received.
};

}  // namespace coll::detail::mpi
