// Transposes a matrix whose rows lie on many ranks, and checks the result against its closed form.
#include <coll/coll.hpp>
#include <cstdio>

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();

  // No rank ever holds more than its own rows. The extents need not divide by the number of ranks.
  constexpr std::size_t rows = 1001;
  constexpr std::size_t columns = 703;
  const auto entry = [](std::size_t i, std::size_t j) { return static_cast<double>(i * columns + j); };
  const coll::dist_array<double, 2> a{comm, {rows, columns}, entry};

  // The transpose is a view, split by columns. Splitting it by rows again is the step that moves data.
  const coll::dist_array<double, 2> b = coll::transpose(a).redistribute(coll::axis{0});

  const auto mine = b.local();
  const std::size_t first_row = b.block().start[0];
  std::size_t wrong = 0;
  for (std::size_t i = 0; i != mine.extent(0); ++i)
    for (std::size_t j = 0; j != mine.extent(1); ++j)
      if (mine(i, j) != entry(j, first_row + i)) ++wrong;
  wrong = coll::allreduce_value(comm, wrong);

  constexpr double count = rows * columns;
  const bool adds_up = coll::sum(b, coll::reproducible) == count * (count - 1) / 2;
  if (comm.rank() == 0)
    std::printf("%zu x %zu on %d ranks: %zu wrong elements, and the sum is %s\n", b.extent(0), b.extent(1), comm.size(),
                wrong, adds_up ? "right" : "wrong");
  return wrong == 0 && adds_up ? 0 : 1;
}
