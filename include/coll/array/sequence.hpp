// The evenly spaced numbers of `arange`. Each follows from its index alone, and so not from the split.
#pragma once

#include <limits>

#include "coll/data/datatype.hpp"
#include "coll/data/floating.hpp"

namespace coll::detail {

/// Exact for bounds of any integer type.
template <class T>
class whole_sequence {
  __extension__ using wide = __int128;

 public:
  whole_sequence(any_integer start, any_integer stop, any_integer step)
      : start_(widened(start)), stop_(widened(stop)), step_(widened(step)) {}

  [[nodiscard]] std::size_t checked_count(const call_site& site) const {
    if (step_ == 0) site.fail({"the step is 0"});
    const wide distance = step_ < 0 ? start_ - stop_ : stop_ - start_;
    if (distance <= 0) return 0;
    const wide steps = (distance - 1) / (step_ < 0 ? -step_ : step_);
    if constexpr (integer<T>)
      for (const wide end : {start_, start_ + steps * step_})
        if (end < std::numeric_limits<T>::min() || end > std::numeric_limits<T>::max())
          site.fail({"the number ", end < 0 ? "-" : "", static_cast<std::uint64_t>(end < 0 ? -end : end),
                     " does not fit ", element_name<T>()});
    if (steps >= max_size) site.fail({"the number of elements overflows"});
    return static_cast<std::size_t>(steps) + 1;
  }

  [[nodiscard]] std::uint64_t key() const {
    return mix(mix(1, static_cast<std::uint64_t>(start_)), static_cast<std::uint64_t>(step_));
  }

  T operator[](std::size_t index) const {
    const wide number = start_ + index * step_;
    return number < 0 ? static_cast<T>(static_cast<std::int64_t>(number))
                      : static_cast<T>(static_cast<std::uint64_t>(number));
  }

 private:
  static wide widened(any_integer number) {
    return number.negative() ? -wide{number.magnitude()} : wide{number.magnitude()};
  }

  wide start_;
  wide stop_;
  wide step_;
};

/// Computed in `double` or better, as by NumPy.
template <class T>
struct real_sequence {
  using real = std::conditional_t<std::same_as<T, long double>, long double, double>;

  [[nodiscard]] std::size_t checked_count(const call_site& site) const {
    for (const real bound : {start, stop, step})
      if (!is_finite(bound)) site.fail({"the start, the stop and the step must be finite"});
    if (!(step < 0 || step > 0)) site.fail({"the step is 0"});
    if (!(step < 0 ? stop < start : start < stop)) return 0;
    const real steps = rounded(stop - start) / rounded(step);
    if (!(steps < static_cast<real>(max_size))) site.fail({"the number of elements overflows"});
    const auto whole = static_cast<std::size_t>(steps);
    return whole == 0 || static_cast<real>(whole) < steps ? whole + 1 : whole;
  }

  [[nodiscard]] std::uint64_t key() const { return mix(mix(1, bits_of(start)), bits_of(step)); }

  T operator[](std::size_t index) const { return static_cast<T>(start + rounded(static_cast<real>(index) * step)); }

  real start;
  real stop;
  real step;
};

template <class T, class... Bounds>
auto spaced_numbers(Bounds... bounds) {
  if constexpr ((integer<Bounds> && ...)) return whole_sequence<T>{bounds...};
  else return real_sequence<T>{static_cast<typename real_sequence<T>::real>(bounds)...};
}

}  // namespace coll::detail
