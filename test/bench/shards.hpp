// A rank's own slice in place, and one buffer for each rank, beside what MPI offers for them.
#pragma once

#include <cstring>

#include "arena.hpp"

namespace bench {

inline void race_in_place(const session& at, bool is_sum) {
  if (!at.fits((at.ranks + 1.0) * double(at.bytes))) return;
  arena a{at, length::all_parts, length::part};
  const std::size_t n = a.n, start = at.rank * n;
  const std::span mine = a.in.subspan(start, n);
  const auto by_coll = [&] {
    is_sum ? coll::reduce_scatter(at.comm, a.in, mine) : coll::allgather(at.comm, mine, a.in);
  };
  // MPI_IN_PLACE would put a sum over the first slice.
  const auto by_mpi = [&] {
    if (!is_sum) return void(MPI_Allgather(MPI_IN_PLACE, a.n, MPI_FLOAT, a.in.data(), a.n, MPI_FLOAT, at.mpi));
    MPI_Reduce_scatter_block(a.in.data(), a.out.data(), a.n, MPI_FLOAT, MPI_SUM, at.mpi);
    std::memcpy(mine.data(), a.out.data(), mine.size_bytes());
  };
  at.contest(
      "", mine.size_bytes(), {{"coll", by_coll}, {"MPI", by_mpi}}, [&] { a.refill(); },
      [&](const contestant&) {
        if (is_sum) return matches(mine, [&](std::size_t i) { return arena::sum(at.ranks, start + i); });
        return matches(a.in, [&](std::size_t i) { return arena::value(int(i / n), i); });
      });
}

/// coll's time includes the making of its list.
inline void race_parts(const session& at) {
  if (!at.fits((2 * at.ranks + 1.0) * double(at.bytes))) return;
  arena a{at, length::part, length::all_parts};
  const std::size_t n = a.n, bytes = a.in.size_bytes();
  std::vector<std::vector<float>> list(at.ranks);
  std::vector<MPI_Request> requests(2 * at.ranks, MPI_REQUEST_NULL);
  const auto packed = [&] {
    MPI_Allgather(a.in.data(), a.n, MPI_FLOAT, a.out.data(), a.n, MPI_FLOAT, at.mpi);
    for (int r = 0; r != at.ranks; ++r) std::memcpy(list[r].data(), &a.out[r * n], bytes);
  };
  const auto messages = [&] {
    for (int r = 0; r != at.ranks; ++r) {
      if (r == at.rank) continue;
      MPI_Irecv(list[r].data(), a.n, MPI_FLOAT, r, 0, at.mpi, &requests[r]);
      MPI_Isend(a.in.data(), a.n, MPI_FLOAT, r, 0, at.mpi, &requests[at.ranks + r]);
    }
    std::memcpy(list[at.rank].data(), a.in.data(), bytes);
    MPI_Waitall(2 * at.ranks, requests.data(), MPI_STATUSES_IGNORE);
  };
  at.contest(
      "", bytes,
      {{"coll", [&] { coll::allgather(at.comm, a.in, coll::parts(list)); }},
       {"MPI packed", packed},
       {"MPI messages", messages}},
      [&] { a.refill(), list.assign(at.ranks, std::vector<float>(n)); },
      [&](const contestant&) {
        for (int r = 0; r != at.ranks; ++r)
          if (!matches(list[r], [&](std::size_t i) { return arena::value(r, i); })) return false;
        return true;
      });
}

inline group shards() {
  const std::vector<std::size_t> sizes{8, kib, 16 * kib, 256 * kib, 4 * mib};
  return {"shards",
          "A rank's own slice in place, or one vector for each rank. A size is one rank's part.",
          {{"allgather_in_place", sizes, [](const session& at) { race_in_place(at, false); }},
           {"reduce_scatter_in_place", sizes, [](const session& at) { race_in_place(at, true); }},
           {"allgather_parts", sizes, race_parts}}};
}

}  // namespace bench
