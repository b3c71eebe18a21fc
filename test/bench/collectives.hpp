// The flat collectives, beside plain MPI and Boost.MPI.
#pragma once

#include <unistd.h>

#include "arena.hpp"

namespace bench {

inline float joined(const arena& a, std::size_t i) { return arena::value(int(i / a.n), i % a.n); }

inline int part_holding(const std::vector<int>& offsets, std::size_t i) {
  return int(std::upper_bound(offsets.begin(), offsets.end(), int(i)) - offsets.begin()) - 1;
}

inline float joined_ragged(const arena& a, std::size_t i) {
  const int source = part_holding(a.offsets, i);
  return arena::value(source, i - a.offsets[source]);
}

inline float swapped_ragged(const arena& a, std::size_t i) {
  const int source = part_holding(a.pair_offsets, i);
  // The source's parts are the ragged ones, rotated by its rank.
  const int end = source + a.rank, total = int(a.in.size());
  const int start = (end < a.ranks ? a.offsets[end] : total + a.offsets[end - a.ranks]) - a.offsets[source];
  return arena::value(source, start + i - a.pair_offsets[source]);
}

inline std::vector<collective> reducing_collectives() {
  using enum length;
  const auto total = [](const arena& a, std::size_t i) { return arena::sum(a.ranks, i); };
  return {{"allreduce",
           part,
           none,
           total,
           {COLL_BENCH_BY("coll", coll::allreduce(a.comm, a.in)),
            COLL_BENCH_BY("MPI", MPI_Allreduce(MPI_IN_PLACE, a.in.data(), a.n, MPI_FLOAT, MPI_SUM, a.mpi)),
            COLL_BENCH_BY_BOOST(all_reduce(a.boost, boost::mpi::inplace(a.in.data()), a.n, std::plus<float>{}))}},
          {"allreduce_into",
           part,
           part,
           total,
           {COLL_BENCH_BY("coll", coll::allreduce(a.comm, a.in, a.out)),
            COLL_BENCH_BY("MPI", MPI_Allreduce(a.in.data(), a.out.data(), a.n, MPI_FLOAT, MPI_SUM, a.mpi)),
            COLL_BENCH_BY_BOOST(all_reduce(a.boost, a.in.data(), a.n, a.out.data(), std::plus<float>{}))}},
          {"reduce",
           part,
           part,
           [](const arena& a, std::size_t i) { return on_root(a, arena::sum(a.ranks, i)); },
           {COLL_BENCH_BY("coll", coll::reduce(a.comm, a.in, a.out, coll::root{a.root()})),
            COLL_BENCH_BY("MPI", MPI_Reduce(a.in.data(), a.out.data(), a.n, MPI_FLOAT, MPI_SUM, a.root(), a.mpi)),
            COLL_BENCH_BY_BOOST(reduce(a.boost, a.in.data(), a.n, a.out.data(), std::plus<float>{}, a.root()))}},
          {"reduce_scatter",
           all_parts,
           part,
           [](const arena& a, std::size_t i) { return arena::sum(a.ranks, a.rank * a.n + i); },
           {COLL_BENCH_BY("coll", coll::reduce_scatter(a.comm, a.in, a.out)),
            COLL_BENCH_BY(
                "MPI", MPI_Reduce_scatter(a.in.data(), a.out.data(), a.even_counts.data(), MPI_FLOAT, MPI_SUM, a.mpi)),
            COLL_BENCH_BY("MPI by blocks",
                          MPI_Reduce_scatter_block(a.in.data(), a.out.data(), a.n, MPI_FLOAT, MPI_SUM, a.mpi))}},
          {"scan",
           part,
           part,
           [](const arena& a, std::size_t i) { return arena::sum(a.rank + 1, i); },
           {COLL_BENCH_BY("coll", coll::scan(a.comm, a.in, a.out)),
            COLL_BENCH_BY("MPI", MPI_Scan(a.in.data(), a.out.data(), a.n, MPI_FLOAT, MPI_SUM, a.mpi)),
            COLL_BENCH_BY_BOOST(scan(a.boost, a.in.data(), a.n, a.out.data(), std::plus<float>{}))}},
          {"exscan",
           part,
           part,
           [](const arena& a, std::size_t i) { return arena::sum(a.rank, i); },
           {COLL_BENCH_BY("coll", coll::exscan(a.comm, a.in, a.out, 0.0f)),
            {"MPI", [](arena& a) {
               MPI_Exscan(a.in.data(), a.out.data(), a.n, MPI_FLOAT, MPI_SUM, a.mpi);
               if (a.rank == 0) std::memset(a.out.data(), 0, a.out.size_bytes());  // MPI leaves it undefined.
             }}}}};
}

inline std::vector<collective> moving_collectives() {
  using enum length;
  return {
      {"broadcast",
       part,
       none,
       [](const arena&, std::size_t i) { return arena::value(0, i); },
       {COLL_BENCH_BY("coll", coll::broadcast(a.comm, a.in, coll::root{a.root()})),
        COLL_BENCH_BY("MPI", MPI_Bcast(a.in.data(), a.n, MPI_FLOAT, a.root(), a.mpi)),
        COLL_BENCH_BY_BOOST(broadcast(a.boost, a.in.data(), a.n, a.root()))}},
      {"allgather",
       part,
       all_parts,
       joined,
       {COLL_BENCH_BY("coll", coll::allgather(a.comm, a.in, a.out)),
        COLL_BENCH_BY("MPI", MPI_Allgather(a.in.data(), a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, a.mpi)),
        COLL_BENCH_BY_BOOST(all_gather(a.boost, a.in.data(), a.n, a.out.data()))}},
      {"gather",
       part,
       all_parts,
       [](const arena& a, std::size_t i) { return on_root(a, joined(a, i)); },
       {COLL_BENCH_BY("coll", coll::gather(a.comm, a.in, a.out, coll::root{a.root()})),
        COLL_BENCH_BY("MPI", MPI_Gather(a.in.data(), a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, a.root(), a.mpi)),
        COLL_BENCH_BY_BOOST(gather(a.boost, a.in.data(), a.n, a.out.data(), a.root()))}},
      {"scatter",
       all_parts,
       part,
       [](const arena& a, std::size_t i) { return arena::value(0, a.rank * a.n + i); },
       {COLL_BENCH_BY("coll", coll::scatter(a.comm, a.in, a.out, coll::root{a.root()})),
        COLL_BENCH_BY("MPI", MPI_Scatter(a.in.data(), a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, a.root(), a.mpi)),
        COLL_BENCH_BY_BOOST(scatter(a.boost, a.in.data(), a.out.data(), a.n, a.root()))}},
      {"alltoall",
       all_parts,
       all_parts,
       [](const arena& a, std::size_t i) { return arena::value(int(i / a.n), a.rank * a.n + i % a.n); },
       {COLL_BENCH_BY("coll", coll::alltoall(a.comm, a.in, a.out)),
        COLL_BENCH_BY("MPI", MPI_Alltoall(a.in.data(), a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, a.mpi)),
        COLL_BENCH_BY_BOOST(all_to_all(a.boost, a.in.data(), a.n, a.out.data()))}}};
}

/// All ranks know the counts, as MPI requires.
inline std::vector<collective> ragged_collectives() {
  using enum length;
  return {{"allgatherv",
           ragged_part,
           all_ragged_parts,
           joined_ragged,
           {COLL_BENCH_BY("coll", coll::allgatherv(a.comm, a.in, a.out, a.counts)),
            COLL_BENCH_BY("MPI", MPI_Allgatherv(a.in.data(), a.counts[a.rank], MPI_FLOAT, a.out.data(), a.counts.data(),
                                                a.offsets.data(), MPI_FLOAT, a.mpi))}},
          {"gatherv",
           ragged_part,
           all_ragged_parts,
           [](const arena& a, std::size_t i) { return on_root(a, joined_ragged(a, i)); },
           {COLL_BENCH_BY("coll", coll::gatherv(a.comm, a.in, a.out, a.counts, coll::root{a.root()})),
            COLL_BENCH_BY("MPI", MPI_Gatherv(a.in.data(), a.counts[a.rank], MPI_FLOAT, a.out.data(), a.counts.data(),
                                             a.offsets.data(), MPI_FLOAT, a.root(), a.mpi))}},
          {"scatterv",
           all_ragged_parts,
           ragged_part,
           [](const arena& a, std::size_t i) { return arena::value(0, a.offsets[a.rank] + i); },
           {COLL_BENCH_BY("coll", coll::scatterv(a.comm, a.in, a.out, a.counts, coll::root{a.root()})),
            COLL_BENCH_BY("MPI", MPI_Scatterv(a.in.data(), a.counts.data(), a.offsets.data(), MPI_FLOAT, a.out.data(),
                                              a.counts[a.rank], MPI_FLOAT, a.root(), a.mpi))}},
          {"alltoallv",
           all_ragged_parts,
           all_ragged_parts,
           swapped_ragged,
           {COLL_BENCH_BY("coll", coll::alltoallv(a.comm, a.in, a.out, a.pair_counts, a.pair_counts)),
            COLL_BENCH_BY(
                "MPI", MPI_Alltoallv(a.in.data(), a.pair_counts.data(), a.pair_offsets.data(), MPI_FLOAT, a.out.data(),
                                     a.pair_counts.data(), a.pair_offsets.data(), MPI_FLOAT, a.mpi))}}};
}

/// The last rank comes late, and must not have heard from any rank that has left.
inline void race_barrier(const session& at) {
  const int last = at.ranks - 1;
  int is_early = 0;
  const auto come_late = [&] {
    if (at.rank != last) return;
    usleep(5000);
    for (int look = 0; look != 10; ++look) MPI_Iprobe(MPI_ANY_SOURCE, 0, at.mpi, &is_early, MPI_STATUS_IGNORE);
  };
  const auto has_held_all = [&](const contestant&) {
    if (at.rank != last) MPI_Send(nullptr, 0, MPI_BYTE, last, 0, at.mpi);
    else
      for (int r = 0; r != last; ++r) MPI_Recv(nullptr, 0, MPI_BYTE, r, 0, at.mpi, MPI_STATUS_IGNORE);
    return is_early == 0;
  };
  at.contest("", 0, {{"coll", [&] { coll::barrier(at.comm); }}, {"MPI", [&] { MPI_Barrier(at.mpi); }}}, come_late,
             has_held_all);
}

/// Making and dropping one.
inline void race_communicator(const session& at) {
  int ranks = 0;
  const auto by_mpi = [&] {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(at.mpi, &copy);
    MPI_Comm_size(copy, &ranks);
    MPI_Comm_free(&copy);
  };
  at.contest(
      "", 0, {{"coll", [&] { ranks = coll::communicator{at.mpi}.size(); }}, {"MPI", by_mpi}}, [&] { ranks = 0; },
      [&](const contestant&) { return ranks == at.ranks; });
}

inline group collectives() {
  group all{"collectives",
            "Floats, summed where they are reduced. A size is one rank's part.",
            {{"barrier", {0}, race_barrier}, {"communicator", {0}, race_communicator}}};
  for (const auto& calls : {reducing_collectives(), moving_collectives(), ragged_collectives()})
    for (const operation& call : operations_of(calls)) all.operations.push_back(call);
  return all;
}

inline group shared() {
  group all{"shared", "The same with coll's operands in a shared_buffer, and the baselines' in ordinary memory.", {}};
  for (const auto& calls : {reducing_collectives(), moving_collectives()})
    for (const operation& call : operations_of(calls, form::shared)) all.operations.push_back(call);
  return all;
}

inline group fixed_root() {
  group all{"fixed_root", "The same with rank 0 as the root of every call. Elsewhere the root moves on.", {}};
  for (const auto& calls : {reducing_collectives(), moving_collectives()})
    for (const collective& call : calls)
      if (call.is_rooted()) all.operations.push_back(operations_of({call}, form::fixed_root)[0]);
  return all;
}

}  // namespace bench
