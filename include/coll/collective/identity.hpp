// The value that an `exscan` starts from.
#pragma once

#include "coll/data/any_op.hpp"

namespace coll {

namespace detail {

template <class Number, class T>
concept number_for = std::is_arithmetic_v<Number> &&
                     (std::same_as<T, any_element> ||
                      (std::is_constructible_v<T, Number> && std::same_as<T, innermost_t<T>> &&
                       !std::is_aggregate_v<T> && !(std::is_floating_point_v<Number> && std::is_integral_v<T>)));

}  // namespace detail

/// A value that can stand for an element of `B`: a floating-point one only where the elements are no integers.
template <class T, class B>
concept identity_for = std::same_as<std::remove_cvref_t<T>, element_of<B>> ||
                       detail::number_for<std::remove_cvref_t<T>, detail::canonical_t<element_of<B>>>;

namespace detail {

/// `exscan(comm, count, offset)` reads as an input and an output, and must not overwrite `count`.
template <class Identity, class Data>
concept looks_like_output = ndim_of<Data> == 0 && std::is_lvalue_reference_v<Identity> && output_for<Identity, Data>;

/// An integer must keep its value. Any other number may be rounded, but not to infinity.
template <class T, class Given>
bool keeps_value(const T& converted, Given given) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<Given>(converted) == given && (converted > T{}) == (given > Given{});
  else if constexpr (complex_number<T>) return detail::keeps_value(converted.real(), given);
  else if constexpr (half_float<T>) return detail::keeps_value(static_cast<float>(converted), given);
  else if constexpr (std::is_floating_point_v<T>)
    return is_finite(converted) || !is_finite(static_cast<long double>(given));
  else return true;
}

/// Writes `given` as a `T`, and returns whether it fits.
template <class T, class Given>
bool convert_number(Given given, std::byte* to) {
  if constexpr (std::same_as<T, binary16>) {
    // The kernel converts on any compiler.
    constexpr float overflow = 65520;
    const auto wide = static_cast<float>(given);
    reducer{&built_in_reduction_type<op_kind::sum, T>}.finish(to, reinterpret_cast<const std::byte*>(&wide), sizeof(T),
                                                              1);
    return (wide > -overflow && wide < overflow) || !is_finite(static_cast<long double>(given));
  } else if constexpr (complex_number<T>) {
    return detail::convert_number<typename T::value_type>(given, to);
  } else if constexpr (number_for<Given, T>) {
    const auto converted = static_cast<T>(given);
    std::memcpy(to, &converted, sizeof converted);
    return detail::keeps_value(converted, given);
  } else {
    return false;
  }
}

template <class... Types>
struct number_converter {
  template <class Given>
  static bool convert(Given given, dtype type, std::byte* to) {
    return ((type == dtype_of<Types> && detail::convert_number<Types>(given, to)) || ...);
  }
};

/// For an `any_view`. It is converted once the dtype is known.
template <class Given, class Op>
struct with_any_identity {
  /// Null if it does not fit.
  const void* identity_as(dtype type) {
    return with_dtypes<number_converter>::convert(given, type, converted) ? converted : nullptr;
  }

  Given given;
  Op op;
  alignas(double) std::byte converted[2 * sizeof(double)]{};
};

template <class T, class Op>
struct with_identity {
  [[nodiscard]] const void* identity_as(dtype type) const {
    return identity && type == dtype_of<T> ? std::addressof(*identity) : nullptr;
  }

  /// Empty if it does not fit.
  std::conditional_t<large_element<T>, std::shared_ptr<const T>, std::optional<T>> identity;
  Op op;
};

template <class T, class Given, class Op>
auto starting_from(const Given& identity, Op op) {
  if constexpr (std::same_as<T, any_element>) return with_any_identity<Given, Op>{identity, std::move(op)};
  else {
    with_identity<T, Op> result{{}, std::move(op)};
    if constexpr (large_element<T>) result.identity = std::make_shared<const T>(identity);
    else if constexpr (std::same_as<T, std::remove_cv_t<Given>>) result.identity.emplace(identity);
    else if (const auto converted = static_cast<canonical_t<T>>(identity); detail::keeps_value(converted, identity))
      result.identity.emplace(detail::from_canonical<T>(converted));
    return result;
  }
}

}  // namespace detail
}  // namespace coll
