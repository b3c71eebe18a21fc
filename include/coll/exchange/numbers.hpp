// Members of option structs that take integers of any type, which braces would otherwise refuse to narrow.
#pragma once

#include <vector>

#include "coll/data/shape.hpp"

namespace coll {

/// One integer of any type for each of `N` axes: `{ny, nx}`, a `std::array`, a shape, or one number for all. The call
/// that uses it checks the values.
template <std::size_t N>
class per_axis {
 public:
  /// Zeros.
  constexpr per_axis() = default;

  /// Takes them one by one.
  template <integer... Values>
    requires(sizeof...(Values) == N)
  constexpr per_axis(Values... values) : values_{detail::any_integer{values}.clamped()...} {}

  /// Takes one number, without braces, for all axes.
  template <integer T>
  constexpr per_axis(T value) {
    values_.fill(detail::any_integer{value}.clamped());
  }

  template <integer T>
    requires(N > 1)
  explicit per_axis(T) = delete;  // braces need a number for each axis

  /// Takes them from an array.
  template <integer T>
  constexpr per_axis(const std::array<T, N>& values) {
    for (std::size_t axis = 0; axis != N; ++axis) values_[axis] = detail::any_integer{values[axis]}.clamped();
  }

  /// Takes the extents of a shape.
  template <any_shape Shape>
    requires(Shape::ndim == N)
  constexpr per_axis(const Shape& extents) : per_axis(extents.extents()) {}

  /// The value for an axis, which is not checked.
  constexpr std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  /// The same, to read.
  constexpr std::int64_t operator[](std::size_t axis) const { return values_[axis]; }

  /// All values.
  [[nodiscard]] constexpr const std::array<std::int64_t, N>& values() const { return values_; }

 private:
  std::array<std::int64_t, N> values_{};
};

/// A member of an option struct that is made from any integer or `no_rank`, and is read as an integer.
class loose_integer {
 public:
  /// The call that uses it checks the value.
  template <rank_value T>
  constexpr loose_integer(T value) : value_(detail::any_integer{+value}.clamped()) {}

  /// The value, or the nearest one that fits.
  constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

/// A vector of indices that can be made from any integers, or any range of them.
class index_list : public std::vector<std::int64_t> {
 public:
  /// Empty.
  index_list() = default;

  /// Takes them one by one.
  index_list(std::initializer_list<loose_integer> indices) {
    for (const std::int64_t index : indices) push_back(index);
  }

  /// Copies a range.
  template <integer_range Range>
  index_list(const Range& indices) {
    for (const auto index : indices) push_back(detail::any_integer{index}.clamped());
  }
};

namespace detail {

/// For deleted overloads, where one number is more likely a slip than meant for all axes.
template <std::size_t N>
struct lone_number {
  template <integer T>
    requires(N > 1)
  lone_number(T);
};

using number_span = std::span<const std::int64_t>;

/// "2 x -1" or "2, -1"
template <class Numbers = number_span>
[[gnu::cold]] std::string numbers_text(const Numbers& numbers, const char* between) {
  std::string result;
  for (const auto number : numbers) append(result, {result.empty() ? "" : between, number});
  return result;
}

}  // namespace detail
}  // namespace coll
