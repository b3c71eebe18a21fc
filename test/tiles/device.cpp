// Tiles that lie on a device, on some ranks or on all.
#include <coll/device.hpp>

#include "blocks.hpp"

using namespace blocks;

TEST_CASE("tiles on a device are redistributed, gathered, scattered and summed") {
  testing::dice roll{4};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int trial = 0; trial != 4; ++trial) {
      const coll::grid<2> grid{comm};
      const random_tiles tiles{grid, 12, roll};
      const block to = random_division(tiles.whole, comm.size(), roll)[comm.rank()];
      const field on_host = filled(tiles.mine, 2), whole = filled(tiles.whole, 2);
      const auto tile = coll::to_device(on_host);

      const coll::redistribution<long, 2> move{comm, {.from = tiles.mine, .to = to}};
      // Peers map each other's memory during the first runs.
      for (int run = 0; run != 3; ++run) {
        const auto moved = move.start(tile).wait();
        static_assert(coll::device_buffer<decltype(moved)>);
        CHECK(coll::to_host(moved) == filled(to, 2));
        field back{on_host.shape()};
        if (comm.rank() == 1) move.adjoint()(coll::to_host(moved), back);
        else move.adjoint()(moved, back);
        CHECK(back == on_host);
      }

      const auto joined = coll::allgather(grid, tile);
      static_assert(coll::device_buffer<decltype(joined)>);
      CHECK(coll::to_host(joined) == whole);
      CHECK(coll::to_host(coll::gather(grid, tile, coll::root{0})) == (comm.rank() == 0 ? whole : field{}));
      CHECK(coll::to_host(coll::scatter(grid, joined, coll::root{0})) == filled(grid.block(tiles.whole.extents), 2));

      long total = 0;
      for (const long value : testing::flat(whole)) total += value;
      CHECK(coll::sum(comm, tile, coll::reproducible) == total);
      const std::vector<double> cancelling{1e30, 1, -1e30};
      CHECK(coll::sum(comm, coll::to_device(cancelling), coll::reproducible) == comm.size());
    }
}
