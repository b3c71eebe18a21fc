// An id for each type that is the same however a file spells it, under every compiler. Different types may share one.
#pragma once

#include <concepts>

#include "coll/data/hash.hpp"
#include "coll/data/integer.hpp"

namespace coll::detail {

template <class T, class... Candidates>
concept one_of = (std::same_as<T, Candidates> || ...);

constexpr std::string_view name_in(std::string_view function) {
  return function.substr(0, function.size() - 1).substr(function.find("T = ") + 4);
}

// No one kind of parameter takes both types and templates, or templates of every form.
// clang-format off
template <class T> constexpr auto spelled_name() { return name_in(__PRETTY_FUNCTION__); }
template <template <class...> class T> constexpr auto types_template() { return name_in(__PRETTY_FUNCTION__); }
template <template <auto...> class T> constexpr auto values_template() { return name_in(__PRETTY_FUNCTION__); }
template <template <class, auto...> class T> constexpr auto mixed_template() { return name_in(__PRETTY_FUNCTION__); }
// clang-format on

/// Only the identifier that ends `name` counts, if one does: compilers agree on nothing before it. Even the outermost
/// namespace may be an inline one, which g++ prints like any other and clang leaves out.
constexpr std::uint64_t hash_name(std::string_view name, std::same_as<std::uint64_t> auto... arguments) {
  std::uint64_t hash = hash_text(name.substr(name.find_last_of(":>)") + 1));
  return ((hash = mix(hash, arguments)), ..., hash);
}

/// `T` may be incomplete, as a tag often is, so nothing here looks into a class.
template <class T>
constexpr std::uint64_t id_without_arguments() {
  if constexpr (std::is_class_v<T> || std::is_union_v<T> || std::is_enum_v<T> ||
                one_of<T, bool, char, float, double, long double>)
    return hash_name(spelled_name<T>());
  else if constexpr (integer<T>) return mix(sizeof(T), std::is_signed_v<T> ? 'i' : 'u');
  else return 0;
}

template <class T>
inline constexpr std::uint64_t bare_type_id = id_without_arguments<T>();

template <class T>
inline constexpr std::uint64_t type_id = bare_type_id<std::remove_cv_t<std::remove_all_extents_t<T>>>;

// Compilers disagree on whether `auto` matches a reference, and on whether 128 bits make an integer.
template <class... T>
concept whole_values = sizeof...(T) > 0 && (((std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8) && ...);

template <class T>
inline constexpr std::uint64_t bare_type_id<T*> = mix(type_id<T>, '*');
template <template <class...> class C, class... T>
inline constexpr std::uint64_t bare_type_id<C<T...>> = hash_name(types_template<C>(), type_id<T>...);
template <template <auto...> class C, auto... V>
  requires whole_values<decltype(V)...>
inline constexpr std::uint64_t bare_type_id<C<V...>> =
    hash_name(values_template<C>(), static_cast<std::uint64_t>(V)...);
template <template <class, auto...> class C, class T, auto... V>
  requires whole_values<decltype(V)...>
inline constexpr std::uint64_t bare_type_id<C<T, V...>> =
    hash_name(mixed_template<C>(), type_id<T>, static_cast<std::uint64_t>(V)...);

}  // namespace coll::detail
