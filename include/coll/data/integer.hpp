// Integers of any type, held without loss until they are range-checked.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace coll {

/// What ranks, tags, counts and extents accept: any integer type, but neither `bool` nor a floating-point type.
template <class T>
concept integer = std::is_integral_v<std::remove_cvref_t<T>> && !std::is_same_v<std::remove_cvref_t<T>, bool> &&
                  sizeof(T) <= sizeof(std::uint64_t);

namespace detail {

/// The most elements or bytes that one buffer may hold.
inline constexpr std::size_t max_size = PTRDIFF_MAX;

/// Reads what public types keep from their users. They befriend it.
struct private_access {
  template <class T>
  static T make(auto... arguments) {
    return T{std::move(arguments)...};
  }
  static constexpr auto& value(auto& holder) { return holder.value_; }
  static const auto& state(const auto& handle) { return *handle.state_; }
  static const auto& plan(const auto& handle) { return handle.plan_; }
};

constexpr const auto& value_of(const auto& holder) { return private_access::value(holder); }

class any_integer {
 public:
  constexpr any_integer() = default;

  template <integer T>
  constexpr any_integer(T value) : bits_(static_cast<std::uint64_t>(+value)) {
    if constexpr (std::is_signed_v<T>) negative_ = value < 0;
  }

  [[nodiscard]] constexpr bool negative() const { return negative_; }
  [[nodiscard]] constexpr std::uint64_t magnitude() const { return negative_ ? 0 - bits_ : bits_; }

  /// Whether 0 <= value < end.
  [[nodiscard]] constexpr bool below(any_integer end) const { return !negative_ && bits_ < end.bits_; }

  /// The value, or the nearest one that fits.
  [[nodiscard]] constexpr std::int64_t clamped() const {
    return negative_ || bits_ <= INT64_MAX ? static_cast<std::int64_t>(bits_) : INT64_MAX;
  }

  friend constexpr bool operator==(any_integer, any_integer) = default;

 private:
  std::uint64_t bits_ = 0;
  bool negative_ = false;
};

/// For a value that is known not to be negative.
constexpr std::size_t to_size(std::ptrdiff_t value) { return static_cast<std::size_t>(value); }

/// For a value that is known to be at most `max_size`.
constexpr std::ptrdiff_t to_signed(std::size_t value) { return static_cast<std::ptrdiff_t>(value); }

constexpr std::size_t smaller(std::size_t a, std::size_t b) { return a < b ? a : b; }
constexpr std::size_t larger(std::size_t a, std::size_t b) { return a < b ? b : a; }
constexpr std::size_t divide_up(std::size_t n, std::size_t unit) { return (n + unit - 1) / unit; }
constexpr std::size_t round_up(std::size_t n, std::size_t unit) { return divide_up(n, unit) * unit; }
constexpr std::size_t round_down(std::size_t n, std::size_t unit) { return n / unit * unit; }

/// Most sizes are powers of two, and a division costs a small call a tenth of its time.
constexpr std::size_t exact_quotient(std::size_t n, std::size_t unit) {
  return (unit & (unit - 1)) == 0 ? n >> std::countr_zero(unit) : n / unit;
}

/// How much of `total` lies in [offset, offset + most).
constexpr std::size_t piece_length(std::size_t total, std::size_t offset, std::size_t most) {
  return offset < total ? smaller(total - offset, most) : 0;
}

/// Where block `index` begins when `total` items form `blocks` blocks and the first ones hold one more.
constexpr std::size_t block_start(std::size_t total, std::size_t blocks, std::size_t index) {
  return index * (total / blocks) + smaller(index, total % blocks);
}

}  // namespace detail
}  // namespace coll
