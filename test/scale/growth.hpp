// What plans and sparse exchanges cost a rank follows its number of neighbors, and not the number of ranks.
#pragma once

#include <bit>
#include <map>
#include <optional>

#include "checks.hpp"
#include "redistribution.hpp"

namespace scale {

using costs = std::vector<std::pair<std::string, tally>>;

/// Sums, and a reduction that MPI does not have.
inline void measure_allreduce(const coll::communicator& comm, costs& found) {
  const int p = comm.size();
  std::vector<int> sums(100);
  for (int i = 0; i != 100; ++i) sums[i] = i + comm.rank();
  found.emplace_back("allreduce", count([&] { coll::allreduce(comm, sums); }));
  for (int i = 0; i != 100; ++i) sums[i] -= i * p + p * (p - 1) / 2;
  expect(sums == std::vector<int>(100), "the result of allreduce");
  double greatest = comm.rank();
  found.emplace_back("allreduce, max", count([&] { coll::allreduce(comm, greatest, coll::op::max); }));
  expect(greatest == p - 1, "the result of allreduce with max");
}

/// A periodic plane of tiles, in which each cell holds its own global index.
inline void measure_halo(const coll::communicator& comm, bool corners, costs& found) {
  constexpr int n = 8;
  const std::string name = corners ? "halo of 8" : "halo of 4";
  std::optional<coll::grid<2>> grid;
  std::optional<coll::halo<double, 2>> halo;
  found.emplace_back(name + ": build", count([&] {
                       grid.emplace(coll::grid<2>{comm, {.periodic = {true, true}}});
                       halo.emplace(coll::halo<double, 2>{*grid, {.interior = {n, n}, .corners = corners}});
                     }));
  const auto index = [&](int axis, int i) {
    const int whole = grid->dims()[axis] * n;
    return (grid->coords()[axis] * n + i - 1 + whole) % whole;
  };
  const auto value = [&](int i, int j) { return index(0, i) * grid->dims()[1] * n + index(1, j) + 1.0; };
  coll::tensor<double, coll::dims<2>> u{n + 2, n + 2};
  for (int i = 1; i <= n; ++i)
    for (int j = 1; j <= n; ++j) u(i, j) = value(i, j);
  found.emplace_back(name + ": run", count([&] { halo->exchange(u); }));
  for (int i = 0; i != n + 2; ++i)
    for (int j = 0; j != n + 2; ++j) {
      const bool is_corner = i % (n + 1) == 0 && j % (n + 1) == 0;
      expect(u(i, j) == (is_corner && !corners ? 0 : value(i, j)), "the result of " + name);
    }
}

/// Partner k of a rank, from 1: spread over all ranks, and distinct while there are at least 16.
inline int partner(const coll::communicator& comm, int k, int direction) {
  return (comm.rank() + direction * (k * (comm.size() / 16)) + comm.size()) % comm.size();
}

inline void measure_mesh(const coll::communicator& comm, int partners, costs& found) {
  const std::string name = "mesh of " + std::to_string(2 * partners);
  coll::graph_options links;
  for (int k = 1; k <= partners; ++k) {
    links.sends.push_back({partner(comm, k, 1), {k - 1}});
    links.receives.push_back({partner(comm, k, -1), {partners + k - 1}});
  }
  std::optional<coll::graph_exchange<int>> mesh;
  found.emplace_back(name + ": build", count([&] { mesh.emplace(coll::graph_exchange<int>{comm, links}); }));
  std::vector<int> cells(2 * partners, -1);
  for (int k = 1; k <= partners; ++k) cells[k - 1] = 10 * comm.rank() + k;
  found.emplace_back(name + ": run", count([&] { mesh->exchange(cells); }));
  for (int k = 1; k <= partners; ++k)
    expect(cells[partners + k - 1] == 10 * partner(comm, k, -1) + k, "the result of " + name);
}

inline void measure_sparse(const coll::communicator& comm, int partners, costs& found) {
  const std::string name = "sparse_alltoall to " + std::to_string(partners);
  std::map<int, std::vector<int>> sent, awaited, arrived;
  for (int k = 1; k <= partners; ++k) {
    sent[partner(comm, k, 1)].assign(k, comm.rank());
    awaited[partner(comm, k, -1)].assign(k, partner(comm, k, -1));
  }
  decltype(coll::sparse_alltoall(comm, sent)) parcels;
  found.emplace_back(name, count([&] { parcels = coll::sparse_alltoall(comm, sent); }));
  for (const auto& [source, data] : parcels) arrived[source] = data;
  expect(arrived == awaited && parcels.size() == awaited.size(), "the result of " + name);
}

inline costs measure_all(MPI_Comm ranks) {
  costs found;
  found.reserve(64);
  std::optional<coll::communicator> comm;
  found.emplace_back("communicator",
                     count([&] { comm.emplace(ranks, coll::communicator_options{.ranks_per_node = 1}); }));
  measure_allreduce(kept(*comm), found);
  for (const bool corners : {false, true}) measure_halo(*comm, corners, found);
  for (const int partners : {2, 6}) measure_mesh(*comm, partners, found);
  for (const int partners : {2, 6}) measure_sparse(*comm, partners, found);
  measure_redistributions(*comm, found);
  for (auto& step : found) step.second = most(step.second, ranks);
  return found;
}

/// A collective in two levels has one round for each doubling of the nodes, as MPI's have inside. Only the peak may
/// vary, a little, with the order in which messages arrive.
inline bool costs_no_more(const tally& many, int ranks, const tally& few) {
  return many.level_messages * 4 <= few.level_messages * std::countr_zero(unsigned(ranks)) &&
         many.collectives <= few.collectives && many.messages <= few.messages && many.bytes <= few.bytes &&
         many.allocations <= few.allocations && many.heap <= few.heap && many.peak_heap <= few.peak_heap + 128;
}

/// At 16 ranks, 64, 256 and so on, as far as there are ranks.
inline void check_growth(int rank, int launched) {
  expect(launched >= 64, "growth needs at least 64 ranks");
  std::map<int, costs> by_ranks;
  for (int ranks = 16; ranks <= launched; ranks *= 4) {
    MPI_Comm some = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < ranks ? 0 : MPI_UNDEFINED, rank, &some);
    if (some == MPI_COMM_NULL) continue;
    by_ranks[ranks] = measure_all(some);
    MPI_Comm_free(&some);
  }
  if (rank != 0) return;
  print_heading();
  for (std::size_t step = 0; step != by_ranks[16].size(); ++step)
    for (const auto& [ranks, found] : by_ranks) {
      const auto& [name, cost] = found[step];
      print(name, ranks, cost);
      expect(cost.collectives + cost.level_messages + cost.messages > 0, "nothing was counted for " + name);
      expect(costs_no_more(cost, ranks, by_ranks[16][step].second), name + " costs more at more ranks");
    }
}

}  // namespace scale
