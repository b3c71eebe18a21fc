// A choice of several axes.
#pragma once

#include "coll/data/shape.hpp"

namespace coll {

/// Several axes of an array or a grid. Negative ones count from the last.
template <std::size_t N>
class axes : detail::role {
 public:
  /// They are checked by the call that uses them.
  template <integer... Axes>
    requires(sizeof...(Axes) == N)
  constexpr explicit axes(Axes... given) : value_{detail::any_integer{given}...} {}

 private:
  friend detail::private_access;

  std::array<detail::any_integer, N> value_;
};

/// Counts the axes.
template <class... Axes>
axes(Axes...) -> axes<sizeof...(Axes)>;

namespace detail {

using integer_span = std::span<const any_integer>;

inline integer_span values_of(const axis& along) { return {&value_of(along), 1}; }
template <std::size_t N>
integer_span values_of(const axes<N>& along) {
  return {value_of(along).data(), N};
}

/// Some axes of a shape, one bit for each.
using axis_set = unsigned;

constexpr bool has_axis(axis_set chosen, std::size_t axis) { return (chosen >> axis & 1U) != 0; }

}  // namespace detail
}  // namespace coll
