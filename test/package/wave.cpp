// A user's program: a 3-D wave in a periodic box, which must have the bits of a serial run.
// It starts MPI itself, and its communicator outlives that.
#include <cmath>
#include <coll/coll.hpp>
#include <utility>

namespace {

using field = coll::tensor<double, coll::dims<3>>;
using cell = std::array<std::size_t, 3>;

constexpr cell box{17, 14, 11};
constexpr int steps = 30;

template <class Function>
void for_each_cell(const cell& extents, Function visit) {
  for (std::size_t i = 0; i != extents[0]; ++i)
    for (std::size_t j = 0; j != extents[1]; ++j)
      for (std::size_t k = 0; k != extents[2]; ++k) visit(i, j, k);
}

double initial(std::size_t i, std::size_t j, std::size_t k) { return std::sin(0.1 * i * j + k); }

/// `u(a, b, c)` is the cell's neighborhood, with the cell itself at (1, 1, 1).
template <class Neighborhood>
double leapfrog(Neighborhood u, double before) {
  const double around = u(0, 1, 1) + u(2, 1, 1) + u(1, 0, 1) + u(1, 2, 1) + u(1, 1, 0) + u(1, 1, 2);
  return 2 * u(1, 1, 1) - before + 0.25 * (around - 6 * u(1, 1, 1));
}

field solve_serially() {
  field now{box};
  for_each_cell(box, [&](auto i, auto j, auto k) { now(i, j, k) = initial(i, j, k); });
  field before = now;
  for (int step = 0; step != steps; ++step) {
    for_each_cell(box, [&](auto i, auto j, auto k) {
      const auto wrapped = [&](int a, int b, int c) {
        return now((i + a + box[0] - 1) % box[0], (j + b + box[1] - 1) % box[1], (k + c + box[2] - 1) % box[2]);
      };
      before(i, j, k) = leapfrog(wrapped, before(i, j, k));
    });
    std::swap(now, before);
  }
  return now;
}

field solve(const coll::communicator& comm) {
  const coll::grid<3> grid{comm, {.periodic = {true, true, true}}};
  const auto tile = grid.block(box);
  const coll::halo<double, 3> halo{grid, {.interior = tile.extents}};
  field now{halo.shape()};
  for_each_cell(tile.extents, [&, own = halo.interior(now)](auto i, auto j, auto k) {
    own(i, j, k) = initial(tile.start[0] + i, tile.start[1] + j, tile.start[2] + k);
  });
  field before = now;
  for (int step = 0; step != steps; ++step) {
    halo.exchange(now);
    for_each_cell(tile.extents, [&, own = halo.interior(before)](auto i, auto j, auto k) {
      own(i, j, k) = leapfrog([&](int a, int b, int c) { return now(i + a, j + b, k + c); }, own(i, j, k));
    });
    std::swap(now, before);
  }
  field whole = coll::to_tensor(halo.interior(now));
  for (const int k : {2, 1, 0}) whole = coll::allgather(grid.along(coll::axis{k}), whole, coll::axis{k});
  return whole;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const coll::communicator comm{MPI_COMM_WORLD};
  const bool is_same = solve(comm) == solve_serially();
  MPI_Finalize();
  try {
    coll::barrier(comm);
  } catch (const coll::error&) {
    return is_same ? 0 : 1;
  }
  return 1;
}
