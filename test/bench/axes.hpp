// Collectives along the last axis of a matrix, beside MPI with a derived datatype and MPI with packing by hand.
#pragma once

#include <cstring>

#include "arena.hpp"

namespace bench {

inline auto one_part(const arena& a, std::span<float> data) { return coll::as_view(data, a.rows, a.columns); }
inline auto side_by_side(const arena& a, std::span<float> data) {
  return coll::as_view(data, a.rows, a.ranks * a.columns);
}

/// Calls `copy(place among the parts side by side, place among the packed parts, bytes)` for each row of each part.
template <class Copy>
void for_rows(const arena& a, Copy copy) {
  for (std::size_t row = 0; std::cmp_less(row, a.rows); ++row)
    for (std::size_t r = 0; std::cmp_less(r, a.ranks); ++r)
      copy((row * a.ranks + r) * a.columns, r * a.n + row * a.columns, a.columns * sizeof(float));
}

inline float* pack(arena& a) {
  float* const packed = a.packed();
  for_rows(a,
           [&](std::size_t wide, std::size_t at, std::size_t bytes) { std::memcpy(packed + at, &a.in[wide], bytes); });
  return packed;
}

inline void unpack(arena& a) {
  const float* const packed = a.packed();
  for_rows(a,
           [&](std::size_t wide, std::size_t at, std::size_t bytes) { std::memcpy(&a.out[wide], packed + at, bytes); });
}

inline float joined_columns(const arena& a, std::size_t i) {
  return arena::value(int(i / a.columns % a.ranks), i / a.columns / a.ranks * a.columns + i % a.columns);
}

/// Where element `i` of this rank's part lies among the parts side by side.
inline std::size_t own_column(const arena& a, std::size_t i) {
  return (i / a.columns * a.ranks + a.rank) * a.columns + i % a.columns;
}

inline void gather_packed(arena& a) {
  const int root = a.root();
  MPI_Gather(a.in.data(), a.n, MPI_FLOAT, a.packed(), a.n, MPI_FLOAT, root, a.mpi);
  if (a.rank == root) unpack(a);
}

/// With this datatype and a root other than 0, MPI_Gather of Intel MPI 2021.19 writes past the output.
inline void gather_by_type(arena& a) {
#ifdef I_MPI_VERSION
  MPI_Gatherv(a.in.data(), a.n, MPI_FLOAT, a.out.data(), a.ones.data(), a.all_ranks.data(), a.block, a.root(), a.mpi);
#else
  MPI_Gather(a.in.data(), a.n, MPI_FLOAT, a.out.data(), 1, a.block, a.root(), a.mpi);
#endif
}

inline void scatter_packed(arena& a) {
  const int root = a.root();
  MPI_Scatter(a.rank == root ? pack(a) : nullptr, a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, root, a.mpi);
}

inline group axes() {
  using enum length;
  static constexpr coll::axis last{1};
  return {
      "axes", "The same along axis 1 of a matrix, which is square where the size allows. A size is one rank's part.",
      operations_of(
          {{"allgather_axis",
            part,
            all_parts,
            joined_columns,
            {COLL_BENCH_BY("coll", coll::allgather(a.comm, one_part(a, a.in), side_by_side(a, a.out), last)),
             COLL_BENCH_BY("MPI datatype", MPI_Allgather(a.in.data(), a.n, MPI_FLOAT, a.out.data(), 1, a.block, a.mpi)),
             COLL_BENCH_BY("MPI packed", MPI_Allgather(a.in.data(), a.n, MPI_FLOAT, a.packed(), a.n, MPI_FLOAT, a.mpi),
                           unpack(a))}},
           {"gather_axis",
            part,
            all_parts,
            [](const arena& a, std::size_t i) { return on_root(a, joined_columns(a, i)); },
            {COLL_BENCH_BY("coll",
                           coll::gather(a.comm, one_part(a, a.in), side_by_side(a, a.out), coll::root{a.root()}, last)),
             {"MPI datatype", gather_by_type},
             {"MPI packed", gather_packed}}},
           {"scatter_axis",
            all_parts,
            part,
            [](const arena& a, std::size_t i) { return arena::value(0, own_column(a, i)); },
            {COLL_BENCH_BY(
                 "coll", coll::scatter(a.comm, side_by_side(a, a.in), one_part(a, a.out), coll::root{a.root()}, last)),
             COLL_BENCH_BY("MPI datatype",
                           MPI_Scatter(a.in.data(), 1, a.block, a.out.data(), a.n, MPI_FLOAT, a.root(), a.mpi)),
             {"MPI packed", scatter_packed}}},
           {"reduce_scatter_axis",
            all_parts,
            part,
            [](const arena& a, std::size_t i) { return arena::sum(a.ranks, own_column(a, i)); },
            {COLL_BENCH_BY("coll", coll::reduce_scatter(a.comm, side_by_side(a, a.in), one_part(a, a.out), last)),
             COLL_BENCH_BY("MPI packed", MPI_Reduce_scatter(pack(a), a.out.data(), a.even_counts.data(), MPI_FLOAT,
                                                            MPI_SUM, a.mpi))}},
           {"alltoall_axis",
            all_parts,
            all_parts,
            [](const arena& a, std::size_t i) { return arena::value(int(i / a.n), own_column(a, i % a.n)); },
            {COLL_BENCH_BY("coll", coll::alltoall(a.comm, side_by_side(a, a.in),
                                                  coll::as_view(a.out, a.ranks * a.rows, a.columns),
                                                  coll::split_axis{1}, coll::join_axis{0})),
             COLL_BENCH_BY("MPI datatype", MPI_Alltoall(a.in.data(), 1, a.block, a.out.data(), a.n, MPI_FLOAT, a.mpi)),
             COLL_BENCH_BY("MPI packed",
                           MPI_Alltoall(pack(a), a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, a.mpi))}}})};
}

}  // namespace bench
