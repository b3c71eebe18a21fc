// The part of a global index space that one rank holds.
#pragma once

#include "coll/data/shape.hpp"

namespace coll {

/// One rank's part of a distributed array, or of the cells of a grid.
template <std::size_t N>
  requires(N <= max_axes)
struct index_block {
  std::array<std::size_t, N> start{};    ///< The global indices of its first element.
  std::array<std::size_t, N> extents{};  ///< Its length along each axis, which may be 0.

  /// Compares both.
  friend bool operator==(const index_block&, const index_block&) = default;
};

}  // namespace coll
