// What a timeout costs: one that ends the job, beside none and one that throws.
#pragma once

#include "arena.hpp"

namespace bench {

/// `call` takes a communicator, what is sent and the room for the result, which `expected` gives by position.
inline void race_timeouts(const session& at, const auto& call, const auto& expected) {
  if (!at.fits(4.0 * double(at.bytes))) return;
  const std::size_t n = std::max<std::size_t>(at.bytes / sizeof(float), 1);
  std::vector<float> sent(n), room(n);
  for (std::size_t i = 0; i != n; ++i) sent[i] = arena::value(at.rank, i);
  for (const coll::transport way : {coll::transport::automatic, coll::transport::mpi}) {
    const auto under = [&](std::chrono::duration<double> timeout, coll::on_timeout action) {
      const coll::communicator comm{at.mpi, {.transport = way, .timeout = timeout, .on_timeout = action}};
      return [&, comm] { call(comm, sent, room); };
    };
    const std::chrono::minutes ample{30};
    at.contest(
        way == coll::transport::mpi ? "transport::mpi" : "", n * sizeof(float),
        {{"coll", under(ample, coll::on_timeout::abort)},
         {"no timeout", under(coll::no_timeout, coll::on_timeout::throw_error)},
         {"throw", under(ample, coll::on_timeout::throw_error)}},
        [&] { room = sent; }, [&](const contestant&) { return matches(room, expected); });
  }
}

inline void race_timed_allreduce(const session& at) {
  race_timeouts(
      at, [](const auto& comm, const auto& sent, auto& room) { coll::allreduce(comm, sent, room); },
      [&](std::size_t i) {
        float sum = 0;
        for (int rank = 0; rank != at.ranks; ++rank) sum += arena::value(rank, i);
        return sum;
      });
}

inline void race_timed_broadcast(const session& at) {
  race_timeouts(
      at, [](const auto& comm, const auto&, auto& room) { coll::broadcast(comm, room, coll::root{0}); },
      [](std::size_t i) { return arena::value(0, i); });
}

inline void race_timed_ring(const session& at) {
  const coll::to right{(at.rank + 1) % at.ranks};
  const int left = (at.rank + at.ranks - 1) % at.ranks;
  race_timeouts(
      at,
      [&](const auto& comm, const auto& sent, auto& room) {
        coll::sendrecv(comm, sent, right, room, coll::from{left});
      },
      [&](std::size_t i) { return arena::value(left, i); });
}

inline group timeouts() {
  const std::vector<std::size_t> sizes{8, mib, 16 * mib};
  return {"timeouts",
          "coll with on_timeout::abort, beside no timeout and one that throws. A size is one rank's buffer.",
          {{"timed_allreduce", sizes, race_timed_allreduce},
           {"timed_broadcast", sizes, race_timed_broadcast},
           {"timed_sendrecv", sizes, race_timed_ring}}};
}

}  // namespace bench
