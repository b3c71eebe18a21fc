// Views of a distributed array. They share its elements, keep them alive and cost no message.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/array/selection.hpp"
#include "coll/data/as_view.hpp"
#include "coll/data/rules.hpp"

namespace coll {

/// A part of an array, with one selector for each of its leading axes, as for a buffer. The elements stay on their
/// ranks. All ranks pass the same selectors; the next collective call on the view checks that.
/// @throws argument_error for a step of 0, or a single index that is out of range.
template <array_element T, std::size_t N, memory_space Space, selector... Rest>
  requires(sizeof...(Rest) < N)
[[nodiscard]] auto subview(const dist_array<T, N, Space>& array, const located_slice& first, Rest... rest) {
  return dist_array<T, detail::axes_left<N, Rest...>, Space>{
      detail::select(detail::described(array), {detail::value_of(first), rest...}, {"subview", first.where()}),
      array.local().space()};
}

/// The same, where the first selector is an index.
template <array_element T, std::size_t N, memory_space Space, selector... Rest>
  requires(sizeof...(Rest) < N)
[[nodiscard]] auto subview(const dist_array<T, N, Space>& array, located_integer first, Rest... rest) {
  return dist_array<T, detail::axes_left<N, int, Rest...>, Space>{
      detail::select(detail::described(array), {detail::value_of(first), rest...}, {"subview", first.where()}),
      array.local().space()};
}

/// A view with the axes in reverse order. The split follows its axis; `redistribute` brings it back to axis 0.
template <array_element T, std::size_t N, memory_space Space>
[[nodiscard]] dist_array<T, N, Space> transpose(const dist_array<T, N, Space>& array) {
  return dist_array<T, N, Space>{detail::reordered(detail::described(array), detail::reversed_axes<N>()),
                                 array.local().space()};
}

/// A view whose axis `i` is the `i`-th of the given axes.
/// @throws argument_error unless each axis is given once.
template <array_element T, std::size_t N, memory_space Space, integer... Rest>
  requires(1 + sizeof...(Rest) == N)
[[nodiscard]] dist_array<T, N, Space> transpose(const dist_array<T, N, Space>& array, located_integer first,
                                                Rest... rest) {
  const auto order = detail::checked_axes<N>({detail::value_of(first), rest...},
                                             detail::described(array).layout.extents, {"transpose", first.where()});
  return dist_array<T, N, Space>{detail::reordered(detail::described(array), order), array.local().space()};
}

void subview(detail::last_resort, ...) = delete;    // (array or lasting buffer, at most one selector for each axis)
void transpose(detail::last_resort, ...) = delete;  // (array or lasting buffer, [one integer for each axis])

}  // namespace coll
