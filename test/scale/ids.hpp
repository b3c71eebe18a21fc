// What links from ids and migrations cost a rank follows its ids and its neighbors, and not the number of ranks.
#pragma once

#include "growth.hpp"

namespace scale {

/// A periodic plane of tiles of 16 x 16 cells, whose ids differ only in their high bits.
inline void measure_ids(const coll::communicator& comm, costs& found) {
  constexpr int n = 16;
  constexpr std::int64_t stride = std::int64_t{1} << 40;
  const int side = 1 << std::countr_zero(unsigned(comm.size())) / 2, whole = side * n;
  const auto id_at = [&](int i, int j) {
    return stride *
           ((comm.rank() / side * n + i + whole) % whole * whole + (comm.rank() % side * n + j + whole) % whole);
  };
  std::vector<std::int64_t> ids, nodes;
  for (int i = 0; i != n * n; ++i) ids.push_back(id_at(i / n, i % n));
  for (int k = 0; k != n; ++k) ids.insert(ids.end(), {id_at(-1, k), id_at(n, k), id_at(k, -1), id_at(k, n)});
  for (int i = 0; i != (n + 1) * (n + 1); ++i) nodes.push_back(id_at(i / (n + 1), i % (n + 1)));

  coll::graph_options links;
  found.emplace_back("links_by_id", count([&] { links = coll::links_by_id(comm, ids, n * n); }));
  std::vector<std::int64_t> field(ids.begin(), ids.begin() + n * n);
  field.resize(ids.size(), -1);
  coll::graph_exchange<std::int64_t>{comm, links}.exchange(field);
  expect(field == ids && links.sends.size() == 4, "the result of links_by_id");

  links = {};
  found.emplace_back("shared_by_id", count([&] { links = coll::shared_by_id(comm, nodes); }));
  std::size_t pairs = 0;
  for (const coll::link& each : links.receives) pairs += each.indices.size();
  expect(links.sends.size() == 8 && pairs == 4 * (n - 1) + 4 * 3, "the result of shared_by_id");
}

/// Each rank passes three rows to each of its 8 neighbors.
inline void measure_migration(const coll::communicator& comm, costs& found) {
  const std::vector<int> neighbors = coll::grid<2>{comm, {.periodic = {true, true}}}.neighbors();
  std::vector<int> to;
  for (const int other : neighbors) to.insert(to.end(), 3, other);
  std::vector<int> sources(to.size(), comm.rank());
  coll::migration among;
  found.emplace_back("migration: build", count([&] { among = coll::migration{comm, neighbors}; }));
  const tally run = count([&] { among(to, sources); });
  found.emplace_back("migration: run", run);
  expect(sources == to, "the result of a migration");
  expect(run.collectives + run.level_messages == 0 && run.messages == 8, "a migration takes more than its 8 messages");
  sources.assign(to.size(), comm.rank());
  found.emplace_back("migrate to 8", count([&] { coll::migrate(comm, to, sources); }));
  expect(sources == to, "the result of migrate");
}

/// The directory takes one hop for each factor of 16, and none costs more than the only one at 16 ranks. The busiest of
/// more ranks is a little busier.
inline bool costs_no_more_for_each_hop(const tally& many, int ranks, const tally& few) {
  const int hops = (std::countr_zero(unsigned(ranks)) + 3) / 4;
  return many.collectives <= hops * few.collectives && many.messages <= hops * few.messages &&
         many.bytes <= hops * few.bytes * 5 / 4 && many.peak_heap <= hops * few.peak_heap && many.heap <= few.heap;
}

/// At 16 ranks, 64, 256 and so on, as far as there are ranks.
inline void check_ids(int rank, int launched) {
  expect(launched >= 64, "ids needs at least 64 ranks");
  costs first;
  if (rank == 0) print_heading();
  for (int ranks = 16; ranks <= launched; ranks *= 4) {
    MPI_Comm some = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < ranks ? 0 : MPI_UNDEFINED, rank, &some);
    if (some == MPI_COMM_NULL) continue;
    const coll::communicator& comm = kept(coll::communicator{some, {.ranks_per_node = 1}});
    costs found;
    found.reserve(8);
    measure_ids(comm, found);
    measure_migration(comm, found);
    for (auto& step : found) step.second = most(step.second, some);
    MPI_Comm_free(&some);
    if (ranks == 16) first = found;
    for (std::size_t step = 0; rank == 0 && step != found.size(); ++step) {
      const auto& [name, cost] = found[step];
      print(name, ranks, cost);
      const auto is_bounded = name.starts_with("migrat") ? costs_no_more : costs_no_more_for_each_hop;
      expect(is_bounded(cost, ranks, first[step].second), name + " costs more at more ranks");
    }
  }
}

}  // namespace scale
