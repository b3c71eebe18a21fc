// Random halos and meshes that every rank can work out for all ranks, by serial code.
#pragma once

#include <map>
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
  /// For each global cell, the ranks that hold it and their indices for it, in rising order.
  std::map<long, std::vector<std::pair<int, std::size_t>>> holders;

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

  /// Each cell becomes the fold of its holders' values, from the left.
  template <class Op>
  [[nodiscard]] values reduced(int rank, int field, std::size_t depth, Op op) const {
    const auto all = testing::generated(cells.size(), [&](int r) { return before(r, field, depth); });
    values result = all[rank];
    for (const auto& [id, places] : holders)
      for (std::size_t c = 0; c != depth; ++c) {
        long total = all[places[0].first][places[0].second * depth + c];
        for (const auto& [holder, at] : std::span{places}.subspan(1)) total = op(total, all[holder][at * depth + c]);
        for (const auto& [holder, at] : places)
          if (holder == rank) result[at * depth + c] = total;
      }
    return result;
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
  /// On each axis, where each tile's cells begin, and where the last ends.
  using cut_lists = std::array<std::vector<int>, N>;

  tiling(const coll::grid<N>& grid, cut_lists at, numbers below, numbers above, bool with_corners,
         std::array<bool, N> shared)
      : ranks(grid), cuts(std::move(at)), lower(below), upper(above), corners(with_corners), overlap(shared) {
    for (int rank = 0; rank != grid.comm().size(); ++rank) {
      const numbers lengths = padded(rank);
      cells.push_back(std::accumulate(lengths.begin(), lengths.end(), 1, std::multiplies{}));
      for (std::size_t cell = 0; cell != cells.back(); ++cell) add_cell(rank, cell);
    }
  }

  /// Even tiles.
  tiling(const coll::grid<N>& grid, numbers global, numbers below, numbers above, bool with_corners)
      : tiling(grid, even_cuts(grid, global), below, above, with_corners, {}) {}

  /// Tiles of any length, many of them empty, with halos that may reach round the grid.
  static tiling random(const coll::communicator& comm, testing::dice& roll, int longest, bool overlaps = false) {
    coll::grid_options<N> choices;
    for (bool& wraps : choices.periodic) wraps = roll(0, 2) != 0;
    if (N > 1 && roll(0, 1) == 0) choices.dims[roll(0, N - 1)] = 1;
    const coll::grid<N> grid{comm, choices};
    const int widest = N < 3 && roll(0, 1) == 0 ? 7 : 2, thin = roll(0, 2);
    cut_lists cuts;
    numbers lower{}, upper{};
    std::array<bool, N> overlap{};
    if (overlaps) overlap[roll(0, N - 1)] = true;
    for (std::size_t axis = 0; axis != N; ++axis) {
      lower[axis] = roll(0, widest);
      upper[axis] = roll(0, widest);
      overlap[axis] = overlap[axis] || (overlaps && roll(0, 3) != 0);
      cuts[axis] = {0};
      for (int tile = 0; tile != grid.dims()[axis]; ++tile)
        cuts[axis].push_back(cuts[axis].back() + (roll(0, 2) < thin ? roll(0, 1) : roll(1, longest)));
      if (overlap[axis] && cuts[axis].back() == 0) ++cuts[axis].back();
    }
    return {grid, cuts, lower, upper, roll(0, 1) == 0, overlap};
  }

  template <class T = long>
  [[nodiscard]] coll::halo<T, N> plan() const {
    return {ranks, {interior(ranks.comm().rank()), lower, upper, corners, overlap}};
  }

  [[nodiscard]] numbers interior(int rank) const {
    numbers lengths = ranks.coords(rank);
    for (std::size_t axis = 0; axis != N; ++axis)
      lengths[axis] = cuts[axis][lengths[axis] + 1] - cuts[axis][lengths[axis]] + overlap[axis];
    return lengths;
  }

  [[nodiscard]] numbers padded(int rank) const {
    numbers lengths = interior(rank);
    for (std::size_t axis = 0; axis != N; ++axis) lengths[axis] += lower[axis] + upper[axis];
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
  cut_lists cuts;
  numbers lower, upper;
  bool corners;
  std::array<bool, N> overlap;

 private:
  static cut_lists even_cuts(const coll::grid<N>& grid, numbers global) {
    cut_lists result;
    for (std::size_t axis = 0; axis != N; ++axis)
      for (int tile = 0, tiles = grid.dims()[axis]; tile <= tiles; ++tile)
        result[axis].push_back(global[axis] * tile / tiles);
    return result;
  }

  void add_cell(int rank, std::size_t cell) {
    numbers owner = ranks.coords(rank), index{};
    long id = 0;
    int outside = 0;
    for (std::size_t axis = N, rest = cell; axis-- != 0;) {
      const int total = cuts[axis].back(), length = padded(rank)[axis];
      index[axis] = static_cast<int>(rest % length) - lower[axis];
      rest /= length;
      const bool is_inside = index[axis] >= 0 && index[axis] < interior(rank)[axis], wraps = ranks.periodic()[axis];
      // Of the tiles that hold a node, a ghost above takes it from the one whose last it is.
      const int shift = !is_inside && index[axis] > 0 && overlap[axis] ? 1 : 0;
      int global = cuts[axis][owner[axis]] + index[axis] - shift;
      if (wraps && total != 0) global = (global % total + total) % total;
      id = id * (total + 1) + global;
      if (is_inside) continue;
      if (global < 0 || global >= total) return;
      ++outside;
      owner[axis] = std::upper_bound(cuts[axis].begin(), cuts[axis].end(), global) - cuts[axis].begin() - 1;
      index[axis] = global - cuts[axis][owner[axis]] + shift;
    }
    if (outside == 0) holders[id].emplace_back(rank, cell);
    if (outside == 0 || (outside > 1 && !corners)) return;
    const int source = ranks.rank_at(owner);
    const numbers lengths = padded(source);
    std::size_t from = 0;
    for (std::size_t axis = 0; axis != N; ++axis) from = from * lengths[axis] + lower[axis] + index[axis];
    transfers.push_back({source, from, rank, cell});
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

/// Cells that any ranks hold, some twice. Each holder is linked with all others, through a link for each or for all.
struct joints : model {
  joints(const coll::communicator& comm, testing::dice& roll, int most) {
    for (int rank = 0; rank != comm.size(); ++rank)
      for (std::size_t at = 0, count = cells.emplace_back(roll(0, most)); at != count; ++at)
        holders[roll(0, 2 * most)].emplace_back(rank, at);
    const bool is_one_link = roll(0, 1) == 0;
    for (int peer = comm.size(); peer-- != 0;)
      for (const bool is_sent : {false, true}) {
        std::vector<coll::link>& ends = is_sent ? links.sends : links.receives;
        ends.push_back({peer});
        for (const auto& [id, places] : holders)
          for (const auto& from : places)
            for (const auto& to : places) {
              const auto& [mine, theirs] = is_sent ? std::tie(from, to) : std::tie(to, from);
              if (from == to || mine.first != comm.rank() || theirs.first != peer) continue;
              (is_one_link ? ends.back() : ends.emplace_back(coll::link{peer})).indices.push_back(mine.second);
            }
      }
  }

  coll::graph_options links{{{coll::no_rank, {0}}}};
};

/// It is neither commutative nor associative, so any other order shows.
inline constexpr auto weigh = [](long old, long arrived) { return (5 * old + arrived) % 1000003; };

}  // namespace models
