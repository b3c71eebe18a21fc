// Gives a buffer a shape, or reorders its axes. No element moves.
#pragma once

#include "coll/data/buffer.hpp"

namespace coll {

/// The type of `column_major`.
struct column_major_t {};

/// Tells `as_view` that the first index varies fastest in memory, as in Fortran.
inline constexpr column_major_t column_major{};

namespace detail {

template <class View>
constexpr bool is_row_major(const View& source) {
  const auto dense = row_major_strides(source.shape().extents());
  for (std::size_t axis = 0; axis != dense.size(); ++axis)
    if (source.shape().extents()[axis] > 1 && source.strides()[axis] != dense[axis]) return source.empty();
  return true;
}

template <class Shape, class View>
constexpr auto reshaped(const View& source, const Shape& extents, std::source_location where) {
  const call_site site{"as_view", where};
  if (source.size() != extents.size())
    site.fail({"shape ", shape_text(extents.extents()), " has ", extents.size(), " elements, but the buffer has ",
               source.size()});
  if (!is_row_major(source)) site.fail({"only a buffer without gaps and in row-major order can take another shape"});
  return view<typename View::element_type, Shape, typename View::space_type>{
      source.data(), extents, row_major_strides(extents.extents()), source.space()};
}

/// Axis `i` of the result is axis `order[i]` of `source`.
template <class View, std::size_t N>
constexpr auto permuted(const View& source, const std::array<std::size_t, N>& order) {
  std::array<std::size_t, N> extents{};
  std::array<std::ptrdiff_t, N> strides{};
  for (std::size_t axis = 0; axis != N; ++axis) {
    extents[axis] = source.shape().extents()[order[axis]];
    strides[axis] = source.strides()[order[axis]];
  }
  return view<typename View::element_type, dims<N>, typename View::space_type>{source.data(), dims<N>{extents}, strides,
                                                                               source.space()};
}

template <std::size_t N>
constexpr std::array<std::size_t, N> reversed_axes() {
  std::array<std::size_t, N> order{};
  for (std::size_t axis = 0; axis != N; ++axis) order[axis] = N - 1 - axis;
  return order;
}

/// Distinct axes of a shape, counted from the first.
template <std::size_t N>
constexpr std::array<std::size_t, N> checked_axes(const std::array<any_integer, N>& given, extent_span extents,
                                                  const call_site& site) {
  std::array<std::size_t, N> axes{};
  for (std::size_t i = 0; i != N; ++i) {
    axes[i] = checked_axis(given[i], extents, site);
    for (std::size_t earlier = 0; earlier != i; ++earlier)
      if (axes[earlier] == axes[i]) site.fail({"axis ", axes[i], " is given twice"});
  }
  return axes;
}

}  // namespace detail

/// A buffer with the shape and strides that it has.
template <viewable_buffer B>
[[nodiscard]] constexpr view_for<B> as_view(B&& elements) {
  return detail::view_of(elements);
}

/// A contiguous buffer with the shape `Shape`, in row-major order.
/// @throws argument_error unless the shape has exactly as many elements as the buffer.
template <any_shape Shape, viewable_buffer B>
[[nodiscard]] constexpr auto as_view(B&& elements, const Shape& extents = {},
                                     std::source_location where = std::source_location::current()) {
  return detail::reshaped(detail::view_of(elements), extents, where);
}

/// The same, given the `dyn` extents of `Shape`, or all of them.
template <any_shape Shape, viewable_buffer B, integer... Rest>
  requires std::constructible_from<Shape, int, Rest...>
[[nodiscard]] constexpr auto as_view(B&& elements, located_integer first, Rest... rest) {
  return detail::reshaped(detail::view_of(elements), Shape{first, rest...}, first.where());
}

/// The same, with all extents given at run time.
template <viewable_buffer B, integer... Rest>
  requires(sizeof...(Rest) < max_axes)
[[nodiscard]] constexpr auto as_view(B&& elements, located_integer first, Rest... rest) {
  return coll::as_view<dims<1 + sizeof...(Rest)>>(elements, first, rest...);
}

/// The same, in column-major order.
template <viewable_buffer B, integer... Rest>
  requires(sizeof...(Rest) < max_axes)
[[nodiscard]] constexpr auto as_view(B&& elements, column_major_t, located_integer first, Rest... rest) {
  auto rows = coll::as_view(elements, first, rest...);
  auto strides = rows.strides();
  std::size_t stride = 1;
  for (std::size_t axis = 0; axis != strides.size(); ++axis) {
    strides[axis] = detail::to_signed(stride);
    stride *= rows.extent(axis);
  }
  return decltype(rows){rows.data(), rows.shape(), strides, rows.space()};
}

/// A view with the axes in reverse order.
template <viewable_buffer B>
[[nodiscard]] constexpr auto transpose(B&& elements) {
  return detail::permuted(detail::view_of(elements), detail::reversed_axes<ndim_of<B>>());
}

/// A view whose axis `i` is the `i`-th of the given axes.
/// @throws argument_error unless each axis is given once.
template <viewable_buffer B, integer... Rest>
  requires(1 + sizeof...(Rest) == ndim_of<B>)
[[nodiscard]] constexpr auto transpose(B&& elements, located_integer first, Rest... rest) {
  const auto source = detail::view_of(elements);
  return detail::permuted(
      source, detail::checked_axes<1 + sizeof...(Rest)>({detail::value_of(first), rest...}, source.shape().extents(),
                                                        {"transpose", first.where()}));
}

}  // namespace coll
