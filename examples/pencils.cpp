// The transposes of a three-dimensional FFT. Each rank holds a pencil: whole lines along one axis. Here the work on a
// line is a running sum, so that the result has a closed form.
#include <coll/coll.hpp>
#include <cstdio>

namespace {

using field = coll::tensor<double, coll::dims<3>>;

// Calls `visit(value, i, j, k)` with the global indices of each cell of a block.
template <class Visit>
void for_each_cell(field& values, const coll::index_block<3>& block, Visit visit) {
  for (std::size_t i = 0; i != block.extents[0]; ++i)
    for (std::size_t j = 0; j != block.extents[1]; ++j)
      for (std::size_t k = 0; k != block.extents[2]; ++k)
        visit(values(i, j, k), block.start[0] + i, block.start[1] + j, block.start[2] + k);
}

// It needs no communication if the pencil is whole along `axis`.
void sum_along(field& pencil, std::size_t axis) {
  for_each_cell(pencil, {{}, pencil.shape().extents()}, [&](double& value, auto... indices) {
    std::array before{indices...};
    if (before[axis]-- != 0) value += pencil(before[0], before[1], before[2]);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();

  // The extents need not divide by the number of ranks.
  constexpr std::array<std::size_t, 3> cells{61, 48, 35};
  const coll::index_block<3> z_block = coll::grid<3>{comm, {.dims = {0, 0, 1}}}.block(cells);
  const coll::index_block<3> y_block = coll::grid<3>{comm, {.dims = {0, 1, 0}}}.block(cells);
  const coll::index_block<3> x_block = coll::grid<3>{comm, {.dims = {1, 0, 0}}}.block(cells);
  const coll::redistribution<double, 3> z_to_y{comm, {.from = z_block, .to = y_block}};
  const coll::redistribution<double, 3> y_to_x{comm, {.from = y_block, .to = x_block}};

  const auto odd = [](std::size_t i) { return static_cast<double>(2 * i + 1); };
  field z{coll::dims<3>{z_block.extents}};
  for_each_cell(z, z_block, [&](double& value, auto i, auto j, auto k) { value = odd(i) * odd(j) * odd(k); });

  sum_along(z, 2);
  field y = z_to_y(z);
  sum_along(y, 1);
  field x = y_to_x(y);
  sum_along(x, 0);
  y_to_x.adjoint()(x, y);
  z_to_y.adjoint()(y, z);

  // The first n odd numbers add up to n squared.
  std::size_t wrong = 0;
  for_each_cell(z, z_block, [&](double value, auto i, auto j, auto k) {
    const std::size_t root = (i + 1) * (j + 1) * (k + 1);
    if (value != static_cast<double>(root * root)) ++wrong;
  });
  wrong = coll::allreduce_value(comm, wrong);
  if (comm.rank() == 0)
    std::printf("%zu x %zu x %zu on %d ranks: %zu wrong cells\n", cells[0], cells[1], cells[2], comm.size(), wrong);
  return wrong == 0 ? 0 : 1;
}
