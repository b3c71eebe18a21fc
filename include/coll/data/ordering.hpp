// The one rule by which min and max choose: a NaN wins, +0 is above -0, and parts are compared in their order.
#pragma once

#include <utility>

#include "coll/data/bfloat16.hpp"
#include "coll/data/families.hpp"
#include "coll/data/floating.hpp"

namespace coll::detail {

template <class T>
concept real_number = std::is_floating_point_v<T> || half_float<T>;

enum class extreme : bool { least, greatest };

/// Positive if `a` wins, negative if `b` does, and 0 for a tie.
template <extreme Wanted, class T>
constexpr int preference(const T& a, const T& b);

template <extreme Wanted, class T, std::size_t... I>
constexpr int preference_by_parts(const T& a, const T& b, std::index_sequence<I...>) {
  using std::get;
  int verdict = 0;
  (void)(((verdict = detail::preference<Wanted>(get<I>(a), get<I>(b))) != 0) || ...);
  return verdict;
}

template <extreme Wanted, class T, std::size_t... I>
constexpr int preference_of_held(const T& a, const T& b, std::index_sequence<I...>) {
  using std::get;
  return ((a.index() == I ? detail::preference<Wanted>(get<I>(a), get<I>(b)) : 0) + ...);
}

template <template <class...> class Holder, class... Parts>
constexpr auto indices_of_parts(const Holder<Parts...>&) {
  return std::index_sequence_for<Parts...>{};
}

template <class T>
constexpr int preference_of_scalars(const T& a, const T& b, int if_less) {
  if constexpr (std::is_floating_point_v<T>) {
    if (is_nan(a) || is_nan(b)) return int{is_nan(a)} - int{is_nan(b)};
    if (has_sign(a) != has_sign(b)) return has_sign(a) ? if_less : -if_less;
  }
  if (a < b) return if_less;
  return b < a ? -if_less : 0;
}

template <extreme Wanted, class T>
constexpr int preference(const T& a, const T& b) {
  constexpr int if_less = Wanted == extreme::least ? 1 : -1;
  if constexpr (aliased_element<T>) {
    return detail::preference<Wanted>(std::bit_cast<canonical_t<T>>(a), std::bit_cast<canonical_t<T>>(b));
  } else if constexpr (half_float<T>) {
    return detail::preference<Wanted>(static_cast<float>(a), static_cast<float>(b));
  } else if constexpr (time_span<T>) {
    return detail::preference<Wanted>(a.count(), b.count());
  } else if constexpr (time_point<T>) {
    return detail::preference<Wanted>(a.time_since_epoch(), b.time_since_epoch());
  } else if constexpr (is_product<T> && requires { std::tuple_size<T>::value; }) {
    return detail::preference_by_parts<Wanted>(a, b, std::make_index_sequence<std::tuple_size<T>::value>{});
  } else if constexpr (!std::same_as<T, innermost_t<T>>) {
    for (std::size_t i = 0; i != a.size(); ++i)
      if (const int verdict = detail::preference<Wanted>(a[i], b[i])) return verdict;
    return 0;
  } else if constexpr (is_optional<T>) {
    if (!a || !b) return (int{!a} - int{!b}) * if_less;
    return detail::preference<Wanted>(*a, *b);
  } else if constexpr (is_variant<T>) {
    if (a.index() != b.index()) return a.index() < b.index() ? if_less : -if_less;
    return detail::preference_of_held<Wanted>(a, b, detail::indices_of_parts(a));
  } else {
    return detail::preference_of_scalars(a, b, if_less);
  }
}

/// The same for a value and where it lies. In a tie the lowest place wins.
template <extreme Wanted, class T>
constexpr int preference_with_place(const T& a, const T& b) {
  using std::get;
  const int verdict = detail::preference<Wanted>(get<0>(a), get<0>(b));
  return verdict != 0 ? verdict : detail::preference<extreme::least>(get<1>(a), get<1>(b));
}

/// Whether that rule needs no operator of the program's own.
template <class T>
inline constexpr bool has_own_order = std::is_integral_v<T> || std::is_enum_v<T> || real_number<T>;
template <class T>
  requires time_span<T> || time_point<T>
inline constexpr bool has_own_order<T> = std::is_arithmetic_v<typename T::rep>;
template <template <class...> class Holder, class... Parts>
  requires is_product<Holder<Parts...>>
// NOLINTNEXTLINE(misc-redundant-expression): two parts may have one type
inline constexpr bool has_own_order<Holder<Parts...>> = (has_own_order<canonical_t<std::remove_const_t<Parts>>> && ...);

}  // namespace coll::detail
