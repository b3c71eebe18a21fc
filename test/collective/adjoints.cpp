// Each collective's gradient is the collective that the manual names.
#include <chrono>
#include <cmath>
#include <numeric>
#include <thread>

#include "support/testing.hpp"

using coll::axis, coll::root;
using testing::generated, testing::world;

namespace {

using grid = coll::tensor<double, coll::dims<3>>;

// Small whole numbers, so that sums are exact.
template <class Data>
Data randomized(Data data) {
  static testing::dice roll{unsigned(world().rank())};
  for (double& value : data) value = roll(-9, 9);
  return data;
}

// Over all ranks. Plain MPI adds up the ranks, so that coll does not judge itself.
template <class A, class B>
double dot(const A& a, const B& b) {
  REQUIRE(a.size() == b.size());
  double sum = std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

// <forward(x), g> = <x, backward(g)>
template <class Data, class Forward, class Backward>
void check_adjoint(const Data& shape_of_x, Forward forward, Backward backward) {
  const Data x = randomized(shape_of_x);
  const auto y = forward(x);
  const auto g = randomized(y);
  CHECK(dot(y, g) == dot(x, backward(g)));
}

}  // namespace

TEST_CASE("the inner-product identity holds for each pair") {
  const coll::communicator& comm = world();
  const int r = comm.rank(), p = comm.size();
  const root last{p - 1};
  using list = std::vector<double>;
  const auto allreduce = [&](list x) { return coll::allreduce(comm, x), x; };
  const auto mean = [&](list x) {
    for (double& value : x) value *= p;
    return coll::allreduce(comm, x, coll::op::mean), x;
  };
  const auto reduce = [&](const list& x) {
    list out(r == p - 1 ? 6 : 0);
    return coll::reduce(comm, x, out, last), out;
  };
  const auto broadcast = [&](list x) { return x.resize(6), coll::broadcast(comm, x, last), x; };
  const auto alltoall = [&](const list& x) { return coll::alltoall(comm, x); };
  const coll::communicator reversed = comm.split(0, -r);
  check_adjoint(list(6), allreduce, allreduce);
  check_adjoint(list(6), mean, mean);
  check_adjoint(list(6), reduce, broadcast);
  check_adjoint(list(2 * p), alltoall, alltoall);
  check_adjoint(
      list(6), [&](const list& x) { return coll::allgather(comm, x); },
      [&](const list& g) { return coll::reduce_scatter(comm, g); });
  check_adjoint(
      list(6), [&](const list& x) { return coll::gather(comm, x, last); },
      [&](const list& g) { return coll::scatter(comm, g, last); });
  check_adjoint(
      list(6), [&](list x) { return coll::scan(comm, x), x; }, [&](list g) { return coll::scan(reversed, g), g; });
  check_adjoint(
      list(6), [&](list x) { return coll::exscan(comm, x, 0), x; },
      [&](list g) { return coll::exscan(reversed, g, 0), g; });

  std::vector<std::size_t> counts;
  const auto keep_counts = [&](const auto& result) { return counts = result.counts, result.data; };
  check_adjoint(
      list(r), [&](const list& x) { return keep_counts(coll::gatherv(comm, x, last)); },
      [&](const list& g) { return coll::scatterv(comm, g, counts, last).data; });
  check_adjoint(
      list(r), [&](const list& x) { return coll::allgatherv(comm, x).data; },
      [&](const list& g) { return coll::ireduce_scatter(comm, g, list(r), axis{0}).wait(); });
  const auto sent = generated(p, [&](int rank) { return (r + 2 * rank) % 3; });
  check_adjoint(
      list(std::reduce(sent.begin(), sent.end())),
      [&](const list& x) { return keep_counts(coll::alltoallv(comm, x, sent)); },
      [&](const list& g) { return coll::alltoallv(comm, g, counts).data; });
  const auto pass = [&](int target, const list& x) {
    return coll::sparse_alltoall(comm, std::array{std::pair{target, x}}).at(0).data;
  };
  check_adjoint(
      list(r), [&](const list& x) { return pass((r + 1) % p, x); },
      [&](const list& g) { return pass((r + p - 1) % p, g); });

  const grid slab{2, r % 3, 5};
  check_adjoint(
      slab, [&](const grid& x) { return coll::allgather(comm, x, axis{1}); },
      [&](const grid& g) { return coll::ireduce_scatter(comm, g, grid{slab}, axis{1}).wait(); });
  check_adjoint(
      slab, [&](const grid& x) { return coll::gather(comm, x, last, axis{1}); },
      [&](const grid& g) { return coll::iscatter(comm, g, grid{slab}, last, axis{1}).wait(); });
  check_adjoint(
      slab, [&](const grid& x) { return coll::alltoall(comm, x, coll::split_axis{2}, coll::join_axis{1}); },
      [&](const grid& g) {
        return coll::ialltoall(comm, g, grid{slab}, coll::split_axis{1}, coll::join_axis{2}).wait();
      });
}

TEST_CASE("MegEngine: ragged slabs that arrive at different times are joined, and each rank gets its gradient") {
  const int r = world().rank(), p = world().size();
  testing::dice roll{8};
  const auto widths = generated(p, [&](int) { return roll(10, 19); });
  const int first = std::reduce(widths.begin(), widths.begin() + r), total = std::reduce(widths.begin(), widths.end());
  const auto slab = [&](int start, int width, int factor, int shift) {
    coll::tensor<float, coll::dims<3>> x{34, width, 47};
    for (int i = 0; i != int(x.size()); ++i)
      x[i] = float(factor * ((i / 47 / width * total + start + i / 47 % width) * 47 + i % 47) + shift);
    return x;
  };
  for (const int along : {1, -2}) {
    std::this_thread::sleep_for(std::chrono::milliseconds{(r * 7 + along + 2) % 10});
    CHECK(coll::allgather(world(), slab(first, widths[r], 1, 0), axis{along}) == slab(0, total, 1, 0));
    auto dx = slab(0, widths[r], 0, 0);
    coll::reduce_scatter(world(), slab(0, total, 1, r), dx, axis{along});
    CHECK(dx == slab(first, widths[r], p, p * (p - 1) / 2));
  }
}

TEST_CASE("MegEngine: the gradient of allgather matches finite differences") {
#ifdef MPICH
  const int pieces = world().size() > 2 ? 1 : world().size();  // It never yields.
#else
  const int pieces = std::min(world().size(), 4);
#endif
  for (const int group_size : {pieces, 1}) {
    const auto comm = world().split(world().rank() / group_size);
    const int r = comm.rank();
    grid x = randomized(grid{3, 2 + r, 4});
    grid dy = coll::allgather(comm, x, axis{1});
    const auto weight = [&](std::size_t i) { return std::cos(double(i) + r); };
    const auto loss = [&] {
      const grid y = coll::allgather(comm, x, axis{1});
      double sum = 0;
      for (std::size_t i = 0; i != y.size(); ++i) sum += weight(i) * std::sin(y[i]);
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm.native());
      return sum;
    };
    for (std::size_t i = 0; i != dy.size(); ++i) dy[i] = weight(i) * std::cos(dy[i]);
    grid dx{x.shape()};
    coll::reduce_scatter(comm, dy, dx, axis{1});
    for (int owner = 0; owner != comm.size(); ++owner)
      for (int i = 0; i != 12 * (2 + owner); ++i) {
        const auto shift = [&](double step) {
          if (owner == r) x[i] += step;
        };
        shift(1e-4);
        const double above = loss();
        shift(-2e-4);
        const double below = loss();
        shift(1e-4);
        if (owner == r) CHECK(std::abs((above - below) / 2e-4 - dx[i]) < 1e-4);
      }
  }
}
