// Extents, known to the compiler or at run time.
#pragma once

#include <iosfwd>
#include <iterator>
#include <span>

#include "coll/data/error.hpp"
#include "coll/data/roles.hpp"

namespace coll {

/// A range of integers of any type.
template <class T>
concept integer_range = requires(const T& range) {
  { *std::begin(range) } -> integer;
  std::end(range);
};

/// An extent that is given at run time.
inline constexpr std::size_t dyn = static_cast<std::size_t>(-1);

/// The most axes that a shape may have.
inline constexpr std::size_t max_axes = 8;

namespace detail {

using extent_span = std::span<const std::size_t>;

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

/// The extents of something that exists, and so need no check.
template <std::size_t N>
struct known_extents {
  std::array<std::size_t, N> values;
};

/// "34 x 13 x 47"
[[gnu::cold]] inline std::string shape_text(extent_span extents) {
  std::string result;
  for (const std::size_t extent : extents)
    append(result, {result.empty() ? "" : " x ", extent == dyn ? text_piece{"dyn"} : text_piece{extent}});
  return result.empty() ? "()" : result;
}

/// The product of `extents`. Zeros are left out of the check, since strides are products of the other extents.
constexpr std::size_t checked_size(extent_span extents, std::size_t element_bytes, const call_site& site) {
  std::size_t size = 1;
  std::size_t bytes = element_bytes;
  for (const std::size_t extent : extents) {
    if (__builtin_mul_overflow(bytes, larger(extent, 1), &bytes) || bytes > max_size)
      site.fail({"shape ", shape_text(extents), " is too large: its size overflows"});
    size *= extent;
  }
  return size;
}

constexpr std::size_t checked_axis(any_integer axis, extent_span extents, const call_site& site) {
  if (!wraps_into(axis, extents.size())) site.fail({"axis ", axis, " is out of range for shape ", shape_text(extents)});
  return wrapped(axis, extents.size());
}

}  // namespace detail

/// The extents of a view or tensor. Each is a number, or `dyn` if it is given at run time.
template <std::size_t... Extents>
  requires(sizeof...(Extents) <= max_axes)
class shape {
 public:
  /// The number of axes.
  static constexpr std::size_t ndim = sizeof...(Extents);
  /// The number of `dyn` extents.
  static constexpr std::size_t ndim_dynamic = (std::size_t{0} + ... + (Extents == dyn ? 1U : 0U));
  /// The extents as they stand in the type.
  static constexpr std::array<std::size_t, ndim> static_extents{Extents...};

  /// Every `dyn` extent is 0.
  constexpr shape() = default;

  /// Takes the `dyn` extents, or all of them.
  /// @throws argument_error if one is negative or contradicts the type, or if their product overflows.
  template <integer... Rest>
    requires(1 + sizeof...(Rest) == ndim || 1 + sizeof...(Rest) == ndim_dynamic)
  constexpr explicit shape(located_integer first, Rest... rest) {
    assign(std::array<detail::any_integer, 1 + sizeof...(Rest)>{detail::value_of(first), rest...},
           {"shape", first.where()});
  }

  /// Takes all extents, and throws as above.
  template <integer T>
  constexpr explicit shape(const std::array<T, ndim>& extents,
                           std::source_location where = std::source_location::current()) {
    assign(extents, {"shape", where});
  }

  /// @cond
  template <std::same_as<detail::known_extents<ndim>> Known>
  constexpr explicit shape(const Known& extents) : extents_(extents.values) {}
  /// @endcond

  /// The length of an axis. Negative axes count from the last.
  template <integer Axis>
  [[nodiscard]] constexpr std::size_t extent(Axis axis,
                                             std::source_location where = std::source_location::current()) const {
    return extents_[detail::checked_axis(axis, extents_, {"extent", where})];
  }

  /// The lengths of all axes.
  [[nodiscard]] constexpr const std::array<std::size_t, ndim>& extents() const { return extents_; }

  /// The number of elements.
  [[nodiscard]] constexpr std::size_t size() const {
    std::size_t product = 1;
    for (const std::size_t extent : extents_) product *= extent;
    return product;
  }

  /// Compares the lengths, wherever they are known.
  template <std::size_t... Others>
    requires(sizeof...(Others) == ndim)
  constexpr bool operator==(const shape<Others...>& other) const {
    return extents_ == other.extents();
  }

 private:
  template <class T, std::size_t Given>
  constexpr void assign(const std::array<T, Given>& given, const detail::call_site& site) {
    std::size_t next = 0;
    for (std::size_t axis = 0; axis != ndim; ++axis) {
      if (Given != ndim && static_extents[axis] != dyn) continue;
      const detail::any_integer extent = given[next++];
      if (!extent.below(detail::max_size)) site.fail({"axis ", axis, " cannot have extent ", extent});
      if (static_extents[axis] != dyn && static_extents[axis] != extent.magnitude())
        site.fail({"axis ", axis, " has extent ", extent, ", but the type says ", static_extents[axis]});
      extents_[axis] = extent.magnitude();
    }
    detail::checked_size(extents_, 1, site);
  }

  std::array<std::size_t, ndim> extents_{(Extents == dyn ? 0 : Extents)...};
};

namespace detail {

template <class T>
inline constexpr bool is_shape = false;
template <std::size_t... Extents>
inline constexpr bool is_shape<shape<Extents...>> = true;

template <auto Extents, std::size_t... Axis>
shape<Extents[Axis]...> shape_from(std::index_sequence<Axis...>);

/// The shape whose extents are those of a `std::array`.
template <auto Extents>
using shape_from_t = decltype(shape_from<Extents>(std::make_index_sequence<Extents.size()>{}));

template <std::size_t... Axis>
shape<(dyn | Axis)...> dynamic_shape(std::index_sequence<Axis...>);

template <std::size_t N>
struct dims_of {
  using type = decltype(dynamic_shape(std::make_index_sequence<N>{}));
};

/// For the extents of something that exists and has as many axes, or more.
template <class Shape>
constexpr Shape to_shape(extent_span extents) {
  known_extents<Shape::ndim> known{};
  for (std::size_t axis = 0; axis != Shape::ndim; ++axis) known.values[axis] = extents[axis];
  return Shape{known};
}

template <std::size_t N>
constexpr std::array<std::ptrdiff_t, N> row_major_strides(const std::array<std::size_t, N>& extents) {
  std::array<std::ptrdiff_t, N> strides{};
  std::size_t stride = 1;
  for (std::size_t axis = N; axis-- != 0;) {
    strides[axis] = to_signed(stride);
    stride *= extents[axis];
  }
  return strides;
}

/// Whether every shape of type `From` is one of type `To`.
template <class From, class To>
concept shape_widens_to = std::same_as<From, To> || std::same_as<To, typename dims_of<From::ndim>::type>;

/// Whether nothing that the compiler knows keeps two shapes from being equal.
template <class A, class B>
constexpr bool shapes_can_match() {
  if (A::ndim != B::ndim) return false;
  for (std::size_t axis = 0; axis != A::ndim; ++axis) {
    const std::size_t a = A::static_extents[axis];
    const std::size_t b = B::static_extents[axis];
    if (a != dyn && b != dyn && a != b) return false;
  }
  return true;
}

}  // namespace detail

/// A specialization of `shape`.
template <class T>
concept any_shape = detail::is_shape<T>;

/// Writes "34 x 13 x 47".
template <class Traits, std::size_t... Extents>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const shape<Extents...>& extents) {
  return out << detail::shape_text(extents.extents());
}

/// A shape of `N` extents, all given at run time.
template <std::size_t N>
using dims = typename detail::dims_of<N>::type;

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
