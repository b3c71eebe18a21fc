// Random divisions of a box, and tiles in which each value follows from its global index.
#pragma once

#include "support/testing.hpp"

namespace blocks {

using block = coll::index_block<2>;
using division = std::vector<block>;  ///< A block for each rank.
/// Two axes of cells, and one of components.
using field = coll::tensor<long, coll::dims<3>>;

inline field filled(const block& cells, std::size_t depth) {
  field tile{cells.extents[0], cells.extents[1], depth};
  for (std::size_t i = 0; i != cells.extents[0]; ++i)
    for (std::size_t j = 0; j != cells.extents[1]; ++j)
      for (std::size_t k = 0; k != depth; ++k)
        tile(i, j, k) = long(1 + ((cells.start[0] + i) * 10000 + cells.start[1] + j) * 100 + k);
  return tile;
}

/// Cuts one block after another in two, anywhere, and deals them out in any order.
inline division random_division(const block& box, int ranks, testing::dice& roll) {
  division parts{box};
  while (int(parts.size()) != ranks) {
    block& lower = parts[roll(0, int(parts.size()) - 1)];
    block upper = lower;
    const int axis = roll(0, 1);
    lower.extents[axis] = roll(0, int(upper.extents[axis]));
    upper.start[axis] += lower.extents[axis];
    upper.extents[axis] -= lower.extents[axis];
    parts.push_back(upper);
  }
  for (int i = 1; i != ranks; ++i) std::swap(parts[i], parts[roll(0, i)]);
  return parts;
}

/// Each slice of the grid gets any extent up to `most`.
struct random_tiles {
  random_tiles(const coll::grid<2>& grid, int most, testing::dice& roll) {
    for (const int axis : {0, 1})
      for (int slice = 0; slice != grid.dims()[axis]; ++slice) {
        const std::size_t extent = roll(0, 5) == 0 ? 0 : roll(1, most);
        if (slice == grid.coords()[axis]) mine.start[axis] = whole.extents[axis], mine.extents[axis] = extent;
        whole.extents[axis] += extent;
      }
  }

  block mine;
  block whole;
};

/// A tile that lies transposed in memory, inside a border of zeros.
struct strided {
  strided(const block& cells, std::size_t depth)
      : memory{cells.extents[1] + 2, cells.extents[0] + 2, depth},
        tile{memory.data() + (cells.extents[0] + 3) * depth,
             coll::dims<3>{cells.extents[0], cells.extents[1], depth},
             {long(depth), long((cells.extents[0] + 2) * depth), 1}} {}

  [[nodiscard]] bool has_clean_border() const {
    return std::size_t(std::count(memory.data(), memory.data() + memory.size(), 0)) == memory.size() - tile.size();
  }

  field memory;
  coll::view<long, coll::dims<3>> tile;
};

}  // namespace blocks
