// Which types may travel as their bytes.
#pragma once

#include "coll/data/aggregate.hpp"
#include "coll/data/bfloat16.hpp"
#include "coll/data/families.hpp"
#include "coll/data/roles.hpp"

namespace coll {

/// Set it to true for a trivially destructible type that coll cannot look into, that holds no address, and whose
/// copies are copies of its bytes.
template <class T>
inline constexpr bool enable_element = false;

/// What generic code sees as the element type of an `any_view`. There are no objects of it.
struct any_element {
  any_element() = delete;
};

namespace detail {

/// Lets an adapter accept the types that its library has marked.
template <class T>
struct marked_as_element : std::false_type {};

template <class T>
constexpr bool is_element();

// An empty base or member carries nothing, so it does no harm.
template <class T>
struct is_harmless_field : std::bool_constant<std::is_empty_v<T> || is_element<std::remove_cv_t<T>>()> {};

template <template <class...> class Holder, class... Parts>
constexpr bool holds_elements(std::type_identity<Holder<Parts...>>) {
  return ((!std::is_reference_v<Parts> && is_harmless_field<Parts>::value) && ...);
}

template <class T>
constexpr bool is_element() {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || half_float<T> || std::same_as<T, any_element>)
    return true;
  else if constexpr (!std::is_same_v<T, innermost_t<T>>) return is_element<std::remove_const_t<innermost_t<T>>>();
  else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) return false;
  else if constexpr (std::is_empty_v<T> || std::is_base_of_v<role, T>) return false;
  else if constexpr (!std::is_trivially_destructible_v<T> || std::is_polymorphic_v<T>) return false;
  else if constexpr (enable_element<T> || complex_number<T> || is_bitset<T> || calendar_type<T>) return true;
  else if constexpr (marked_as_element<T>::value && std::is_trivially_copy_constructible_v<T>) return true;
  else if constexpr (time_span<T> || time_point<T>) return is_element<typename T::rep>();
  else if constexpr (wraps_eigen<T>) return is_element<typename T::Scalar>();
  else if constexpr (is_product<T> || is_optional<T> || is_variant<T>) return holds_elements(std::type_identity<T>{});
  else if constexpr (std::is_aggregate_v<T> && !std::is_union_v<T> && std::is_copy_assignable_v<T>)
    return all_fields_are<T, is_harmless_field>();
  else return false;
}

/// One that stays off the stack.
template <class T>
concept large_element = sizeof(T) > 4096;

/// Whether value initialization would give bytes of zero, or ought to: Eigen's leaves its numbers as they are.
template <class T>
concept starts_as_zeros = std::is_trivially_default_constructible_v<innermost_t<T>> || complex_number<innermost_t<T>>;

template <class T>
concept needs_zeroing = starts_as_zeros<T> && !std::is_trivially_default_constructible_v<T>;

}  // namespace detail

/// A type whose bytes mean the same in another process: a number, an enum, a time, a bitset, or an array, tuple,
/// optional, variant, fixed-size Eigen type or aggregate of such.
template <class T>
concept element = !std::is_volatile_v<T> && detail::is_element<std::remove_const_t<T>>();

}  // namespace coll
