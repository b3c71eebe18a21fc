// Blocking messages, beside MPI's own calls.
#pragma once

#include "arena.hpp"

namespace bench {

/// `by_coll` and `by_mpi` take what is sent, the room for what `source` sends, and a tag that changes with each call.
inline void race_messages(const session& at, int source, const auto& by_coll, const auto& by_mpi) {
  constexpr int tags = 100;
  if (!at.fits(2.0 * double(at.bytes))) return;
  const std::size_t n = std::max<std::size_t>(at.bytes / sizeof(float), 1);
  std::vector<float> sent(n), room(n);
  for (std::size_t i = 0; i != n; ++i) sent[i] = arena::value(at.rank, i);
  int tag = 0;
  const auto next_tag = [&] { return tag = tag + 1 == tags ? 0 : tag + 1; };
  at.contest(
      "", n * sizeof(float),
      {{"coll", [&] { by_coll(sent, room, next_tag()); }}, {"MPI", [&] { by_mpi(sent, room, next_tag()); }}},
      [&] { std::ranges::fill(room, -1.0F); },
      [&](const contestant&) {
        return matches(room, [&](std::size_t i) { return source == at.ranks ? -1.0F : arena::value(source, i); });
      });
}

inline void race_ring(const session& at) {
  const int right = (at.rank + 1) % at.ranks, left = (at.rank + at.ranks - 1) % at.ranks;
  race_messages(
      at, left,
      [&](const auto& sent, auto& room, int tag) {
        coll::sendrecv(at.comm, sent, coll::to{right}, room, coll::from{left}, coll::tag{tag});
      },
      [&](const auto& sent, auto& room, int tag) {
        MPI_Sendrecv(sent.data(), int(sent.size()), MPI_FLOAT, right, tag, room.data(), int(room.size()), MPI_FLOAT,
                     left, tag, at.mpi, MPI_STATUS_IGNORE);
      });
}

/// Ranks play in pairs. An odd one out has no peer.
inline void race_ping_pong(const session& at) {
  const int other = at.rank ^ 1;
  const bool serves = at.rank < other;
  const coll::to peer{other < at.ranks ? other : coll::no_rank};
  const coll::from origin{other < at.ranks ? other : coll::no_rank};
  const int mpi_peer = other < at.ranks ? other : MPI_PROC_NULL;
  race_messages(
      at, other,
      [&](const auto& sent, auto& room, int tag) {
        if (serves) coll::send(at.comm, sent, peer, coll::tag{tag});
        coll::recv(at.comm, room, origin, coll::tag{tag});
        if (!serves) coll::send(at.comm, sent, peer, coll::tag{tag});
      },
      [&](const auto& sent, auto& room, int tag) {
        if (serves) MPI_Send(sent.data(), int(sent.size()), MPI_FLOAT, mpi_peer, tag, at.mpi);
        MPI_Recv(room.data(), int(room.size()), MPI_FLOAT, mpi_peer, tag, at.mpi, MPI_STATUS_IGNORE);
        if (!serves) MPI_Send(sent.data(), int(sent.size()), MPI_FLOAT, mpi_peer, tag, at.mpi);
      });
}

inline group messages() {
  const std::vector<std::size_t> sizes{8, kib, 16 * kib, 256 * kib, 4 * mib, 64 * mib};
  return {"messages",
          "Floats around a ring, and there and back between two ranks. A size is one message.",
          {{"sendrecv", sizes, race_ring}, {"ping_pong", sizes, race_ping_pong}}};
}

}  // namespace bench
