// The collectives that only move data, through MPI.
//
// Where only pairs of ranks know a size, or an offset may outgrow an `int`, the parts go from rank to rank. That is
// what MPI's own irregular collectives do, and it lets each pair split its part into chunks by itself.
#pragma once

#include "coll/transport/mpi/batch.hpp"
#include "coll/transport/partition.hpp"

namespace coll::detail::mpi {

/// The bytes for one peer in a round in which all peers take part.
inline std::size_t share_of_round(const batch& calls) {
  return larger(calls.chunk_bytes() / smaller(calls.ranks().size, 64), 1);
}

/// Sends `outgoing(rank)` to each rank and receives `incoming(rank)` from it; either may be empty.
template <class Outgoing, class Incoming>
void exchange_pairwise(batch& calls, Outgoing outgoing, Incoming incoming, bool in_place = false) {
  const std::size_t me = calls.ranks().rank;
  const std::size_t size = calls.ranks().size;
  const std::size_t piece = share_of_round(calls);
  for (std::size_t offset = 0, longest = 1; offset < longest; offset += piece) {
    for (std::size_t distance = 1; distance != size; ++distance) {
      const std::size_t peer = (me + distance) % size;
      const region from = outgoing(peer);
      const region to = incoming(peer);
      longest = larger(longest, larger(from.bytes, to.bytes));
      const std::size_t sent = piece_length(from.bytes, offset, piece);
      const std::size_t received = piece_length(to.bytes, offset, piece);
      const std::byte* const source = sent != 0 ? calls.source(from, offset, sent, in_place) : nullptr;
      if (received != 0) calls.receive(calls.target(to, offset, received), received, peer);
      if (sent != 0) calls.send(source, sent, peer);
    }
    calls.end_round();
  }
  const region own = outgoing(me);
  const region home = incoming(me);
  copy_nearby(own, home, 0, own.bytes);
  calls.end_copy();
}

/// All parts, one after another, for MPI to read.
inline std::byte* joined_source(batch& calls, const partition& parts, bool detached = false) {
  return calls.source(parts.whole(), 0, parts.whole().bytes, detached);
}

/// Whether one of MPI's regular collectives can move all parts in one call. A rank with gaps then packs them all.
inline bool fits_one_call(const batch& calls, const partition& parts) {
  return parts.is_even() && parts.start(calls.ranks().size) <= calls.ranks().bounds.mpi_count;
}

inline void broadcast(batch& calls, const region& data, std::size_t root) {
  const std::size_t chunk = calls.chunk_bytes();
  for (std::size_t offset = 0; offset < data.bytes; offset += chunk) {
    const std::size_t bytes = smaller(chunk, data.bytes - offset);
    std::byte* const work =
        calls.ranks().rank == root ? calls.source(data, offset, bytes) : calls.target(data, offset, bytes);
    calls.call(MPI_Bcast, MPI_Ibcast, work, static_cast<int>(bytes), MPI_BYTE, static_cast<int>(root));
    calls.end_round();
  }
}

/// Whether MPI may work on all parts where they are, which must be one after another.
inline bool lends_parts(batch& calls, const partition& parts) {
  const region& whole = parts.whole();
  if (whole.indirect == nullptr) return calls.lends(parts.direct());
  for (std::size_t rank = 0; rank != calls.ranks().size; ++rank)
    if (const region part = parts[rank];
        part.bytes != 0 && (!part.dense || part.address() != whole.address(parts.start(rank))))
      return false;
  return calls.lends_device(whole, whole.bytes);
}

inline void allgather_in_rounds(batch& calls, const region& in, const partition& out) {
  const std::size_t size = calls.ranks().size;
  const std::size_t longest = out.longest();
  const std::size_t piece = out.start(size) <= calls.chunk_bytes() ? longest : share_of_round(calls);
  const bool lends = lends_parts(calls, out);
  for (std::size_t offset = 0; offset < longest; offset += piece) {
    int* const counts = reinterpret_cast<int*>(calls.borrow(2 * size * sizeof(int)));
    int* const starts = counts + size;
    std::size_t total = 0;
    for (std::size_t rank = 0; rank != size; ++rank) {
      const std::size_t bytes = piece_length(out.bytes(rank), offset, piece);
      counts[rank] = static_cast<int>(bytes);
      starts[rank] = static_cast<int>(lends && bytes != 0 ? out.start(rank) + offset : total);
      total += bytes;
    }
    std::byte* const joined = lends ? out.whole().address() : calls.borrow(total);
    for (std::size_t rank = 0; rank != size && !lends; ++rank)
      calls.deliver_later(out[rank], offset, to_size(counts[rank]), joined + starts[rank]);
    const int sent = counts[calls.ranks().rank];
    calls.call(MPI_Allgatherv, MPI_Iallgatherv, calls.source(in, offset, to_size(sent), in.data == out.whole().data),
               sent, MPI_BYTE, joined, counts, starts, MPI_BYTE);
    calls.end_round();
  }
}

inline void allgather(batch& calls, const region& in, const partition& out) {
  const std::size_t total = out.start(calls.ranks().size);
  if (total == 0) return;
  if (fits_one_call(calls, out)) {
    const int count = static_cast<int>(in.bytes);
    const std::byte* const source = calls.source(in, 0, in.bytes, in.data == out.whole().data);
    calls.call(MPI_Allgather, MPI_Iallgather, source, count, MPI_BYTE, calls.target(out.whole(), 0, total), count,
               MPI_BYTE);
    calls.end_round();
  } else if (total <= calls.ranks().bounds.mpi_count && calls.ranks().size > 1) {
    // At one rank, MPICH 4 ignores the displacement of MPI_Allgatherv.
    allgather_in_rounds(calls, in, out);
  } else {
    exchange_pairwise(calls, [&](std::size_t) { return in; }, [&](std::size_t rank) { return out[rank]; });
  }
}

/// Off the root, `out` only tells whether the parts are even, and then their size.
inline void gather(batch& calls, const region& in, const partition& out, std::size_t root) {
  const bool is_root = calls.ranks().rank == root;
  if (!fits_one_call(calls, out)) {
    exchange_pairwise(
        calls, [&](std::size_t rank) { return rank == root ? in : region{}; },
        [&](std::size_t rank) { return is_root ? out[rank] : region{}; });
  } else if (in.bytes != 0) {
    const int count = static_cast<int>(in.bytes);
    const std::byte* const source = calls.source(in, 0, in.bytes, is_root && in.data == out.whole().data);
    calls.call(MPI_Gather, MPI_Igather, source, count, MPI_BYTE,
               is_root ? calls.target(out.whole(), 0, out.whole().bytes) : nullptr, count, MPI_BYTE,
               static_cast<int>(root));
    calls.end_round();
  }
}

/// Off the root, `in` only tells whether the parts are even, and then their size.
inline void scatter(batch& calls, const partition& in, const region& out, std::size_t root) {
  const bool is_root = calls.ranks().rank == root;
  if (!fits_one_call(calls, in)) {
    exchange_pairwise(
        calls, [&](std::size_t rank) { return is_root ? in[rank] : region{}; },
        [&](std::size_t rank) { return rank == root ? out : region{}; });
  } else if (out.bytes != 0) {
    const int count = static_cast<int>(out.bytes);
    const std::byte* const source = is_root ? joined_source(calls, in, in.whole().data == out.data) : nullptr;
    calls.call(MPI_Scatter, MPI_Iscatter, source, count, MPI_BYTE, calls.target(out, 0, out.bytes), count, MPI_BYTE,
               static_cast<int>(root));
    calls.end_round();
  }
}

/// The two may be the same buffer only if their parts are the same.
inline void alltoall(batch& calls, const partition& in, const partition& out) {
  const bool in_place = in.whole().data == out.whole().data;
  if (!fits_one_call(calls, in)) {
    exchange_pairwise(
        calls, [&](std::size_t rank) { return in[rank]; }, [&](std::size_t rank) { return out[rank]; }, in_place);
  } else if (in.bytes(0) != 0) {
    const int count = static_cast<int>(in.bytes(0));
    const std::byte* const source = joined_source(calls, in, in_place);
    calls.call(MPI_Alltoall, MPI_Ialltoall, source, count, MPI_BYTE, calls.target(out.whole(), 0, out.whole().bytes),
               count, MPI_BYTE);
    calls.end_round();
  }
}

}  // namespace coll::detail::mpi
