// Files of arrays in device memory, against the same arrays on the host.
#include <coll/device.hpp>

#include "folder.hpp"

TEST_CASE("a device saves and loads what the host does") {
  const testing::folder folder;
  const auto entry = [](std::size_t i, std::size_t j) { return i * 100 + j; };
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const int split : {0, 1}) {
      const auto whole = coll::allgather(coll::dist_array<float, 2>{comm, {21, 17}, entry});
      const coll::dist_array<float, 2, coll::device_memory> array{comm, {21, 17}, entry, coll::axis{split}};
      coll::save(folder / "a.npy", array);
      CHECK(coll::allgather(coll::load<float, 2>(comm, folder / "a.npy")) == whole);
      const auto loaded = coll::load<float, 2, coll::device_memory>(comm, folder / "a.npy", coll::axis{split});
      CHECK(coll::allgather(coll::to_host(loaded)) == whole);

      const coll::grid<2> grid{comm, {.dims = {split, 1 - split}}};
      const auto [rows, columns] = grid.block({21, 17}).extents;
      coll::tensor<float, coll::dims<2>, coll::device_memory> turned{columns, rows};
      coll::load(grid, folder / "a.npy", coll::transpose(turned));
      coll::save(grid, folder / "b.npy", coll::transpose(turned));
      CHECK(coll::allgather(coll::load<float, 2>(comm, folder / "b.npy")) == whole);
    }
}
