// Random halos and meshes that every rank can work out for all ranks, by serial code.
#pragma once

#include <numeric>

#include "support/testing.hpp"

namespace models {

using values = std::vector<long>;

/// What `rank` holds at first: a value for each place, different in each `field`.
inline values initial(std::size_t count, int rank, int field) {
  return testing::generated(count, [&](int at) { return 1 + at + 100003L * rank + 7000003L * field; });
}

/// One value of a rank goes to one of another, or the same.
struct transfer {
  int source;
  std::size_t from;
  int target;
  std::size_t to;
};

/// An exchange as a list of transfers, in the order in which they take effect.
struct model {
  std::vector<std::size_t> cells;  ///< Of each rank.
  std::vector<transfer> transfers;

  [[nodiscard]] values before(int rank, int field, std::size_t depth) const {
    return initial(cells[rank] * depth, rank, field);
  }

  /// `op(old, arrived)` gives a cell's new value.
  template <class Op>
  [[nodiscard]] values combined(int rank, int field, std::size_t depth, Op op) const {
    const auto all = testing::generated(cells.size(), [&](int r) { return before(r, field, depth); });
    values result = all[rank];
    for (const transfer& move : transfers)
      for (std::size_t c = 0; move.target == rank && c != depth; ++c)
        result[move.to * depth + c] = op(result[move.to * depth + c], all[move.source][move.from * depth + c]);
    return result;
  }

  [[nodiscard]] values exchanged(int rank, int field, std::size_t depth) const {
    return combined(rank, field, depth, [](long, long arrived) { return arrived; });
  }

  /// The transpose of `exchanged`: the transfers undone from last to first, as reverse-mode differentiation does.
  [[nodiscard]] values accumulated(int rank, int field, std::size_t depth) const {
    auto all = testing::generated(cells.size(), [&](int r) { return before(r, field, depth); });
    values sums(all[rank].size());
    for (const transfer& move : std::vector(transfers.rbegin(), transfers.rend()))
      for (std::size_t c = 0; c != depth; ++c) {
        const long share = std::exchange(all[move.target][move.to * depth + c], 0);
        if (move.source == rank) sums[move.from * depth + c] += share;
      }
    for (std::size_t at = 0; at != sums.size(); ++at) sums[at] += all[rank][at];
    return sums;
  }
};

/// Tiles of a global array. A ghost's owner is found from its global index, without any notion of sides or links.
template <std::size_t N>
struct tiling : model {
  using numbers = std::array<int, N>;

  tiling(const coll::grid<N>& grid, numbers extent, numbers below, numbers above, bool with_corners)
      : ranks(grid), global(extent), lower(below), upper(above), corners(with_corners) {
    for (int rank = 0; rank != grid.comm().size(); ++rank) {
      const numbers lengths = padded(rank);
      cells.push_back(std::accumulate(lengths.begin(), lengths.end(), 1, std::multiplies{}));
      for (std::size_t at = 0; at != cells.back(); ++at) add_ghost(rank, at);
    }
  }

  /// Any widths from 0 to 2, on tiles that are uneven and at least that wide.
  static tiling random(const coll::communicator& comm, testing::dice& roll, int longest) {
    coll::grid_options<N> choices;
    for (bool& wraps : choices.periodic) wraps = roll(0, 2) != 0;
    if (N > 1 && roll(0, 1) == 0) choices.dims[roll(0, N - 1)] = 1;
    const coll::grid<N> grid{comm, choices};
    numbers global{}, lower{}, upper{};
    for (std::size_t axis = 0; axis != N; ++axis) {
      lower[axis] = roll(0, 2);
      upper[axis] = roll(0, 2);
      global[axis] = roll(2 * grid.dims()[axis], longest * grid.dims()[axis]);
    }
    return {grid, global, lower, upper, roll(0, 1) == 0};
  }

  [[nodiscard]] coll::halo<long, N> plan() const {
    return {ranks, {ranks.block(global).extents, lower, upper, corners}};
  }

  [[nodiscard]] numbers padded(int rank) const {
    numbers lengths{};
    for (std::size_t axis = 0; axis != N; ++axis)
      lengths[axis] = lower[axis] + ranks.block(global, rank).extents[axis] + upper[axis];
    return lengths;
  }

  /// The shape of this rank's fields of `depth` components.
  [[nodiscard]] coll::dims<N + 1> shape(int depth) const {
    std::array<int, N + 1> lengths{};
    std::copy_n(padded(ranks.comm().rank()).begin(), N, lengths.begin());
    lengths[N] = depth;
    return coll::dims<N + 1>{lengths};
  }

  coll::grid<N> ranks;
  numbers global, lower, upper;
  bool corners;

 private:
  void add_ghost(int rank, std::size_t at) {
    const coll::index_block<N> tile = ranks.block(global, rank);
    numbers index{}, owner{};
    int outside = 0;
    for (std::size_t axis = N, rest = at; axis-- != 0;) {
      const int interior = tile.extents[axis], length = lower[axis] + interior + upper[axis];
      const int local = static_cast<int>(rest % length) - lower[axis];
      rest /= length;
      outside += local < 0 || local >= interior;
      index[axis] = static_cast<int>(tile.start[axis]) + local;
      if (!ranks.periodic()[axis] && (index[axis] < 0 || index[axis] >= global[axis])) return;
      index[axis] = (index[axis] + global[axis]) % global[axis];
    }
    if (outside == 0 || (outside > 1 && !corners)) return;
    for (std::size_t axis = 0; axis != N; ++axis) {
      const int share = global[axis] / ranks.dims()[axis], larger = global[axis] % ranks.dims()[axis];
      for (; index[axis] >= share + (owner[axis] < larger); ++owner[axis])
        index[axis] -= share + (owner[axis] < larger);
    }
    const int source = ranks.rank_at(owner);
    const numbers lengths = padded(source);
    std::size_t from = 0;
    for (std::size_t axis = 0; axis != N; ++axis) from = from * lengths[axis] + lower[axis] + index[axis];
    transfers.push_back({source, from, rank, at});
  }
};

/// Links between any ranks, some to the same rank or empty, whose indices repeat and are both sent and received.
struct mesh : model {
  mesh(const coll::communicator& comm, testing::dice& roll, int longest) {
    const int size = comm.size();
    cells = testing::generated(size, [&](int) -> std::size_t { return roll(longest, 2 * longest); });
    for (int left = roll(0, 5 * size); left != 0; --left) {
      const int source = roll(0, size - 1), target = roll(0, size - 1), count = roll(0, longest);
      const auto pick = [&](int rank) {
        const int last = static_cast<int>(cells[rank]) - 1, block = roll(0, 2) == 0 ? roll(0, last + 1 - count) : -1;
        return testing::generated(count, [&](int i) -> std::size_t { return block < 0 ? roll(0, last) : block + i; });
      };
      const auto from = pick(source), to = pick(target);
      for (int i = 0; i != count; ++i) transfers.push_back({source, from[i], target, to[i]});
      if (source == comm.rank()) links.sends.push_back({target, from});
      if (target == comm.rank()) links.receives.push_back({source, to});
    }
    links.sends.push_back({coll::no_rank, {0}});
    links.receives.insert(links.receives.begin(), {coll::no_rank, {0}});
  }

  coll::graph_options links;
};

}  // namespace models
