// The collectives that combine data, through MPI. Their chunks follow from counts and element sizes alone, so that
// ranks make matching calls whatever their layouts.
#pragma once

#include "coll/backend/mpi/move.hpp"

namespace coll::detail::mpi {

inline MPI_Op predefined_op(op_kind kind) {
  if (kind == op_kind::prod) return MPI_PROD;
  if (kind == op_kind::min) return MPI_MIN;
  if (kind == op_kind::max) return MPI_MAX;
  if (kind == op_kind::bit_and) return MPI_BAND;
  if (kind == op_kind::bit_or) return MPI_BOR;
  if (kind == op_kind::bit_xor) return MPI_BXOR;
  return MPI_SUM;
}

/// A reduction as MPI is to run it. Narrow operands go in and come out in their carried form, and those of a user's
/// callable in frames. Sizes are those of the user's input.
class folding {
 public:
  folding(batch& calls, const reducer& op) : calls_(calls), op_(op), type_(*op.type), growth_(op.growth()) {
    const reducer carried = op.carried();
    const bool commutative = may_commute(type_, calls.ranks());
    if (commutative && carried.type->native_datatype != nullptr) {
      datatype = carried.type->native_datatype(calls.site().where);
      operation = predefined_op(type_.kind);
    } else {
      datatype = calls.carry(carried);
      operation = op_carriers::instance().operation(commutative);
    }
  }

  [[nodiscard]] std::size_t chunk_bytes() const {
    return larger(round_down(calls_.chunk_bytes() / growth_, type_.unit), type_.unit);
  }
  [[nodiscard]] int count(std::size_t bytes) const {
    return static_cast<int>(type_.is_users ? framing{type_}.count(bytes) : bytes / type_.unit);
  }
  [[nodiscard, gnu::noinline]] std::size_t carried_bytes(std::size_t bytes) const {
    return type_.is_users ? framing{type_}.count(bytes) * framing{type_}.frame_bytes() : bytes * growth_;
  }
  /// Whether MPI works on another form of the data.
  [[nodiscard]] bool converts() const { return growth_ != 1 || type_.is_users; }

  /// Puts a stretch of `in` at `to`, in the form that MPI combines.
  void load(const region& in, std::size_t offset, std::size_t bytes, std::byte* to) const {
    std::byte* const upper_half = to + carried_bytes(bytes) - bytes;
    read(in, offset, bytes, upper_half);
    if (type_.is_users) framing{type_}.spread(upper_half, bytes, to);
    const std::byte* const narrow = upper_half;
    if (type_.widen != nullptr) type_.widen({to, &narrow, 1, bytes / type_.unit});
  }

  [[nodiscard]] std::byte* operand(const region& in, std::size_t offset, std::size_t bytes, bool detached) const {
    if (!converts()) return calls_.host_source(in, offset, bytes, detached);
    std::byte* const widened = calls_.scratch(carried_bytes(bytes));
    load(in, offset, bytes, widened);
    return widened;
  }

  /// Where MPI should put the fold of `contributors` ranks, for a stretch of `out`.
  [[nodiscard]] std::byte* result(const region& out, std::size_t offset, std::size_t bytes,
                                  std::size_t contributors) const {
    const fold_function finish = type_.is_users                ? &op_carrier::unframe
                                 : growth_ != 1                ? type_.narrow
                                 : type_.kind == op_kind::mean ? type_.fold
                                                               : nullptr;
    if (finish == nullptr) return calls_.host_target(out, offset, bytes);
    const bool in_place = (!converts() || op_.widens()) && calls_.is_zero_copy(out.direct()) && bytes != 0;
    std::byte* const sums = in_place ? out.address(op_.result_bytes(offset)) : calls_.scratch(carried_bytes(bytes));
    calls_.deliver_later(out, op_.result_bytes(offset), op_.result_bytes(bytes), sums, finish, to_size(count(bytes)),
                         contributors);
    return sums;
  }

  /// Whether MPI may reduce a stretch of `out` on its device. If so, that of `in` has been put there.
  [[nodiscard]] bool load_on_device(const region& in, const region& out, std::size_t offset, std::size_t bytes) const {
    if (!reduces_by_itself(type_, calls_.ranks()) || !calls_.is_on_device(out)) return false;
    copy_nearby(in, out, offset, bytes);
    return calls_.is_on_device(out);
  }

  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  MPI_Op operation = MPI_OP_NULL;

 private:
  batch& calls_;
  const reducer& op_;
  const reduction_type& type_;
  std::size_t growth_;
};

/// MPI wants all ranks or none to work in place, so all do.
inline bool allreduce_or_scan(batch& calls, const transfer& task, cursor& at) {
  const folding how{calls, task.op};
  const region& in = task.in.whole();
  const region& out = task.out.whole();
  const bool all = task.scope == fold_scope::all;
  const std::size_t contributors = task.contributors(calls.ranks().rank, calls.ranks().size);
  return next_chunk(at, in.bytes, how.chunk_bytes(), [&](std::size_t offset, std::size_t bytes) {
    const bool on_device = all && how.load_on_device(in, out, offset, bytes);
    std::byte* const work = on_device ? out.address(offset) : how.result(out, offset, bytes, contributors);
    if (!on_device) how.load(in, offset, bytes, work);
    calls.call(all ? MPI_Allreduce : MPI_Scan, all ? MPI_Iallreduce : MPI_Iscan, MPI_IN_PLACE, work, how.count(bytes),
               how.datatype, how.operation);
  });
}

/// Never in place as MPI sees it: MPICH 4 crashes at that on any root but the first, and Open MPI's exscan would copy
/// the input. The first rank's output of an exscan then holds anything.
inline bool reduce_or_exscan(batch& calls, const transfer& task, cursor& at) {
  const folding how{calls, task.op};
  const region& in = task.in.whole();
  const region& out = task.out.whole();
  const bool has_output = task.plays_root(calls.ranks().rank);
  const std::size_t contributors = task.contributors(calls.ranks().rank, calls.ranks().size);
  return next_chunk(at, in.bytes, how.chunk_bytes(), [&](std::size_t offset, std::size_t bytes) {
    const std::byte* const operand = how.operand(in, offset, bytes, has_output && in.address() == out.address());
    std::byte* result = contributors != 0 ? how.result(out, offset, bytes, contributors) : nullptr;
    if (has_output && contributors == 0)
      result = !how.converts() && calls.is_zero_copy(out.direct()) ? out.address(offset)
                                                                   : calls.scratch(how.carried_bytes(bytes));
    if (task.root == transfer::no_root)
      calls.call(MPI_Exscan, MPI_Iexscan, operand, result, how.count(bytes), how.datatype, how.operation);
    else
      calls.call(MPI_Reduce, MPI_Ireduce, operand, result, how.count(bytes), how.datatype, how.operation,
                 static_cast<int>(task.root));
  });
}

/// For more than one call of MPI's takes.
inline bool reduce_part_by_part(batch& calls, const transfer& task, cursor& at) {
  const region part = task.in[at.part];
  if (!reduce_or_exscan(calls, {nullptr, part, task.out, task.op, at.part}, at)) return false;
  at.offset = 0;
  return ++at.part == calls.ranks().size;
}

inline bool reduce_scatter(batch& calls, const transfer& task, cursor& at) {
  const partition& in = task.in;
  // In place, MPI would put the result over the first part. For an output with gaps, it gets other memory.
  region out = task.out.whole();
  out.dense = out.dense && !(in.direct() && is_in_place(task, calls.ranks().rank));
  const std::size_t size = calls.ranks().size;
  const std::size_t total = in.start(size);
  const folding how{calls, task.op};
  if (total == 0) return true;
  if (total > (in.is_even() ? calls.ranks().bounds.mpi_count : how.chunk_bytes()) || stays_apart(calls.ranks(), in))
    return reduce_part_by_part(calls, task, at);
  std::byte* operand = nullptr;
  if (in.direct() && !how.converts()) {
    operand = how.operand(in.whole(), 0, total, false);
  } else {
    std::size_t carried = 0;
    for (std::size_t rank = 0; rank != size; ++rank) carried += how.carried_bytes(in.bytes(rank));
    std::byte* next = operand = calls.scratch(carried);
    for (std::size_t rank = 0; rank != size; next += how.carried_bytes(in.bytes(rank++)))
      how.load(in[rank], 0, in.bytes(rank), next);
  }
  std::byte* const result = how.result(out, 0, in.bytes(calls.ranks().rank), size);
  if (in.is_even()) {
    calls.call(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, operand, result, how.count(in.bytes(0)),
               how.datatype, how.operation);
  } else {
    int* const counts = reinterpret_cast<int*>(calls.scratch(size * sizeof(int)));
    for (std::size_t rank = 0; rank != size; ++rank) counts[rank] = how.count(in.bytes(rank));
    calls.call(MPI_Reduce_scatter, MPI_Ireduce_scatter, operand, result, counts, how.datatype, how.operation);
  }
  return true;
}

}  // namespace coll::detail::mpi
