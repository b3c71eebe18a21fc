// Redistributions whose ranks have few partners, for growth.hpp.
#pragma once

#include <bit>

#include "checks.hpp"

namespace scale {

/// Each cell holds its own global index.
template <class Costs>
void measure_move(const coll::communicator& comm, const std::string& name,
                  const coll::redistribution_options<2>& blocks, Costs& found) {
  const auto filled = [](const coll::index_block<2>& cells) {
    coll::tensor<long, coll::dims<2>> tile{cells.extents[0], cells.extents[1]};
    for (std::size_t i = 0; i != cells.extents[0]; ++i)
      for (std::size_t j = 0; j != cells.extents[1]; ++j)
        tile(i, j) = long(100'000 * (cells.start[0] + i) + cells.start[1] + j + 1);
    return tile;
  };
  coll::redistribution<long, 2> plan;
  found.emplace_back(name + ": build", count([&] { plan = {comm, blocks}; }));
  const auto in = filled(blocks.from), wanted = filled(blocks.to);
  coll::tensor<long, coll::dims<2>> out{wanted.shape()};
  found.emplace_back(name + ": run", count([&] { plan(in, out); }));
  expect(out == wanted, "the result of " + name);
}

template <class Costs>
void measure_redistributions(const coll::communicator& comm, Costs& found) {
  const std::size_t rank = comm.rank(), ranks = comm.size(), side = std::size_t{1} << std::countr_zero(ranks) / 2;
  // Block i of 8 cells, with all inner cuts moved on by 3.
  const auto shifted = [](coll::index_block<2> cells, std::size_t axis, std::size_t i, std::size_t count) {
    cells.start[axis] = i == 0 ? 0 : 8 * i + 3;
    cells.extents[axis] = (i + 1 == count ? 8 * count : 8 * i + 11) - cells.start[axis];
    return cells;
  };
  // Each rank wants what lies far from what it has.
  const std::size_t far = (rank + ranks / 2 + 1) % ranks;
  const coll::index_block<2> tile{{rank / side * 8, rank % side * 8}, {8, 8}}, strip{{0, rank * 8}, {64, 8}};
  measure_move(comm, "shifted tiles", {tile, shifted(shifted(tile, 0, far / side, side), 1, far % side, side)}, found);
  // Each takes seconds to simulate, so the rest is left to the large run.
  int launched = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &launched);
  if (launched < 1024) return;
  measure_move(comm, "shifted strips", {strip, shifted(strip, 1, far, ranks)}, found);
  // Rows of 4 ranks turn their strips.
  const std::size_t corner = rank / 4 * 8;
  measure_move(comm, "pencils of 4", {{{corner + rank % 4 * 2, 0}, {2, 8}}, {{corner, rank % 4 * 2}, {8, 2}}}, found);
}

}  // namespace scale
