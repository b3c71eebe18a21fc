// Types of other libraries that coll knows by their interfaces, which spares every program their headers.
//
// Where such a type is as large as the numbers that it shows, it has no room for an address.
#pragma once

#include <array>

#include "coll/data/type_identity.hpp"

namespace coll {

/// Specialize it with `using same_as = U;` to make a type of your own count as the element type `U`, whose bits it has.
/// It then matches `U` on other ranks, and has `U`'s reductions.
template <class T>
struct element_traits {};

}  // namespace coll

namespace coll::detail {

template <class T>
concept aliased_element = requires { typename element_traits<T>::same_as; };

template <class T>
struct canonical {
  using type = T;
};
template <aliased_element T>
struct canonical<T> : canonical<typename element_traits<T>::same_as> {
  static_assert(sizeof(T) == sizeof(typename element_traits<T>::same_as) && std::is_trivially_destructible_v<T>,
                "a type must have the size of the one that it is the same as, and a trivial destructor");
};
template <class T>
using canonical_t = typename canonical<T>::type;

template <class T>
constexpr T from_canonical(const canonical_t<T>& value) {
  if constexpr (aliased_element<T>) return std::bit_cast<T>(value);
  else return value;
}

/// Whether `T` is a specialization of `Template`.
template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

/// The standard library's, or a device library's.
template <class T>
concept complex_number = std::is_floating_point_v<typename T::value_type> &&
                         sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& z) {
                           { z.real() } -> std::convertible_to<typename T::value_type>;
                           { z.imag() } -> std::convertible_to<typename T::value_type>;
                         };

template <class T>
concept time_span = sizeof(T) == sizeof(typename T::rep) && requires(const T& span) {
  typename T::period;
  T{span.count()};
  T::zero();
};

template <class T>
concept time_point = time_span<typename T::duration> && sizeof(T) == sizeof(typename T::duration) &&
                     requires(const T& point) { T{point.time_since_epoch()}; };

/// A vector, matrix or array of Eigen's that has a fixed size.
template <class T>
concept fixed_eigen = std::same_as<T, typename T::PlainObject> && (int{T::SizeAtCompileTime} > 0) &&
                      sizeof(T) == std::size_t{T::SizeAtCompileTime} * sizeof(typename T::Scalar) &&
                      requires(T& matrix) { matrix.data(); };

/// A quaternion or a transformation of Eigen's, which is one such and nothing else.
template <class T>
concept wraps_eigen = (fixed_eigen<typename T::Coefficients> && sizeof(T) == sizeof(typename T::Coefficients) &&
                       requires(T& turn) { T{turn.coeffs()}; }) ||
                      (fixed_eigen<typename T::MatrixType> && sizeof(T) == sizeof(typename T::MatrixType) &&
                       requires(T& map) { map.translation(), T{map.matrix()}; });

constexpr bool is_standard(std::string_view qualified, std::string_view name) {
  return (qualified.starts_with("std::") || qualified.starts_with("cuda::std::")) && qualified.ends_with(name);
}

/// Whether `T` holds values of its template arguments and nothing else.
template <class T>
inline constexpr bool is_product = false;
template <template <class...> class C, class... Parts>
inline constexpr bool is_product<C<Parts...>> =
    is_standard(types_template<C>(), "::pair") || is_standard(types_template<C>(), "::tuple");

template <class T>
inline constexpr bool is_optional = false;
template <template <class...> class C, class Part>
inline constexpr bool is_optional<C<Part>> = is_standard(types_template<C>(), "::optional");

template <class T>
inline constexpr bool is_variant = false;
template <template <class...> class C, class... Parts>
inline constexpr bool is_variant<C<Parts...>> = is_standard(types_template<C>(), "::variant");

template <class T>
inline constexpr bool is_bitset = false;
template <template <std::size_t> class C, std::size_t N>
inline constexpr bool is_bitset<C<N>> = is_standard(values_template<C>(), "::bitset");

/// A day, a month, a date and the like. Types that name a time zone are aligned for its address.
template <class T>
concept calendar_type = alignof(T) < 4 && spelled_name<T>().starts_with("std::chrono::");

/// Arrays of any kind and to any depth have the canonical type of their innermost items as `type`.
template <class T>
struct innermost {
  using type = T;
};
template <aliased_element T>
struct innermost<T> : innermost<canonical_t<T>> {};
template <class T, std::size_t N>
struct innermost<T[N]> : innermost<T> {};
template <class T, std::size_t N>
  requires(N > 0)
struct innermost<std::array<T, N>> : innermost<T> {};
template <fixed_eigen T>
  requires(!aliased_element<T>)
struct innermost<T> : innermost<typename T::Scalar> {};
template <class T>
using innermost_t = typename innermost<T>::type;

}  // namespace coll::detail
