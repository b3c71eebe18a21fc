// Under `transport::mpi`, a contiguous collective is one collective of MPI's on the same bytes, and allocates nothing.
// In two levels it allocates the first time only.
#pragma once

#include <functional>

#include "checks.hpp"

namespace scale {

/// `n` elements for each rank. Every call has its own communicator, so nothing is left over from another.
inline void check_overhead(int rank, int ranks, int n, bool is_bare) {
  using comm = const coll::communicator&;
  std::vector<int> wide_in(std::size_t(n) * ranks), wide_out(wide_in.size());
  const std::span<int> in = std::span{wide_in}.first(n), out = std::span{wide_out}.first(n);
  const auto value = [](int source, int i) { return i + 7 * source; };
  const auto sum = [](int count, int i) { return count * i + 7 * count * (count - 1) / 2; };
  const coll::root root{0};

  const auto check = [&](const std::string& name, std::size_t elements, std::span<const int> result,
                         const std::function<int(int)>& expected, const std::function<void(comm)>& call) {
    const coll::transport transport = is_bare ? coll::transport::mpi : coll::transport::automatic;
    const auto& apart = kept(coll::communicator{MPI_COMM_WORLD, {.transport = transport, .ranks_per_node = 2}});
    if (!is_bare) call(apart);
    for (int i = 0; i != n * ranks; ++i) wide_in[i] = value(rank, i), wide_out[i] = -1;
    const tally cost = most(count([&] { call(apart); }), MPI_COMM_WORLD);
    bool is_right = true;
    for (std::size_t i = 0; i != result.size(); ++i) is_right = is_right && result[i] == expected(int(i));
    expect(is_right, "the result of " + name);
    if (rank != 0) return;
    print(name, ranks, cost);
    if (is_bare)
      expect(cost.collectives == 1 && cost.messages == 0 && std::cmp_equal(cost.bytes, elements * sizeof(int)),
             name + " sends more than MPI's call would");
    else
      expect(cost.level_messages > 0 && cost.collectives == (name == "alltoall" && n > 2 ? 1 : 0),
             name + " does not work in two levels");
    expect(cost.allocations == 0, name + " allocates");
  };
  const auto on_root = [&](std::span<const int> result) { return result.first(rank == 0 ? result.size() : 0); };
  const auto total = [&](int i) { return sum(ranks, i); };
  const auto joined = [&](int i) { return value(i / n, i % n); };
  const std::size_t all = wide_in.size();

  check("barrier", 0, {}, total, [&](comm c) { coll::barrier(c); });
  check("allreduce", n, in, total, [&](comm c) { coll::allreduce(c, in); });
  check("allreduce into", n, out, total, [&](comm c) { coll::allreduce(c, in, out); });
  check("reduce", n, on_root(out), total, [&](comm c) { coll::reduce(c, in, out, root); });
  check(
      "reduce_scatter", all, out, [&](int i) { return sum(ranks, rank * n + i); },
      [&](comm c) { coll::reduce_scatter(c, wide_in, out); });
  check("scan", n, out, [&](int i) { return sum(rank + 1, i); }, [&](comm c) { coll::scan(c, in, out); });
  check("exscan", n, out, [&](int i) { return sum(rank, i); }, [&](comm c) { coll::exscan(c, in, out, 0); });
  check("broadcast", n, in, [&](int i) { return value(0, i); }, [&](comm c) { coll::broadcast(c, in, root); });
  check("allgather", all, wide_out, joined, [&](comm c) { coll::allgather(c, in, wide_out); });
  check("gather", all, on_root(wide_out), joined, [&](comm c) { coll::gather(c, in, wide_out, root); });
  check(
      "scatter", all, out, [&](int i) { return value(0, rank * n + i); },
      [&](comm c) { coll::scatter(c, wide_in, out, root); });
  check(
      "alltoall", all, wide_out, [&](int i) { return value(i / n, rank * n + i % n); },
      [&](comm c) { coll::alltoall(c, wide_in, wide_out); });
}

}  // namespace scale
