// The element types that NumPy and coll have in common.
#pragma once

#include "coll/data/element.hpp"

namespace coll {
namespace detail {

/// As in NumPy's '<f8'. The kind is 0 for a type that has none.
struct scalar_type {
  char kind = 0;
  std::size_t size = 0;
};

/// A long double has no kind: '<f16' means other bits on x86, ARM and POWER, and a file does not tell which.
template <class T>
constexpr char scalar_kind() {
  if constexpr (std::same_as<T, bool>) return 'b';
  else if constexpr (integer<T>) return std::is_signed_v<T> ? 'i' : 'u';
  else if constexpr (is_binary16<T> || std::same_as<T, float> || std::same_as<T, double>) return 'f';
  else if constexpr (complex_number<T>) return element<T> && (sizeof(T) == 8 || sizeof(T) == 16) ? 'c' : 0;
  else return 0;
}

template <class T>
inline constexpr scalar_type scalar_type_of{scalar_kind<canonical_t<std::remove_const_t<T>>>(), sizeof(T)};

}  // namespace detail

/// What a file can hold: `bool`, an integer, `_Float16`, `float`, `double`, or a complex number of the last two.
template <class T>
concept numpy_scalar = element<T> && detail::scalar_type_of<T>.kind != 0;

}  // namespace coll
