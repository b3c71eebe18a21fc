// The back end that folds in shared buffers: one step to learn that all ranks use the same places, the work straight on
// all ranks' buffers, and one step to learn that nobody needs this rank's buffer any longer.
#pragma once

#include <mutex>

#include "coll/backend/shm/loans.hpp"
#include "coll/backend/shm/reduce.hpp"
#include "coll/data/overlap.hpp"

namespace coll::detail::shm {

/// An address in this rank's part of an area, and with it the same place in every other part.
struct shared_place {
  explicit operator bool() const { return in_first_part != nullptr; }
  [[nodiscard]] std::byte* of(std::size_t rank) const { return in_first_part + rank * stride; }

  std::byte* in_first_part = nullptr;
  std::size_t stride = 0;
  std::uint64_t key = 0;  ///< Equal on ranks that mean the same place.
};

/// The areas of memory that all ranks of a team have mapped for the user's data, each with one part for each rank. A
/// buffer may be dropped on any thread, so the list has a lock.
class shared_areas final : public mapped_areas {
 public:
  /// All ranks add their areas in the same order.
  void add(std::byte* first_part, std::size_t stride, std::size_t rank) {
    const std::scoped_lock lock{changing_};
    const area added{reinterpret_cast<std::uintptr_t>(first_part + rank * stride), {first_part, stride, ++added_}};
    areas_.insert(count_up_to(added.own_part), added);
  }

  void remove(const std::byte* own_part) {
    const std::scoped_lock lock{changing_};
    areas_.erase(count_up_to(reinterpret_cast<std::uintptr_t>(own_part)) - 1);
  }

  /// Empty unless the region lies without gaps in one of this rank's parts.
  [[nodiscard]] shared_place find(const region& buffer) {
    const auto [start, offset] = holder_of(buffer);
    if (!start) return {};
    return {start.in_first_part + offset, start.stride, mix(mix(1, start.key), offset)};
  }

  [[nodiscard]] loan locate(const region& part) override {
    const shared_place start = holder_of(part).first;
    return {part.address(), start.key, start ? to_size(part.address() - start.in_first_part) : 0};
  }

  /// The lock keeps the area mapped.
  bool visit(const loan& lent, callback<void(const std::byte*)> read) override {
    const std::scoped_lock lock{changing_};
    for (const area& next : areas_)
      if (next.start.key == lent.area) return read(next.start.in_first_part + lent.offset), true;
    return false;
  }

 private:
  struct area {
    std::uintptr_t own_part;
    shared_place start;
  };

  /// The start of its area, and how far it lies in this rank's part.
  [[nodiscard]] std::pair<shared_place, std::size_t> holder_of(const region& buffer) {
    const auto address = reinterpret_cast<std::uintptr_t>(buffer.address());
    const std::scoped_lock lock{changing_};
    const std::size_t count = buffer.direct() ? count_up_to(address) : 0;
    if (count == 0) return {};
    const auto& [own_part, start] = areas_[count - 1];
    const std::size_t offset = address - own_part;
    if (offset >= start.stride || buffer.bytes > start.stride - offset) return {};
    return {start, offset};
  }

  [[nodiscard]] std::size_t count_up_to(std::uintptr_t address) const {
    return areas_.partition_point([address](const area& next) { return next.own_part <= address; });
  }

  std::mutex changing_;
  small_list<area, 1> areas_;  ///< By the address of this rank's part.
  std::uint64_t added_ = 0;
};

class shared_buffers_backend final : public backend {
 public:
  /// It may use the areas of a `lender`, whose team has the same ranks.
  explicit shared_buffers_backend(team& ranks, std::shared_ptr<shared_buffers_backend> lender = {})
      : ranks_(ranks), lender_(std::move(lender)) {
    ranks.areas = &areas_;
  }

  /// They serve even when the team is gone.
  [[nodiscard]] shared_areas& areas() { return areas_; }

  bool start(const transfer& task) override {
    if (!locate(task)) return false;
    task_ = &task;
    has_worked_ = false;
    ranks_.sign(task.digest);
    ranks_.offer(mix(mix(1, in_.key), out_.key));
    return true;
  }

  progress advance() override {
    if (!ranks_.test()) return progress::waiting;
    if (has_worked_) return progress::done;
    if (ranks_.has_heard(notice::disagrees)) return progress::declined;
    has_worked_ = true;
    ranks_.members().begin_visit(*task_->site);
    with_staging([this] { task_->kind->id == transfer_kind::fold ? fold_own_slice(*task_) : fold_own_part(*task_); });
    ranks_.members().end_visit();
    return ranks_.arrive();
  }

  /// The caller must not get its buffer back while other ranks are at work on it.
  bool abandon() noexcept override {
    ranks_.members().end_visit();
    return !ranks_.members().has_visitors();
  }

 private:
  /// Short data passes through the slots in fewer steps.
  shared_place find(const region& buffer) {
    return buffer.bytes > ranks_.layout().short_bytes ? areas_.find(buffer) : shared_place{};
  }

  bool locate(const transfer& task) {
    const transfer_kind kind = task.kind->id;
    if (kind != transfer_kind::fold && kind != transfer_kind::reduce_scatter) return false;
    if (!can_reduce(ranks_, task.op)) return false;
    if (kind == transfer_kind::reduce_scatter && task.in.is_listed()) return locate_each(task.in);
    if (!task.in.direct()) return false;
    const region& in = task.in.whole();
    in_ = out_ = find(in);
    if (!in_ || kind != transfer_kind::fold || same_elements(in, task.out.whole())) return bool{in_};
    // Off the root, an output that is left empty most likely means that the root works in place.
    if (const shared_place out = find(task.out.whole()); out || task.plays_root(ranks_.rank())) out_ = out;
    return bool{out_};
  }

  /// For parts that lie anywhere, as the levels across nodes list them. `in_` becomes the place of this rank's.
  bool locate_each(const partition& parts) {
    if (parts.longest() <= ranks_.layout().short_bytes) return false;
    out_ = {};
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
      const shared_place part = areas_.find(parts[rank]);
      if (!part && parts.bytes(rank) != 0) return false;
      out_.key = mix(out_.key + 1, parts.bytes(rank) != 0 ? part.key : 0);
      if (rank == ranks_.rank()) in_ = {part.in_first_part, part.stride};
    }
    return true;
  }

  /// Rank r folds slice r of all inputs into all outputs.
  void fold_own_slice(const transfer& task) const {
    const std::size_t bytes = task.in.whole().bytes;
    const std::size_t unit = task.op.type->unit;
    const std::size_t slice = round_up(round_up(divide_up(bytes, ranks_.size()), line_bytes), unit);
    const std::size_t start = ranks_.rank() * slice;
    const std::size_t end = start + piece_length(bytes, start, slice);
    const std::size_t piece = sliced_fold::largest_slice(ranks_, task.op);
    for (std::size_t at = start; at < end; at += piece) {
      for (std::size_t rank = 0; rank != ranks_.size(); ++rank) {
        ranks_.operands()[rank] = in_.of(rank) + at;
        ranks_.targets()[rank] =
            task.contributors(rank, ranks_.size()) != 0 ? out_.of(rank) + task.op.result_bytes(at) : nullptr;
      }
      task.kind->fold_to_targets(ranks_, task.op, smaller(piece, end - at), task.scope);
    }
  }

  void fold_own_part(const transfer& task) const {
    const region& out = task.out.whole();
    const std::size_t length = task.op.operand_bytes(out.bytes);
    const std::size_t piece = sliced_fold::largest_slice(ranks_, task.op);
    for (std::size_t at = 0; at < length; at += piece) {
      for (std::size_t rank = 0; rank != ranks_.size(); ++rank)
        ranks_.operands()[rank] = in_.of(rank) + task.in.start(ranks_.rank()) + at;
      const std::size_t bytes = smaller(piece, length - at);
      std::byte* const result = ranks_.target(out, task.op.result_bytes(at));
      task.op.fold(result, ranks_.operands(), ranks_.size(), bytes, ranks_.size());
      write_result(task, at, bytes, result);
    }
  }

  team& ranks_;
  std::shared_ptr<shared_buffers_backend> lender_;
  shared_areas own_areas_;
  shared_areas& areas_ = lender_ ? lender_->areas() : own_areas_;
  const transfer* task_ = nullptr;
  shared_place in_;
  shared_place out_;
  bool has_worked_ = false;
};

}  // namespace coll::detail::shm
