// Which rank holds which elements of a distributed array. Every rank knows all of it.
#pragma once

#include "coll/collective/counts.hpp"
#include "coll/exchange/axes.hpp"
#include "coll/exchange/numbers.hpp"

namespace coll::detail {

/// An array without axes is laid out as one axis of extent 1, as in `region`.
struct array_layout {
  static array_layout in_blocks(const extent_list& extents, std::size_t axis, std::size_t ranks) {
    return {extents, axis, block_offsets(extents[axis], ranks)};
  }

  static array_layout on_one_rank(const extent_list& extents, std::size_t axis, std::size_t owner, std::size_t ranks) {
    offset_list offsets(ranks + 1);
    std::fill(offsets.begin() + to_signed(owner) + 1, offsets.end(), extents[axis]);
    return {extents, axis, std::move(offsets)};
  }

  [[nodiscard]] std::size_t ranks() const { return offsets.size() - 1; }
  [[nodiscard]] std::size_t size() const { return extents.count(); }
  /// The elements from one index of the split axis to the next, in row-major order.
  [[nodiscard]] std::size_t inner() const { return extents.product(axis + 1, extents.ndim); }

  /// A rank holds the indices [start, start + count) of the split axis.
  [[nodiscard]] std::size_t start(std::size_t rank) const {
    return reversed ? offsets.back() - offsets[rank + 1] : offsets[rank];
  }
  [[nodiscard]] std::size_t count(std::size_t rank) const { return share_of(offsets, rank); }
  [[nodiscard]] extent_list part(std::size_t rank) const { return extents.with(axis, count(rank)); }

  [[nodiscard]] std::uint64_t key() const {
    std::uint64_t result = mix(history, 4 * axis + (reversed ? 2 : 0) + (turned ? 1 : 0));
    for (const std::size_t extent : extent_span{extents}) result = mix(result + 1, extent);
    for (const std::size_t offset : offsets) result = mix(result + 1, offset);
    return result;
  }

  extent_list extents;
  std::size_t axis = 0;
  offset_list offsets;        ///< The running sum of the ranks' counts.
  bool reversed = false;      ///< Whether the last rank holds the first indices, as after a negative step.
  bool turned = false;        ///< Whether a transpose has moved the last axis, which then has long strides.
  std::uint64_t history = 0;  ///< A hash of the selections that led here, which the rest does not reveal.
};

/// The row-major positions of one rank's part: in each `period`, `width` of them from `first` on.
struct stripes {
  stripes(const array_layout& layout, std::size_t rank)
      : period(layout.extents[layout.axis] * layout.inner()),
        first(layout.start(rank) * layout.inner()),
        width(layout.count(rank) * layout.inner()) {}

  /// How many of them lie before `position`.
  [[nodiscard]] std::size_t before(std::size_t position) const {
    return position / period * width + std::clamp(position % period, first, first + width) - first;
  }
  [[nodiscard]] std::size_t position_of(std::size_t index) const {
    return index / width * period + first + index % width;
  }

  std::size_t period;
  std::size_t first;
  std::size_t width;
};

inline constexpr axis_set every_axis = ~0U;

/// The number that `axis` has once `dropped` are gone.
constexpr std::size_t axis_without(std::size_t axis, axis_set dropped) {
  return to_size(std::popcount(~dropped & ((1U << axis) - 1)));
}

inline extent_list without(const extent_list& extents, axis_set dropped) {
  extent_list result{larger(axis_without(extents.ndim, dropped), 1), {1}};
  for (std::size_t axis = 0; axis != extents.ndim; ++axis)
    if (!has_axis(dropped, axis)) result[axis_without(axis, dropped)] = extents[axis];
  return result;
}

/// Extents as a caller wrote them. The call checks them where all ranks can learn of a bad one.
template <std::size_t N>
std::array<any_integer, N> integers_of(const per_axis<N>& extents) {
  std::array<any_integer, N> result;
  std::copy_n(extents.values().begin(), N, result.begin());
  return result;
}

[[gnu::cold]] inline std::string given_text(integer_span given) {
  return given.empty() ? "()" : numbers_text(given, " x ");
}

inline extent_list checked_extents(integer_span given, const element_type& element, const call_site& site) {
  extent_list result{larger(given.size(), 1), {1}};
  for (std::size_t axis = 0; axis != given.size(); ++axis) {
    if (!given[axis].below(max_size))
      site.fail({"shape ", given_text(given), " cannot have extent ", given[axis], " on axis ", axis});
    result[axis] = given[axis].magnitude();
  }
  checked_size(result, element.size, site);
  return result;
}

}  // namespace coll::detail
