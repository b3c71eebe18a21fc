// Sums of bfloat16, beside those of as many floats, and beside MPI on floats that are converted by hand.
#pragma once

#include "session.hpp"

namespace bench {

/// The hand-written baseline keeps its floats from call to call.
template <class Out>
void race_halves(const session& at, bool scatters) {
  const std::size_t part = std::max<std::size_t>(at.bytes / sizeof(coll::bfloat16) / at.ranks, 1), n = part * at.ranks;
  if (!at.fits(16.0 * double(n))) return;
  const std::size_t length = scatters ? part : n, first = scatters ? part * at.rank : 0;
  const auto value = [](int rank, std::size_t i) { return float((i + 3 * rank) % 199); };
  std::vector<coll::bfloat16> in(n);
  std::vector<float> floats(n), sums(length);
  std::vector<Out> out(length);
  for (std::size_t i = 0; i != n; ++i) in[i] = coll::bfloat16{floats[i] = value(at.rank, i)};
  const auto by_coll = [&](const auto& from, auto& to) {
    scatters ? coll::reduce_scatter(at.comm, from, to) : coll::allreduce(at.comm, from, to);
  };
  const auto by_mpi = [&](float* to) {
    (scatters ? MPI_Reduce_scatter_block : MPI_Allreduce)(floats.data(), to, int(length), MPI_FLOAT, MPI_SUM, at.mpi);
  };
  const auto by_hand = [&] {
    for (std::size_t i = 0; i != n; ++i) floats[i] = float(in[i]);
    if constexpr (std::same_as<Out, float>) return by_mpi(out.data());
    by_mpi(sums.data());
    for (std::size_t i = 0; i != length; ++i) out[i] = Out(sums[i]);
  };
  at.contest(
      std::same_as<Out, float> ? "into float" : "", n * sizeof(coll::bfloat16),
      {{"coll", [&] { by_coll(in, out); }},
       {"MPI converted", by_hand},
       {"MPI floats", [&] { by_mpi(sums.data()); }},
       {"coll floats", [&] { by_coll(floats, sums); }}},
      [&] { std::ranges::fill(out, Out{}), std::ranges::fill(sums, 0); },
      [&](const contestant& runner) {
        for (std::size_t i = 0; i != length; ++i) {
          float total = 0;
          for (int rank = 0; rank != at.ranks; ++rank) total += value(rank, first + i);
          if (runner.name.ends_with("floats") ? sums[i] != total : float(out[i]) != float(Out(total))) return false;
        }
        return true;
      });
}

inline group halves() {
  const std::vector<std::size_t> sizes{16, kib, 64 * kib, mib, 32 * mib};
  const auto both = [](bool scatters) {
    return
        [scatters](const session& at) { race_halves<coll::bfloat16>(at, scatters), race_halves<float>(at, scatters); };
  };
  return {"halves",
          "Sums of bfloat16, into bfloat16 and into floats. A size is the input.",
          {{"allreduce_half", sizes, both(false)}, {"reduce_scatter_half", sizes, both(true)}}};
}

}  // namespace bench
