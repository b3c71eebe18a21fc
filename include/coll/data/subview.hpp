// Parts of a buffer, chosen as NumPy chooses them.
#pragma once

#include "coll/data/buffer.hpp"

namespace coll {

/// The type of `all`.
struct all_t {};

/// Selects a whole axis. As the start or stop of a slice, it leaves that end open.
inline constexpr all_t all{};

/// An integer, or `all` for an open end.
template <class T>
concept slice_end = integer<T> || std::same_as<T, all_t>;

namespace detail {

/// The indices start, start + step, ... of one axis.
struct index_run {
  std::size_t start = 0;
  std::size_t count = 0;
  std::ptrdiff_t step = 1;
};

struct slice_bounds {
  std::int64_t start, stop, step;
  std::source_location where;
};

}  // namespace detail

/// Every `step`-th index from `start` up to, and without, `stop`. Negative ends count from the last index, and ends
/// beyond the axis are clamped.
class slice : detail::role {
 public:
  /// A step of 0 is an error of the call that uses the slice.
  template <slice_end Start, slice_end Stop, integer Step = int>
  constexpr slice(Start start, Stop stop, Step step = 1, std::source_location where = std::source_location::current())
      : value_{end_or(start, detail::any_integer{step}.negative() ? INT64_MAX : INT64_MIN),
               end_or(stop, detail::any_integer{step}.negative() ? INT64_MIN : INT64_MAX),
               std::max(detail::any_integer{step}.clamped(), -INT64_MAX), where} {}

 private:
  friend detail::private_access;

  static constexpr std::int64_t end_or(all_t, std::int64_t open) { return open; }
  static constexpr std::int64_t end_or(detail::any_integer end, std::int64_t) { return end.clamped(); }

  detail::slice_bounds value_;
};

/// What selects from one axis: a `slice`, `all`, or one index, which drops the axis.
template <class T>
concept selector = std::same_as<T, slice> || slice_end<T>;

/// What `located_integer` is to an index: a `slice` or `all` as the first of several selectors.
class located_slice {
 public:
  /// A slice, and the place that errors name.
  constexpr located_slice(const slice& range, std::source_location caller = std::source_location::current())
      : value_(range), where_(caller) {}
  /// The same for a whole axis.
  constexpr located_slice(all_t, std::source_location caller = std::source_location::current())
      : located_slice(slice{all, all}, caller) {}

  /// Where the selector was written.
  [[nodiscard]] constexpr std::source_location where() const { return where_; }

 private:
  friend detail::private_access;

  slice value_;
  std::source_location where_;
};

namespace detail {

constexpr std::source_location origin_of(const slice& range) { return value_of(range).where; }

constexpr index_run selected(const slice& range, std::size_t extent, const call_site& site) {
  const auto [start, stop, step, where] = value_of(range);
  if (step == 0) site.fail({"the step is 0, on an axis of extent ", extent});
  const std::int64_t length = to_signed(extent);
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const auto place = [&](auto end) { return std::clamp(end < 0 ? end + length : end, lowest, length + lowest); };
  const std::int64_t distance = (place(stop) - place(start)) * (step < 0 ? -1 : 1);
  if (distance <= 0) return {};
  const std::int64_t count = (distance - 1) / (step < 0 ? -step : step) + 1;
  return {to_size(place(start)), to_size(count), count == 1 ? 1 : step};
}

constexpr index_run selected(all_t, std::size_t extent, const call_site&) { return {0, extent, 1}; }

constexpr index_run selected(any_integer index, std::size_t extent, const call_site& site) {
  if (!wraps_into(index, extent)) site.fail({"index ", index, " is out of range for an axis of extent ", extent});
  return {wrapped(index, extent), 1, 1};
}

/// The extents that the compiler still knows after `Selectors`, of which the integers drop their axes.
template <class Shape, class... Selectors>
constexpr auto selected_static_extents() {
  constexpr std::array<bool, Shape::ndim> drops{integer<Selectors>...};
  constexpr std::array<bool, Shape::ndim> slices{std::same_as<Selectors, slice>...};
  std::array<std::size_t, (Shape::ndim - ... - (integer<Selectors> ? 1U : 0U))> extents{};
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis != Shape::ndim; ++axis)
    if (!drops[axis]) extents[kept++] = slices[axis] ? dyn : Shape::static_extents[axis];
  return extents;
}

/// `First` is the type that the first selector was written in. Axes beyond the selectors are taken whole.
template <class First, class View, class Value, class... Rest>
constexpr auto selected_view(const View& source, const call_site& site, const Value& first, Rest... rest) {
  using whole = typename View::shape_type;
  using part = shape_from_t<selected_static_extents<whole, First, Rest...>()>;
  constexpr std::array<bool, whole::ndim> drops{integer<First>, integer<Rest>...};
  std::array<index_run, whole::ndim> runs{selected(first, source.shape().extents()[0], site)};
  std::size_t given = 1;
  ((runs[given] = selected(rest, source.shape().extents()[given], site), ++given), ...);

  std::array<std::size_t, part::ndim> extents{};
  std::array<std::ptrdiff_t, part::ndim> strides{};
  std::ptrdiff_t offset = 0;
  for (std::size_t axis = 0, kept = 0; axis != whole::ndim; ++axis) {
    const index_run run = axis < given ? runs[axis] : selected(all, source.shape().extents()[axis], site);
    offset += to_signed(run.start) * source.strides()[axis];
    if (drops[axis]) continue;
    extents[kept] = run.count;
    strides[kept++] = run.step * source.strides()[axis];
  }
  return view<typename View::element_type, part, typename View::space_type>{
      source.data() + (source.empty() ? 0 : offset), part{extents}, strides, source.space()};
}

}  // namespace detail

/// A `view` of part of a buffer, with one selector for each of its leading axes. Later axes are taken whole. An axis
/// that is taken whole keeps its static extent.
/// @throws argument_error for a step of 0, or a single index that is out of range.
template <viewable_buffer B, selector... Rest>
  requires(sizeof...(Rest) < ndim_of<B>)
[[nodiscard]] constexpr auto subview(B&& elements, const slice& first, Rest... rest) {
  return detail::selected_view<slice>(detail::view_of(elements), {"subview", detail::origin_of(first)}, first, rest...);
}

/// The same, where the first selector is `all`.
template <viewable_buffer B, selector... Rest>
  requires(sizeof...(Rest) < ndim_of<B>)
[[nodiscard]] constexpr auto subview(B&& elements, const located_slice& first, Rest... rest) {
  return detail::selected_view<all_t>(detail::view_of(elements), {"subview", first.where()}, detail::value_of(first),
                                      rest...);
}

/// The same, where the first selector is an index.
template <viewable_buffer B, selector... Rest>
  requires(sizeof...(Rest) < ndim_of<B>)
[[nodiscard]] constexpr auto subview(B&& elements, located_integer first, Rest... rest) {
  return detail::selected_view<int>(detail::view_of(elements), {"subview", first.where()}, detail::value_of(first),
                                    rest...);
}

}  // namespace coll
