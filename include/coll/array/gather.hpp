// Reads a distributed array: all of it, a part for each rank, or one element.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/data/results.hpp"
#include "coll/data/rules.hpp"

namespace coll {
namespace detail {

/// A tensor with the `N` axes that `choices` leave.
template <class T, std::size_t N, class Space = host_memory>
auto fetched(const array_state& source, choice_list choices, const call_site& site) {
  tensor<std::remove_const_t<T>, dims<N>, Space> result;
  fetch_selected(source, choices, maker_of(result), site);
  return result;
}

}  // namespace detail

/// A writable buffer with the elements of an array of `T`.
template <class B, class T>
concept array_output = in_place_buffer<B> && buffer_of<B, std::remove_const_t<T>>;

/// Collective. The whole array, on every rank.
/// @throws argument_error, mismatch_error
template <array_element T, std::size_t N, memory_space Space>
[[nodiscard]] tensor<std::remove_const_t<T>, dims<N>, Space> allgather(
    const dist_array<T, N, Space>& array, std::source_location where = std::source_location::current()) {
  tensor<std::remove_const_t<T>, dims<N>, Space> result;
  detail::fetch_everywhere(detail::described(array), {.maker = detail::maker_of(result)}, {"allgather", where});
  return result;
}

/// The same, into `out`, which has the array's shape or is a contiguous range of its size, in any memory space.
template <array_element T, std::size_t N, memory_space Space, array_output<T> Out>
void allgather(const dist_array<T, N, Space>& array, Out&& out,
               std::source_location where = std::source_location::current()) {
  detail::fetch_everywhere(detail::described(array), {.given = detail::describe(out)}, {"allgather", where});
}

/// Collective. The whole array, on the root. Elsewhere the result is empty, or a zero if it has no axes.
/// @throws argument_error, mismatch_error
template <array_element T, std::size_t N, memory_space Space>
[[nodiscard]] tensor<std::remove_const_t<T>, dims<N>, Space> gather(
    const dist_array<T, N, Space>& array, root at, std::source_location where = std::source_location::current()) {
  tensor<std::remove_const_t<T>, dims<N>, Space> result;
  detail::fetch_to_root(detail::described(array), {.maker = detail::maker_of(result)}, at, {"gather", where});
  return result;
}

/// The same, into the root's `out`. Elsewhere `out` is ignored and may be empty.
template <array_element T, std::size_t N, memory_space Space, array_output<T> Out>
void gather(const dist_array<T, N, Space>& array, Out&& out, root at,
            std::source_location where = std::source_location::current()) {
  detail::fetch_to_root(detail::described(array), {.given = detail::describe(out)}, at, {"gather", where});
}

/// Collective. A tensor with a copy of the part that this rank selects, as by `subview`. Each rank passes selectors of
/// its own, and receives only what they choose.
/// @throws argument_error on all ranks if a selector is bad on any.
template <array_element T, std::size_t N, memory_space Space, selector... Rest>
  requires(sizeof...(Rest) < N)
[[nodiscard]] auto get_slice(const dist_array<T, N, Space>& array, const located_slice& first, Rest... rest) {
  return detail::fetched<T, detail::axes_left<N, Rest...>, Space>(
      detail::described(array), {detail::value_of(first), rest...}, {"get_slice", first.where()});
}

/// The same, where the first selector is an index.
template <array_element T, std::size_t N, memory_space Space, selector... Rest>
  requires(sizeof...(Rest) < N)
[[nodiscard]] auto get_slice(const dist_array<T, N, Space>& array, located_integer first, Rest... rest) {
  return detail::fetched<T, detail::axes_left<N, int, Rest...>, Space>(
      detail::described(array), {detail::value_of(first), rest...}, {"get_slice", first.where()});
}

/// Collective. One element, on every rank. Negative indices count from the last; ranks may ask for different ones.
/// @throws argument_error on all ranks if an index is out of range on any.
template <array_element T, std::size_t N, memory_space Space, integer... Rest>
  requires(1 + sizeof...(Rest) == N)
[[nodiscard]] std::remove_const_t<T> at(const dist_array<T, N, Space>& array, located_integer first, Rest... rest) {
  return detail::fetched<T, 0>(detail::described(array), {detail::value_of(first), rest...}, {"at", first.where()})();
}

/// The same, for an array without axes.
template <array_element T, memory_space Space>
[[nodiscard]] std::remove_const_t<T> at(const dist_array<T, 0, Space>& array,
                                        std::source_location where = std::source_location::current()) {
  return detail::fetched<T, 0>(detail::described(array), {}, {"at", where})();
}

void get_slice(detail::array_last_resort, ...) = delete;  // (array, a slice, all or an index for each leading axis)
void at(detail::array_last_resort, ...) = delete;         // (array, one integer for each axis)

}  // namespace coll
