// Floating-point numbers of 16 bits.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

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

}  // namespace detail
}  // namespace coll
