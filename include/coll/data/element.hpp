// Which types may travel as their bytes.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "coll/data/roles.hpp"

namespace coll {

/// The upper half of a `float`: its range, with 8 bits of precision. It is for storage; arithmetic happens in `float`.
class bfloat16 {
 public:
  bfloat16() = default;

  /// Rounds to the nearest value, and a tie to the even one.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr explicit bfloat16(Number value) : bits_(rounded(std::bit_cast<std::uint32_t>(static_cast<float>(value)))) {}

  /// Exact.
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16U); }

 private:
  static constexpr std::uint16_t rounded(std::uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return static_cast<std::uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
  }

  std::uint16_t bits_;
};

namespace detail {

// Adapters add their own types of the same formats.
template <class T>
inline constexpr bool is_binary16 = false;
template <class T>
inline constexpr bool is_bfloat16 = std::is_same_v<T, bfloat16>;

// Off x86, g++ 12 defines the macro but has the type in C only.
#if defined(__FLT16_MANT_DIG__) && (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
__extension__ using float16 = _Float16;
template <>
inline constexpr bool is_binary16<float16> = true;
#endif

template <class T>
concept half_float = is_binary16<T> || is_bfloat16<T>;

// Finds out, without macros, whether every field of an aggregate has a wanted property.
//
// A probe converts to the wanted types only. Braces full of probes initialize fields up to the first unwanted one,
// running through C arrays item by item. If nothing can follow the longest such list, all fields are wanted.

/// The most fields, C arrays counted item by item, that are inspected.
inline constexpr std::size_t max_fields = 16384;

template <template <class> class Wanted>
class field_probe {
 public:
  template <class Field>
    requires(Wanted<Field>::value)
  operator Field() const;

 private:
  // If it were absent, or under clang deleted, the braces would run on into an unwanted field's own fields.
  template <class Field>
    requires(!Wanted<Field>::value)
  operator Field() const;
};

struct any_field {
  template <class Field>
  operator Field() const;
};

template <class Probe, std::size_t>
using repeated = Probe;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"

template <class T, class Probe, std::size_t... I>
constexpr bool takes_probes(std::index_sequence<I...>) {
  return requires { T{repeated<Probe, I>{}...}; };
}

template <class T, class Probe, std::size_t... I>
constexpr bool has_field_after(std::index_sequence<I...>) {
  return requires { T{repeated<Probe, I>{}..., {}}; } || requires { T{repeated<Probe, I>{}..., any_field{}}; };
}

#pragma GCC diagnostic pop

/// The longest list of probes that `T` takes: at least `Fits`, and less than `Fails` unless that is 0, for unknown.
template <class T, class Probe, std::size_t Fits = 0, std::size_t Fails = 0>
constexpr std::size_t longest_probe_list() {
  constexpr std::size_t guess = Fails != 0 ? (Fits + Fails) / 2 : Fits == 0 ? 1 : 2 * Fits;
  if constexpr (guess == Fits || Fits == max_fields) return Fits;
  else if constexpr (takes_probes<T, Probe>(std::make_index_sequence<guess>{}))
    return longest_probe_list<T, Probe, guess, Fails>();
  else return longest_probe_list<T, Probe, Fits, guess>();
}

template <class T, template <class> class Wanted>
constexpr bool all_fields_are() {
  constexpr std::size_t fields = longest_probe_list<T, field_probe<Wanted>>();
  return fields > 0 && !has_field_after<T, field_probe<Wanted>>(std::make_index_sequence<fields>{});
}

}  // namespace detail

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
