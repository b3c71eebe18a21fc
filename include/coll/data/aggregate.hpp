// Finds out, without macros, whether every field of an aggregate has a wanted property.
//
// A probe converts to the wanted types only. Braces full of probes initialize fields up to the first unwanted one,
// running through C arrays item by item. If nothing can follow the longest such list, all fields are wanted.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <utility>

namespace coll::detail {

/// The most fields, C arrays counted item by item, that are inspected.
inline constexpr std::size_t max_fields = 16384;

// No conversion is ever called. They have bodies since clang instantiates a field's constexpr constructor that uses
// one.
template <template <class> class Wanted>
class field_probe {
 public:
  template <class Field>
    requires(Wanted<Field>::value)
  operator Field() const& {
    std::abort();
  }

 private:
  // If it were absent, or under clang deleted, the braces would run on into an unwanted field's own fields. With `&&`
  // it is as good a match as a constructor that takes anything, as a variant's does, and so that cannot win.
  template <class Field>
    requires(!Wanted<Field>::value)
  operator Field() &&;
};

struct any_field {
  template <class Field>
  operator Field() const {
    std::abort();
  }
};

/// For a field whose constructor takes anything.
struct any_argument {};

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
  return requires { T{repeated<Probe, I>{}..., {}}; } || requires { T{repeated<Probe, I>{}..., any_field{}}; } ||
         requires { T{repeated<Probe, I>{}..., any_argument{}}; };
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

}  // namespace coll::detail
