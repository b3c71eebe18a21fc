// Reduces a distributed array, over everything or along axes.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/array/exact_fold.hpp"
#include "coll/data/rules.hpp"
#include "coll/exchange/axes.hpp"

namespace coll {

/// The type of `reproducible`.
struct reproducible_t {};

/// Asks `sum` for the exact sum, rounded once, and so for the same bits at any number of ranks and any split.
inline constexpr reproducible_t reproducible{};

namespace detail {

template <class Along>
inline constexpr std::size_t axis_count = std::same_as<Along, axis> ? 1 : 0;
template <std::size_t N>
inline constexpr std::size_t axis_count<axes<N>> = N;

/// What folding no elements gives, or null where a reduction has no such value.
template <class T, class Op>
const void* identity_of() {
  using enum op_kind;
  using item = innermost_t<T>;
  constexpr op_kind kind = op_traits<Op>::kind;
  if constexpr (!is_built_in_for<kind, item>() || chooses(kind) || kind == mean) {
    return nullptr;
  } else if constexpr (kind == prod || kind == logical_and || kind == bit_and) {
    static const host_array<T> identity = [] {
      host_array<T> made{1};
      std::fill(reinterpret_cast<item*>(made.data()), reinterpret_cast<item*>(made.data() + 1),
                static_cast<item>(kind == bit_and ? -1 : 1));
      return made;
    }();
    return identity.data();
  } else {
    return zero_element<T>();
  }
}

template <class T, std::size_t N, class Space, class Op, class... Along>
auto reduced(const dist_array<T, N, Space>& array, Op op, const call_site& site, Along... along) {
  using value = std::remove_const_t<T>;
  reducer how = detail::describe_reduction<value>(op);
  how.identity = identity_of<value, Op>();
  if constexpr (sizeof...(Along) == 0) {
    value result{};
    fold_to_value(described(array), how, &result, site);
    return result;
  } else {
    return dist_array<value, N - axis_count<Along...>, Space>{
        fold_to_array(described(array), values_of(along...), how, kind_of<value, Space>(), site)};
  }
}

/// For a `loose_part`. Integers wrap, so their order does not matter.
template <integer T>
T integer_total(const array_state& part, const call_site& site) {
  T total{};
  reducer how = detail::describe_reduction<T>(op::sum);
  how.identity = zero_element<T>();
  with_staging(
      [&] { local_folder{how, part.element()}.fold(part.local, every_axis, reinterpret_cast<std::byte*>(&total)); });
  allreduce_words(part, detail::describe(total), how, &how, site);
  return total;
}

/// As `array_last_resort`.
struct communicator_last_resort {
  communicator_last_resort(const communicator&);
};

}  // namespace detail

/// An `axis`, or `axes`, that an array with `N` axes can lose.
template <class Along, std::size_t N>
concept axes_within = detail::axis_count<Along> != 0 && detail::axis_count<Along> <= N;

/// Elements that `sum` has.
template <class T>
concept summable = reduction<op::sum_t, T>;

/// Elements that `min` and `max` have.
template <class T>
concept orderable = reduction<op::min_t, T>;

/// Elements that have a `reproducible` sum: integers, and real or complex numbers of at most double precision.
template <class T>
concept reproducibly_summable = integer<detail::canonical_t<std::remove_const_t<T>>> ||
                                detail::exactly_summed<detail::canonical_t<std::remove_const_t<T>>>;

/// Collective. The reduction of all elements, the same on every rank. A callable gets them in row-major order.
/// @throws argument_error if there are none and the reduction has no identity: min, max, mean or a callable.
template <array_element T, std::size_t N, memory_space Space, reduction<T> Op>
[[nodiscard]] std::remove_const_t<T> reduce(const dist_array<T, N, Space>& array, Op op,
                                            std::source_location where = std::source_location::current()) {
  return detail::reduced(array, std::move(op), {"reduce", where});
}

/// Collective. A new array without the given axes. It keeps the split if that axis stays, else it is in blocks along
/// axis 0.
template <array_element T, std::size_t N, memory_space Space, axes_within<N> Along, reduction<T> Op>
[[nodiscard]] auto reduce(const dist_array<T, N, Space>& array, Along along, Op op,
                          std::source_location where = std::source_location::current()) {
  return detail::reduced(array, std::move(op), {"reduce", where}, along);
}

/// `reduce` with `op::sum`.
template <summable T, std::size_t N, memory_space Space>
[[nodiscard]] std::remove_const_t<T> sum(const dist_array<T, N, Space>& array,
                                         std::source_location where = std::source_location::current()) {
  return detail::reduced(array, op::sum, {"sum", where});
}

/// The same, along axes.
template <summable T, std::size_t N, memory_space Space, axes_within<N> Along>
[[nodiscard]] auto sum(const dist_array<T, N, Space>& array, Along along,
                       std::source_location where = std::source_location::current()) {
  return detail::reduced(array, op::sum, {"sum", where}, along);
}

/// Collective. The exact sum, rounded once. It is NaN if an element is, or if there are infinities of both signs.
template <reproducibly_summable T, std::size_t N, memory_space Space>
[[nodiscard]] std::remove_const_t<T> sum(const dist_array<T, N, Space>& array, reproducible_t,
                                         std::source_location where = std::source_location::current()) {
  using value = std::remove_const_t<T>;
  using number = detail::canonical_t<value>;
  if constexpr (integer<number>) return coll::sum(array, where);
  else return detail::from_canonical<value>(detail::exact_value<number>(detail::described(array), {"sum", where}));
}

/// The same, along axes.
template <reproducibly_summable T, std::size_t N, memory_space Space, axes_within<N> Along>
[[nodiscard]] auto sum(const dist_array<T, N, Space>& array, Along along, reproducible_t,
                       std::source_location where = std::source_location::current()) {
  using value = std::remove_const_t<T>;
  using number = detail::canonical_t<value>;
  if constexpr (integer<number>) return coll::sum(array, along, where);
  else
    return dist_array<value, N - detail::axis_count<Along>, Space>{detail::exact_array<number>(
        detail::described(array), detail::values_of(along), detail::kind_of<value, Space>(), {"sum", where})};
}

/// Collective. The same for the elements of all ranks' buffers, which may have any shapes.
/// @throws argument_error, mismatch_error
template <buffer In>
  requires reproducibly_summable<element_of<In>>
[[nodiscard]] element_of<In> sum(const communicator& comm, In&& in, reproducible_t,
                                 std::source_location where = std::source_location::current()) {
  const detail::call_site site{"sum", where};
  const detail::array_state part = detail::loose_part(comm, detail::describe(in), site);
  using number = detail::canonical_t<element_of<In>>;
  if constexpr (integer<number>)
    return detail::from_canonical<element_of<In>>(detail::integer_total<number>(part, site));
  else return detail::from_canonical<element_of<In>>(detail::exact_value<number>(part, site));
}

/// `reduce` with `op::min`.
template <orderable T, std::size_t N, memory_space Space>
[[nodiscard]] std::remove_const_t<T> min(const dist_array<T, N, Space>& array,
                                         std::source_location where = std::source_location::current()) {
  return detail::reduced(array, op::min, {"min", where});
}

/// The same, along axes.
template <orderable T, std::size_t N, memory_space Space, axes_within<N> Along>
[[nodiscard]] auto min(const dist_array<T, N, Space>& array, Along along,
                       std::source_location where = std::source_location::current()) {
  return detail::reduced(array, op::min, {"min", where}, along);
}

/// `reduce` with `op::max`.
template <orderable T, std::size_t N, memory_space Space>
[[nodiscard]] std::remove_const_t<T> max(const dist_array<T, N, Space>& array,
                                         std::source_location where = std::source_location::current()) {
  return detail::reduced(array, op::max, {"max", where});
}

/// The same, along axes.
template <orderable T, std::size_t N, memory_space Space, axes_within<N> Along>
[[nodiscard]] auto max(const dist_array<T, N, Space>& array, Along along,
                       std::source_location where = std::source_location::current()) {
  return detail::reduced(array, op::max, {"max", where}, along);
}

template <class T, std::size_t N, class Space, class Op>
  requires(!reduction<Op, T>)
void reduce(const dist_array<T, N, Space>&, Op) = delete;  // (array, [axis or axes,] reduction of its elements)
template <class T, std::size_t N, class Space, class Along, class Op>
  requires(!(axes_within<Along, N> && reduction<Op, T>) && !std::same_as<Op, std::source_location>)
void reduce(const dist_array<T, N, Space>&, Along, Op) = delete;  // (array, [axis or axes,] reduction of its elements)
void sum(detail::array_last_resort, ...) = delete;  // (array of numbers, [axis or axes,] [reproducible: to double])
void sum(detail::communicator_last_resort, ...) = delete;  // (comm, buffer of numbers up to double, reproducible)
void min(detail::array_last_resort, ...) = delete;         // (array of ordered elements, [axis or axes])
void max(detail::array_last_resort, ...) = delete;         // (array of ordered elements, [axis or axes])

}  // namespace coll
