// The collectives that only move data, through MPI.
//
// Where only pairs of ranks know a size, or an offset may outgrow an `int`, the parts go from rank to rank. That is
// what MPI's own irregular collectives do, and it lets each pair split its part into chunks by itself.
#pragma once

#include "coll/backend/in_place.hpp"
#include "coll/backend/mpi/batch.hpp"

namespace coll::detail::mpi {

/// The bytes for one peer in a round in which all peers take part.
inline std::size_t share_of_round(const batch& calls) {
  return larger(calls.chunk_bytes() / smaller(calls.ranks().size, 64), 1);
}

/// Sends `outgoing(rank)` to each rank and receives `incoming(rank)` from it; either may be empty, and the two
/// may be the same elements.
template <class Outgoing, class Incoming>
bool pairwise(batch& calls, cursor& at, Outgoing outgoing, Incoming incoming) {
  const std::size_t me = calls.ranks().rank;
  const std::size_t size = calls.ranks().size;
  const std::size_t piece = share_of_round(calls);
  std::size_t longest = 0;
  for (std::size_t distance = 1; distance != size; ++distance) {
    const std::size_t peer = (me + distance) % size;
    const region from = outgoing(peer);
    const region to = incoming(peer);
    longest = larger(longest, larger(from.bytes, to.bytes));
    const std::size_t sent = piece_length(from.bytes, at.offset, piece);
    const std::size_t received = piece_length(to.bytes, at.offset, piece);
    std::byte* const source = sent != 0 ? calls.source(from, at.offset, sent, same_place(from, to)) : nullptr;
    if (received != 0) calls.receive(calls.target(to, at.offset, received), received, peer);
    if (sent != 0) calls.send(source, sent, peer);
  }
  // This rank's own part is copied while the messages travel.
  const std::size_t offset = std::exchange(at.offset, at.offset + piece);
  const bool is_last = at.offset >= longest;
  const region own = outgoing(me);
  if (const std::size_t bytes = piece_length(own.bytes, offset, is_last ? own.bytes : piece); bytes != 0)
    if (const region to = incoming(me); !same_place(own, to)) copy_nearby(own, to, offset, bytes);
  return is_last;
}

/// Whether one of MPI's regular collectives can move all parts in one call. A rank with gaps then packs them all.
inline bool fits_one_call(const batch& calls, const partition& parts) {
  return parts.is_even() && parts.start(calls.ranks().size) <= calls.ranks().bounds.mpi_count;
}

/// Whether the parts are separate buffers, and too long to be joined for one of MPI's collectives.
inline bool stays_apart(const group& ranks, const partition& parts) {
  return parts.is_separate() && parts.start(ranks.size) > ranks.bounds.polled_bytes;
}

/// Whether an allgather of `total` bytes is one pair of messages. Those leave from the inputs, which for long parts
/// takes half as long as from a copy in the output. With more ranks, MPI's algorithms make that copy anyway.
inline bool is_swap(const group& ranks, std::size_t total) {
  constexpr std::size_t most_sent_eagerly = 4000;
  return ranks.size == 2 && total > 2 * most_sent_eagerly;
}

/// Where MPI is to join equal parts, with this rank's there already.
inline std::byte* join_around_own(batch& calls, const transfer& task) {
  const std::size_t me = calls.ranks().rank;
  const region& in = task.in.whole();
  const region& out = task.out.whole();
  const std::size_t start = task.out.start(me);
  const bool is_there = is_in_place(task, me);
  if (calls.is_zero_copy(out.direct())) {
    if (!is_there) read(in, 0, in.bytes, out.address(start));
    return out.address();
  }
  if (calls.is_on_device(out)) {
    if (!is_there) copy_nearby(in, task.out[me], 0, in.bytes);
    return calls.output(out, 0, out.bytes);
  }
  std::byte* const joined = calls.scratch(out.bytes);
  const std::size_t rest = is_there ? start + in.bytes : 0;
  if (!is_there || task.root == transfer::no_root) read(in, 0, in.bytes, joined + start);
  if (is_there) calls.deliver_later(out, 0, start, joined);
  calls.deliver_later(out, rest, out.bytes - rest, joined + rest);
  return joined;
}

/// One of those, with `bytes` in each part. `root` is its argument for that, if it has one.
template <class Blocking, class Started, class... Root>
bool move_in_one_call(batch& calls, const transfer& task, std::size_t bytes, Blocking blocking, Started started,
                      Root... root) {
  if (bytes == 0) return true;
  const region& in = task.in.whole();
  const region& out = task.out.whole();
  const bool is_root = task.plays_root(calls.ranks().rank);
  const bool is_there = is_in_place(task, calls.ranks().rank);
  const bool scatters = task.kind->id == transfer_kind::scatter;
  void* source = MPI_IN_PLACE;
  void* target = MPI_IN_PLACE;
  // MPI wants all ranks of an allgather or none to work in place, so all do.
  if (task.kind->id == transfer_kind::gather && (is_there || task.root == transfer::no_root)) {
    target = join_around_own(calls, task);
  } else {
    source = is_root || !scatters ? calls.input(in, 0, in.bytes, is_there && !scatters) : nullptr;
    if (!is_there || !scatters) target = is_root || scatters ? calls.output(out, 0, out.bytes) : nullptr;
  }
  calls.call(blocking, started, source, static_cast<int>(bytes), MPI_BYTE, target, static_cast<int>(bytes), MPI_BYTE,
             static_cast<int>(root)...);
  return true;
}

inline bool barrier(batch& calls, const transfer&, cursor&) { return calls.call(MPI_Barrier, MPI_Ibarrier), true; }

inline bool broadcast(batch& calls, const transfer& task, cursor& at) {
  const region& data = task.in.whole();
  return next_chunk(at, data.bytes, calls.chunk_bytes(), [&](std::size_t offset, std::size_t bytes) {
    std::byte* const work =
        calls.ranks().rank == task.root ? calls.input(data, offset, bytes) : calls.output(data, offset, bytes);
    calls.call(MPI_Bcast, MPI_Ibcast, work, static_cast<int>(bytes), MPI_BYTE, static_cast<int>(task.root));
  });
}

inline bool allgatherv(batch& calls, const transfer& task, cursor& at) {
  const partition& out = task.out;
  const std::size_t size = calls.ranks().size;
  const std::size_t longest = out.longest();
  const std::size_t piece = out.start(size) <= calls.chunk_bytes() ? longest : share_of_round(calls);
  const std::size_t me = calls.ranks().rank;
  const bool is_direct = calls.is_zero_copy(out.direct());
  const bool is_there = is_in_place(task, me);
  return next_chunk(at, longest, piece, [&](std::size_t offset, std::size_t) {
    int* const counts = reinterpret_cast<int*>(calls.scratch(2 * size * sizeof(int)));
    int* const starts = counts + size;
    std::size_t total = 0;
    for (std::size_t rank = 0; rank != size; ++rank) {
      const std::size_t bytes = piece_length(out.bytes(rank), offset, piece);
      counts[rank] = static_cast<int>(bytes);
      starts[rank] = static_cast<int>(is_direct && bytes != 0 ? out.start(rank) + offset : total);
      total += bytes;
    }
    std::byte* const joined = is_direct ? out.whole().address() : calls.scratch(total);
    for (std::size_t rank = 0; rank != size && !is_direct; ++rank)
      if (rank != me || !is_there) calls.deliver_later(out[rank], offset, to_size(counts[rank]), joined + starts[rank]);
    if (!is_direct || !is_there) read(task.in.whole(), offset, to_size(counts[me]), joined + starts[me]);
    calls.call(MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, counts[me], MPI_BYTE, joined, counts, starts, MPI_BYTE);
  });
}

inline bool allgather(batch& calls, const transfer& task, cursor& at) {
  const std::size_t total = task.out.start(calls.ranks().size);
  if (total == 0) return true;
  const bool swaps = is_swap(calls.ranks(), total) && !calls.is_on_device(task.out.whole());
  const bool is_joined = !swaps && !stays_apart(calls.ranks(), task.out);
  if (is_joined && fits_one_call(calls, task.out))
    return move_in_one_call(calls, task, task.out.bytes(0), MPI_Allgather, MPI_Iallgather);
  // At one rank, MPICH 4 ignores the displacement of MPI_Allgatherv.
  if (is_joined && total <= calls.ranks().bounds.mpi_count && calls.ranks().size > 1)
    return allgatherv(calls, task, at);
  return pairwise(
      calls, at, [&](std::size_t) { return task.in.whole(); }, [&](std::size_t rank) { return task.out[rank]; });
}

inline bool gather(batch& calls, const transfer& task, cursor& at) {
  if (fits_one_call(calls, task.out))
    return move_in_one_call(calls, task, task.out.bytes(0), MPI_Gather, MPI_Igather, task.root);
  return pairwise(
      calls, at, [&](std::size_t rank) { return rank == task.root ? task.in.whole() : region{}; },
      [&](std::size_t rank) { return calls.ranks().rank == task.root ? task.out[rank] : region{}; });
}

inline bool scatter(batch& calls, const transfer& task, cursor& at) {
  if (fits_one_call(calls, task.in))
    return move_in_one_call(calls, task, task.in.bytes(0), MPI_Scatter, MPI_Iscatter, task.root);
  return pairwise(
      calls, at, [&](std::size_t rank) { return calls.ranks().rank == task.root ? task.in[rank] : region{}; },
      [&](std::size_t rank) { return rank == task.root ? task.out.whole() : region{}; });
}

/// Input and output may be the same buffer only if their parts are the same.
inline bool alltoall(batch& calls, const transfer& task, cursor& at) {
  if (fits_one_call(calls, task.in))
    return move_in_one_call(calls, task, task.in.bytes(0), MPI_Alltoall, MPI_Ialltoall);
  return pairwise(
      calls, at, [&](std::size_t rank) { return task.in[rank]; }, [&](std::size_t rank) { return task.out[rank]; });
}

}  // namespace coll::detail::mpi
