// Many tensors in one call, beside an MPI call for each and one MPI call on a buffer that is packed by hand.
#pragma once

#include <cstring>

#include "arena.hpp"

namespace bench {

/// coll's time includes the making of its list.
inline void race_fused(const session& at, bool is_sum) {
  constexpr std::size_t tensors = 200;
  if (!at.fits(3.0 * tensors * double(at.bytes))) return;
  const std::size_t n = std::max<std::size_t>(at.bytes / sizeof(float), 1);
  std::vector<std::vector<float>> layers(tensors, std::vector<float>(n));
  std::vector<float> packed(tensors * n);
  int root = 0;
  const auto move_root_on = [&] { root = root + 1 == at.ranks ? 0 : root + 1; };
  const auto by_mpi = [&](std::vector<float>& x) {
    if (is_sum) MPI_Allreduce(MPI_IN_PLACE, x.data(), int(x.size()), MPI_FLOAT, MPI_SUM, at.mpi);
    else MPI_Bcast(x.data(), int(x.size()), MPI_FLOAT, root, at.mpi);
  };
  const auto by_coll = [&] {
    if (is_sum) coll::allreduce(at.comm, coll::each(layers));
    else coll::broadcast(at.comm, coll::each(layers), coll::root{root});
    move_root_on();
  };
  const auto one_by_one = [&] {
    for (std::vector<float>& layer : layers) by_mpi(layer);
    move_root_on();
  };
  const auto by_hand = [&] {
    if (is_sum || at.rank == root)
      for (std::size_t k = 0; k != tensors; ++k) std::memcpy(&packed[k * n], layers[k].data(), n * sizeof(float));
    by_mpi(packed);
    if (is_sum || at.rank != root)
      for (std::size_t k = 0; k != tensors; ++k) std::memcpy(layers[k].data(), &packed[k * n], n * sizeof(float));
    move_root_on();
  };
  const auto refill = [&] {
    root = 0;
    for (std::size_t i = 0; i != packed.size(); ++i) layers[i / n][i % n] = arena::value(at.rank, i);
  };
  at.contest("200 x " + size_text(n * sizeof(float)), packed.size() * sizeof(float),
             {{"coll", by_coll}, {"MPI for each", one_by_one}, {"MPI packed", by_hand}}, refill,
             [&](const contestant&) {
               for (std::size_t i = 0; i != packed.size(); ++i)
                 if (layers[i / n][i % n] != (is_sum ? arena::sum(at.ranks, i) : arena::value(0, i))) return false;
               return true;
             });
}

inline group fused() {
  const std::vector<std::size_t> sizes{16, 256, kib, 16 * kib};
  return {"fused",
          "200 tensors of floats in one call. A size is one tensor.",
          {{"allreduce_each", sizes, [](const session& at) { race_fused(at, true); }},
           {"broadcast_each", sizes, [](const session& at) { race_fused(at, false); }}}};
}

}  // namespace bench
