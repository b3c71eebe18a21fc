// Ways to make a distributed array.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/array/sequence.hpp"
#include "coll/data/rules.hpp"

namespace coll {
namespace detail {

template <class T, class Space, std::size_t N>
dist_array<T, N, Space> filled(const communicator& comm, const T& value, const std::array<any_integer, N>& extents,
                               axis split, std::source_location where) {
  const dist_array<T, N, Space> result{new_array(comm, extents, split, kind_of<T, Space>(), {"full", where})};
  result.fill(value);
  return result;
}

}  // namespace detail

/// Collective. An array of the given extents with `value` everywhere, in blocks along axis 0.
/// @throws argument_error, mismatch_error
template <storable_element T, memory_space Space = host_memory, integer... Rest>
  requires(sizeof...(Rest) < max_axes)
[[nodiscard]] dist_array<T, 1 + sizeof...(Rest), Space> full(const communicator& comm, const T& value,
                                                             located_integer first, Rest... rest) {
  return detail::filled<T, Space, 1 + sizeof...(Rest)>(comm, value, {detail::value_of(first), rest...}, axis{0},
                                                       first.where());
}

/// The same, given a `shape`, along any axis. Without a shape the array has no axes.
template <storable_element T, memory_space Space = host_memory, any_shape Shape = shape<>>
[[nodiscard]] dist_array<T, Shape::ndim, Space> full(const communicator& comm, const T& value,
                                                     const Shape& extents = {}, axis split = axis{0},
                                                     std::source_location where = std::source_location::current()) {
  return detail::filled<T, Space>(comm, value, detail::integers_of<Shape::ndim>(extents), split, where);
}

/// What `arange` of `T` takes: integers for an integer `T`, and any real numbers for a floating-point one.
template <class Bound, class T>
concept bound_for = (integer<T> || detail::real_number<T>) && !std::is_const_v<T> &&
                    (integer<Bound> || (detail::real_number<T> && detail::real_number<Bound>));

/// Collective. `start`, `start + step`, ... up to, and without, `stop`, in blocks.
/// @throws argument_error for a step of 0, a bound that is not finite, or an integer that does not fit `T`.
template <storable_element T, memory_space Space = host_memory, bound_for<T> Start, bound_for<T> Stop,
          bound_for<T> Step = int>
[[nodiscard]] dist_array<T, 1, Space> arange(const communicator& comm, Start start, Stop stop, Step step = 1,
                                             std::source_location where = std::source_location::current()) {
  const detail::call_site site{"arange", where};
  const auto numbers = detail::spaced_numbers<T>(start, stop, step);
  detail::array_state result{comm};
  detail::agree_on(comm, site, [&](detail::array_terms& terms) {
    const detail::any_integer length = numbers.checked_count(site);
    const detail::array_kind kind = detail::kind_of<T, Space>();
    const auto layout = detail::array_layout::in_blocks(detail::checked_extents({&length, 1}, *kind.element, site), 0,
                                                        detail::to_size(comm.size()));
    terms.name(layout, *kind.element);
    terms.add(numbers.key());
    result = kind.make(comm, layout);
  });
  detail::write_each<T>(result.local, [&, i = result.layout.start(result.rank())]() mutable { return numbers[i++]; });
  return dist_array<T, 1, Space>{std::move(result)};
}

/// The same, from 0 in steps of 1.
template <storable_element T, memory_space Space = host_memory, bound_for<T> Stop>
[[nodiscard]] dist_array<T, 1, Space> arange(const communicator& comm, Stop stop,
                                             std::source_location where = std::source_location::current()) {
  return coll::arange<T, Space>(comm, 0, stop, 1, where);
}

/// A buffer with at least one axis, which an array can borrow or own.
template <class B>
concept local_part =
    returnable_buffer<B> && (ndim_of<B> > 0) && (std::is_lvalue_reference_v<B> || std::move_constructible<B>);

/// Collective. The ranks' parts, joined along an axis in rank order, with no copy. Only that axis may differ between
/// ranks. An lvalue is borrowed, and must stay where it is; an rvalue is moved into the array if the call succeeds.
/// @throws argument_error, mismatch_error
template <local_part Part>
[[nodiscard]] auto from_locals(const communicator& comm, Part&& part, axis along = axis{0},
                               std::source_location where = std::source_location::current()) {
  using result = dist_array<typename view_for<Part>::element_type, ndim_of<Part>, space_of<Part>>;
  detail::array_state state{comm, detail::joined_layout(comm, detail::describe(part), along, {"from_locals", where})};
  std::remove_reference_t<Part>* elements = std::addressof(part);
  if constexpr (!std::is_lvalue_reference_v<Part>) {
    const auto owned = std::make_shared<Part>(std::forward<Part>(part));
    elements = owned.get();
    state.owner = owned;
  }
  state.local = detail::describe(*elements);
  return result{std::move(state), detail::view_of(*elements).space()};
}

/// Collective. A copy of the root's buffer, in blocks along an axis. Elsewhere `whole` is ignored and may be empty.
/// @throws argument_error, mismatch_error
template <returnable_buffer Whole>
[[nodiscard]] auto from_root(const communicator& comm, Whole&& whole, root at, axis along = axis{0},
                             std::source_location where = std::source_location::current()) {
  return dist_array<element_of<Whole>, ndim_of<Whole>, space_of<Whole>>{
      detail::scattered(comm, detail::describe(whole), at, along, detail::kind_of<element_of<Whole>, space_of<Whole>>(),
                        {"from_root", where})};
}

template <class...>
void full(detail::last_resort, ...) = delete;  // (comm, element, [integers, or a shape and an axis])
template <class...>
void arange(detail::last_resort, ...) = delete;  // <T>(comm, [start,] stop, [step]): integers if T is one
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void from_locals(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer with an axis, [axis])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void from_root(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, root, [axis])

}  // namespace coll
