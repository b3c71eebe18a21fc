// Extents for code that is no template.
#pragma once

#include <array>
#include <cstddef>

#include "coll/data/shape.hpp"

namespace coll::detail {

/// A shape whose number of axes is known at run time only.
struct extent_list {
  std::size_t ndim = 0;
  std::array<std::size_t, max_axes> values{};

  static extent_list of(extent_span extents) {
    extent_list result{extents.size()};
    for (std::size_t axis = 0; axis != extents.size(); ++axis) result.values[axis] = extents[axis];
    return result;
  }

  std::size_t& operator[](std::size_t axis) { return values[axis]; }
  std::size_t operator[](std::size_t axis) const { return values[axis]; }
  operator extent_span() const { return {values.data(), ndim}; }

  [[nodiscard]] extent_list with(std::size_t axis, std::size_t extent) const {
    extent_list result = *this;
    result[axis] = extent;
    return result;
  }

  /// The product of the extents of the axes [first, last).
  [[nodiscard]] std::size_t product(std::size_t first, std::size_t last) const {
    std::size_t result = 1;
    for (std::size_t axis = first; axis < last; ++axis) result *= values[axis];
    return result;
  }
  [[nodiscard]] std::size_t count() const { return product(0, ndim); }

  friend bool operator==(const extent_list&, const extent_list&) = default;
};

}  // namespace coll::detail
