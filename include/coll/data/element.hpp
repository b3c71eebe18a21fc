// Which types may travel as their bytes.
#pragma once

#include "coll/data/aggregate.hpp"
#include "coll/data/bfloat16.hpp"
#include "coll/data/roles.hpp"

namespace coll {

/// Set it to true for a trivially copyable type that coll cannot look into and that holds no address.
template <class T>
inline constexpr bool enable_element = false;

namespace detail {

// Known by its interface, which spares every program <complex> and covers the complex types of device libraries.
template <class T>
concept complex_number = std::is_floating_point_v<typename T::value_type> &&
                         sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& z) {
                           { z.real() } -> std::convertible_to<typename T::value_type>;
                           { z.imag() } -> std::convertible_to<typename T::value_type>;
                         };

/// Arrays, of either kind and to any depth, have the type of their innermost items as `type`.
template <class T>
struct innermost {
  using type = T;
};
template <class T, std::size_t N>
struct innermost<T[N]> : innermost<T> {};
template <class T, std::size_t N>
  requires(N > 0)
struct innermost<std::array<T, N>> : innermost<T> {};
template <class T>
using innermost_t = typename innermost<T>::type;

/// Whether `T` is a specialization of `Template`.
template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

/// Lets an adapter accept the types that its library has marked.
template <class T>
struct marked_as_element : std::false_type {};

template <class T>
constexpr bool is_element();

// An empty base or member carries nothing, so it does no harm.
template <class T>
struct is_harmless_field : std::bool_constant<std::is_empty_v<T> || is_element<std::remove_cv_t<T>>()> {};

template <class T>
constexpr bool is_element() {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || half_float<T>) return true;
  else if constexpr (!std::is_same_v<T, innermost_t<T>>) return is_element<innermost_t<T>>();
  else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) return false;
  else if constexpr (std::is_empty_v<T> || std::is_base_of_v<role, T>) return false;
  // Less than trivially copyable, which std::pair is not.
  else if constexpr (!std::is_trivially_copy_constructible_v<T> || !std::is_trivially_destructible_v<T>) return false;
  else if constexpr (enable_element<T> || complex_number<T> || marked_as_element<T>::value) return true;
  else if constexpr (is_a<T, std::pair>)
    return is_element<typename T::first_type>() && is_element<typename T::second_type>();
  else if constexpr (std::is_aggregate_v<T> && !std::is_union_v<T> && std::is_copy_assignable_v<T>)
    return all_fields_are<T, is_harmless_field>();
  else return false;
}

}  // namespace detail

/// A type whose bytes mean the same in another process: a number, an enum, or an array, pair or aggregate of such.
template <class T>
concept element = !std::is_volatile_v<T> && detail::is_element<std::remove_const_t<T>>();

}  // namespace coll
