// How the ranks' tiles on a grid make up one array. It uses the core, so only .ipp files include it.
#pragma once

#include "coll/collective/counts.hpp"
#include "coll/core/call_sequence.hpp"
#include "coll/exchange/grid_layout.hpp"

namespace coll::detail {

/// Axes after the grid's are components. Each has one slice, which all ranks share.
struct tiling {
  /// The tile of any rank, within a region of the whole's `extents`.
  [[nodiscard]] region part(region whole, const grid_layout& grid, std::size_t rank) const {
    const grid_layout::place place = grid.coords_of(to_signed(rank));
    for (std::size_t axis = 0; axis != grid.ndim; ++axis)
      whole.narrow(axis, cuts[axis][to_size(place[axis])], share_of(cuts[axis], to_size(place[axis])));
    return whole;
  }

  extent_list extents;                        ///< Of the whole.
  std::array<std::size_t, max_axes> start{};  ///< The global indices of this rank's first element.
  std::array<offset_list, max_axes> cuts{};   ///< For each axis: where each slice of tiles begins, and the last ends.
};

/// Adds the grid and the element type to what ranks must share.
inline void sign_tiles(signature& shared, const grid_layout& grid, const region& tile, const call_site& site) {
  if (tile.extents.ndim < grid.ndim)
    site.fail({"a tile of shape ", shape_text(tile.extents), " has fewer axes than the grid, which has ", grid.ndim});
  shared.element = tile.element;
  for (const std::int64_t length : grid.dims) shared.selection = mix(shared.selection + 1, to_size(length));
}

/// Names the first rank whose tile does not fit that of the first rank of one of its slices.
[[gnu::cold]] inline void explain_misfit(const grid_layout& grid, const std::vector<extent_list>& tiles,
                                         const call_site& site) {
  for (std::size_t rank = 0; rank != tiles.size(); ++rank)
    for (std::size_t axis = 0; axis != max_axes; ++axis) {
      grid_layout::place first{};
      first[axis] = grid.coords_of(to_signed(rank))[axis];
      const std::size_t other = to_size(grid.rank_at({}, first));
      const bool has_other_axes = tiles[rank].ndim != tiles[other].ndim;
      if (!has_other_axes && (axis >= tiles[rank].ndim || tiles[rank][axis] == tiles[other][axis])) continue;
      site.fail<mismatch_error>({"the tiles do not form a grid: rank ", other, " has shape ", shape_text(tiles[other]),
                                 " and rank ", rank, " has shape ", shape_text(tiles[rank]),
                                 ", but they must agree on ",
                                 has_other_axes ? text({"the number of axes"}) : text({"axis ", axis}),
                                 has_other_axes || axis >= grid.ndim ? "" : ", where they have the same place"});
    }
}

/// Collective. Ranks `agree` on `check`, which may be empty and may fill in `tile`, and on the grid and the element
/// type. That rides on one allreduce of two words for each slice. Errors reach all ranks, and the communicator works
/// on.
///
/// It is the first `call_sequence` of a call. Do not put it inside another, which would take its errors for local ones.
inline tiling tiling_of(const grid_layout& grid, const region& tile, const call_site& site,
                        callback<void(signature&)> check = {}) {
  const auto sign = [&](signature& shared) {
    if (check) check(shared);
    sign_tiles(shared, grid, tile, site);
  };
  const auto slices = [&](std::size_t axis) { return axis < grid.ndim ? to_size(grid.dims[axis]) : 1; };
  // The extent of each slice and the number of axes, and then their complements. In the union of all ranks' tables,
  // the two share a bit only if ranks differ.
  std::size_t half = 1;
  for (std::size_t axis = 0; axis != max_axes; ++axis) half += slices(axis);
  word_list table(2 * half);
  std::vector<extent_list> misfits;
  call_sequence::run(*state_of(grid.comm), site, sign, [&](call_sequence& via) {
    const auto enter = [&](std::size_t at, std::size_t value) { table[at] = value, table[half + at] = ~value; };
    for (std::size_t axis = 0, at = 0; axis != tile.extents.ndim; at += slices(axis++))
      enter(at + to_size(grid.coords[axis]), tile.extents[axis]);
    enter(half - 1, tile.extents.ndim);
    const region words = describe_bytes(table.data(), table.bytes());
    via({&patterns::size_table, words, words, size_table::union_of_words});
    std::size_t shared_bits = 0;
    for (std::size_t at = 0; at != half; ++at) shared_bits |= table[at] & table[half + at];
    if (shared_bits != 0) misfits = via.allgather(tile.extents);
  });
  if (!misfits.empty()) explain_misfit(grid, misfits, site);

  tiling result;
  result.extents.ndim = tile.extents.ndim;
  for (std::size_t axis = 0, at = 0; axis != tile.extents.ndim; at += slices(axis++)) {
    result.cuts[axis] = offsets_of(&table[at], slices(axis), site);
    result.extents[axis] = result.cuts[axis].back();
    result.start[axis] = result.cuts[axis][to_size(grid.coords[axis])];
  }
  checked_size(result.extents, tile.element->size, site);
  return result;
}

}  // namespace coll::detail
