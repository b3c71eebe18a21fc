// A grid's neighbors and sub-grids, whole arrays from and to its tiles, and the sum of any buffer.
#include <complex>

#include "blocks.hpp"

using namespace blocks;
using testing::flat;

TEST_CASE("neighbors are the other ranks within one step on every axis") {
  const coll::communicator& comm = testing::world();
  for (const bool wraps : {false, true})
    for (const int first : {0, comm.size()}) {
      const coll::grid<3> grid{comm, {.dims = {first, 0, 1}, .periodic = {wraps, false, true}}};
      std::vector<int> wanted;
      for (int rank = 0; rank != comm.size(); ++rank) {
        const int down = std::abs(grid.coords(rank)[0] - grid.coords()[0]);
        const int across = std::abs(grid.coords(rank)[1] - grid.coords()[1]);
        if (rank != comm.rank() && across <= 1 && (down <= 1 || (wraps && down == grid.dims()[0] - 1)))
          wanted.push_back(rank);
      }
      CHECK(grid.neighbors() == wanted);
    }
}

TEST_CASE("a sub-grid has its ranks in row-major order, and is made once") {
  const coll::communicator& comm = testing::world();
  const coll::grid<3> grid{comm, {.dims = {0, 1, 0}}};
  const auto members = [&](const coll::communicator& some) { return coll::allgather(some, std::array{comm.rank()}); };
  const auto those_with_my_place_on = [&](int axis) {
    std::vector<int> ranks;
    for (int rank = 0; rank != comm.size(); ++rank)
      if (grid.coords(rank)[axis] == grid.coords()[axis]) ranks.push_back(rank);
    return ranks;
  };
  CHECK(members(grid.along(coll::axes{0, 1})) == those_with_my_place_on(2));
  CHECK(members(grid.along(coll::axes{-1, 0})) == those_with_my_place_on(1));
  CHECK(grid.along(coll::axes{2}) == grid.along(coll::axis{2}));
  if (comm.rank() == 0) CHECK(grid.along(coll::axes{1, 0}) == grid.along(coll::axes{0, 1}));
  CHECK_FAILS(coll::argument_error, "axis 2 is given twice", (void)grid.along(coll::axes{2, -1}));
  CHECK_FAILS(coll::argument_error, "axis 3 is out of range", (void)grid.along(coll::axes{0, 3}));
  if (comm.size() == 1) return;
  CHECK_FAILS(coll::mismatch_error, "axes{1, 2} (rank 0), axes{0, 1, 2}",
              (void)(comm.rank() == 0 ? grid.along(coll::axes{1, 2}) : grid.along(coll::axes{0, 1, 2})));
}

TEST_CASE("uneven tiles are gathered and scattered") {
  testing::dice roll{3};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int trial = 0; trial != 8; ++trial) {
      const coll::grid<2> grid{comm, {.dims = {trial % 4 == 3 ? 1 : 0, 0}}};
      const random_tiles tiles{grid, trial == 0 ? 90 : 7, roll};
      const std::size_t depth = roll(1, 3);
      const coll::root at{roll(0, comm.size() - 1)};
      const bool is_root = at.value() == comm.rank();
      const field tile = filled(tiles.mine, depth), whole = filled(tiles.whole, depth), none;
      CHECK(coll::allgather(grid, tile) == whole);
      CHECK(coll::gather(grid, tile, at) == (is_root ? whole : none));
      CHECK(coll::scatter(grid, is_root ? whole : none, at) == filled(grid.block(tiles.whole.extents), depth));

      strided part{tiles.mine, depth}, on_root{is_root ? tiles.whole : block{}, depth}, everywhere{tiles.whole, depth};
      coll::scatter(grid, is_root ? whole : none, part.tile, at);
      coll::gather(grid, part.tile, on_root.tile, at);
      CHECK((flat(part.tile) == flat(tile) && flat(on_root.tile) == flat(is_root ? whole : none)));

      const auto [start, extents] = tiles.mine;
      const auto own = coll::subview(everywhere.tile, coll::slice{start[0], start[0] + extents[0]},
                                     coll::slice{start[1], start[1] + extents[1]});
      coll::scatter(grid, on_root.tile, own, at);
      coll::allgather(grid, own, everywhere.tile);
      CHECK(flat(everywhere.tile) == flat(whole));
      CHECK((part.has_clean_border() && on_root.has_clean_border() && everywhere.has_clean_border()));
    }
}

TEST_CASE("tiles and wholes that do not fit are errors on all ranks" * testing::several_ranks) {
  const coll::communicator& comm = testing::world();
  const coll::grid<2> grid{comm, {.dims = {0, 1}}}, other{comm, {.dims = {1, 0}}};
  const int p = comm.size(), odd = comm.rank() == 1 ? 1 : 0;
  const coll::root first{0};
  field tile = filled({{}, {2, 3}}, 1), whole{2 * p, 3, 1}, small{2, 2, 1};
  CHECK_FAILS(coll::mismatch_error,
              "rank 0 has shape 2 x 3 x 1 and rank 1 has shape 2 x 4 x 1, but they must agree on axis 1",
              coll::allgather(grid, field{2, 3 + odd, 1}, whole));
  CHECK_FAILS(coll::mismatch_error, "agree on axis 2", (void)coll::gather(grid, field{2, 3, 1 + odd}, first));
  const coll::tensor<long, coll::dims<2>> plane{2, 3};
  CHECK_FAILS(coll::mismatch_error, "the number of axes",
              odd ? (void)coll::allgather(grid, plane) : (void)coll::allgather(grid, tile));
  CHECK_FAILS(coll::mismatch_error, "a result of 2 axes (rank 1)",
              odd ? (void)coll::scatter(grid, plane, first) : (void)coll::scatter(grid, whole, first));
  CHECK_FAILS(coll::mismatch_error, "into an output (rank 1)",
              odd ? coll::scatter(grid, whole, tile, first) : (void)coll::scatter(grid, whole, first));
  CHECK_FAILS(coll::mismatch_error, "ranks disagree", coll::allgather(odd ? other : grid, tile, whole));
  CHECK_FAILS(coll::mismatch_error, "root", coll::gather(grid, tile, whole, coll::root{odd}));
  CHECK_FAILS(coll::argument_error, "is not a rank", (void)coll::scatter(grid, whole, coll::root{odd * p}));
  CHECK_FAILS(coll::argument_error, "the whole has shape 2 x 2 x 1, but the tiles make up",
              coll::allgather(grid, tile, odd ? small : whole));
  CHECK_FAILS(coll::argument_error, "the whole has shape 2 x 2 x 1", coll::scatter(grid, small, tile, first));
  CHECK_FAILS(coll::argument_error, "the tile overlaps the whole",
              coll::gather(grid, coll::subview(whole, coll::slice{1, 3}), whole, first));
  CHECK((whole == field{2 * p, 3, 1} && tile == filled({{}, {2, 3}}, 1)));
  CHECK(coll::allgather(grid, tile).shape() == whole.shape());
}

TEST_CASE("the sum of any buffers has the bits of an array's") {
  const coll::communicator& comm = testing::world();
  const auto value = [](std::size_t i) { return std::ldexp(double(i * 7919 % 1009) - 504, int(i * 31 % 90)); };
  const double wanted = coll::sum(coll::dist_array<double, 1>{comm, {5000}, value}, coll::reproducible);
  // The first rank has none, unless it is alone, and the others take turns.
  const int sharers = std::max(comm.size() - 1, 1);
  std::vector<double> pairs;
  for (int i = 0; i != 5000; ++i)
    if (comm.size() - 1 - i % sharers == comm.rank()) pairs.push_back(value(i)), pairs.push_back(1e300);
  const coll::view<const double, coll::dims<1>> mine{pairs.data(), coll::dims<1>{pairs.size() / 2}, {2}};
  CHECK(coll::sum(comm, mine, coll::reproducible) == wanted);

  const std::vector<std::complex<float>> cancelling{{1e30F, 2}, {1, 1e30F}, {-1e30F, -1e30F}};
  CHECK(coll::sum(comm, cancelling, coll::reproducible) == std::complex<float>(comm.size(), 2 * comm.size()));
  strided ones{{{}, {std::size_t(comm.rank()), 3}}, 2};
  std::fill_n(ones.memory.data(), ones.memory.size(), 1);
  CHECK(coll::sum(comm, ones.tile, coll::reproducible) == 3 * comm.size() * (comm.size() - 1));

  const std::span<const double> lost{comm.rank() == 0 ? nullptr : pairs.data(), 2};
  CHECK_FAILS(coll::argument_error, "null address", (void)coll::sum(comm, lost, coll::reproducible));
  if (comm.size() == 1) return;
  CHECK_FAILS(coll::mismatch_error, "element type",
              comm.rank() == 0 ? (void)coll::sum(comm, cancelling, coll::reproducible)
                               : (void)coll::sum(comm, mine, coll::reproducible));
}
