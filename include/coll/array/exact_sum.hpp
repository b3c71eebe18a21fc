// Adds floating-point numbers without rounding. All is done in integers, so that neither their order, nor the
// compiler's flags, nor the thread's floating-point modes matter.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "coll/data/bfloat16.hpp"
#include "coll/data/integer.hpp"
#include "coll/data/lanes.hpp"

namespace coll::detail {

/// The bits of a `Real`. A finite magnitude is `significand << place` times the least subnormal number.
template <class Real>
struct real_bits {
  using word = std::conditional_t<sizeof(Real) == 8, std::uint64_t,
                                  std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint16_t>>;
  static constexpr unsigned precision = is_bfloat16<Real> ? 8 : is_binary16<Real> ? 11 : sizeof(Real) == 4 ? 24 : 53;
  static constexpr unsigned fraction_bits = precision - 1;
  static constexpr std::uint64_t least_normal = std::uint64_t{1} << fraction_bits;
  static constexpr std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(Real) - 1);
  static constexpr std::uint64_t infinity = sign - least_normal;
  /// Also the place of infinities and NaNs.
  static constexpr std::size_t places = (infinity >> fraction_bits) - 1;

  static real_bits at(const std::byte* values, std::size_t index) {
    return {load_unaligned<word>(values + index * sizeof(Real))};
  }

  /// The types of adapters have NaNs of their own.
  static std::uint64_t nan() {
    if constexpr (!std::is_class_v<Real> || std::is_same_v<Real, bfloat16>) {
      return infinity | least_normal / 2;
    } else {
      const auto own = static_cast<Real>(std::numeric_limits<double>::quiet_NaN());
      return load_unaligned<word>(&own);
    }
  }

  [[nodiscard]] bool is_negative() const { return bits >= sign; }
  [[nodiscard]] bool is_finite() const { return (bits & infinity) != infinity; }
  [[nodiscard]] std::size_t place() const { return larger((bits & infinity) >> fraction_bits, 1) - 1; }
  [[nodiscard]] std::uint64_t fraction() const { return bits & (least_normal - 1); }
  [[nodiscard]] std::uint64_t significand() const { return fraction() | std::min(bits & infinity, least_normal); }

  std::uint64_t bits;
};

/// A fixed-point number wide enough for 2^63 of `Real`, in units of the least one. After `carry`, two of them are added
/// by adding their words.
template <class Real>
class exact_sum {
  using format = real_bits<Real>;

 public:
  static constexpr std::size_t digits = (format::places + format::precision) / 32 + 3;

  void add(format value) {
    if (value.is_finite()) add(value.place(), value.significand(), value.is_negative());
    else words_[value.fraction() != 0 ? nans : infinities + (value.is_negative() ? 1 : 0)] = 1;
  }

  /// Adds or subtracts `magnitude << place`, in three digits. `carry` is due after 2^30 calls.
  void add(std::size_t place, std::uint64_t magnitude, bool is_negative) {
    const std::int64_t sign = 1 - 2 * static_cast<std::int64_t>(is_negative);
    const std::uint64_t upper = magnitude >> (32 - place % 32);
    words_[place / 32] += sign * static_cast<std::int64_t>(magnitude << place % 32 & digit_mask);
    words_[place / 32 + 1] += sign * static_cast<std::int64_t>(upper & digit_mask);
    words_[place / 32 + 2] += sign * static_cast<std::int64_t>(upper >> 32U);
  }

  /// Brings all digits but the last, which has the sign, into [0, 2^32).
  void carry() {
    std::int64_t rest = 0;
    for (std::size_t i = 0; i + 1 != digits; ++i) {
      rest += words_[i];
      words_[i] = rest & std::int64_t{digit_mask};
      rest >>= 32;
    }
    words_[digits - 1] += rest;
  }

  /// The bits of the nearest `Real`; a tie goes to the even one.
  [[nodiscard]] std::uint64_t rounded() {
    const bool rises = words_[infinities] != 0;
    const bool falls = words_[infinities + 1] != 0;
    if (words_[nans] != 0 || (rises && falls)) return format::nan();
    if (rises || falls) return format::infinity | (falls ? format::sign : 0);
    carry();
    if (words_[digits - 1] >= 0) return rounded_magnitude();
    for (std::int64_t& word : words_) word = -word;
    carry();
    return format::sign | rounded_magnitude();
  }

 private:
  static constexpr std::uint64_t digit_mask = 0xffffffffU;
  static constexpr std::size_t infinities = digits;
  static constexpr std::size_t nans = digits + 2;

  [[nodiscard]] std::uint64_t rounded_magnitude() const {
    std::size_t used = digits;
    while (used != 0 && words_[used - 1] == 0) --used;
    if (used == 0) return 0;
    const auto digit = [&](std::size_t i) { return i < used ? static_cast<std::uint64_t>(words_[used - 1 - i]) : 0; };
    const std::size_t width = 64 - to_size(std::countl_zero(digit(0)));
    // The leading 64 bits, of which the last also stands for all that follow.
    std::uint64_t leading = digit(0) << (64 - width) | digit(1) << (32 - width) | digit(2) >> width;
    for (std::size_t i = 2; i < used; ++i) leading |= (i == 2 ? digit(i) << (64 - width) : digit(i)) != 0 ? 1U : 0U;
    const std::size_t length = 32 * (used - 1) + width;
    const std::size_t precision = smaller(length, format::precision);
    const std::uint64_t kept = leading >> (64 - precision);
    const bool rounds_up = (leading << precision | (kept & 1U)) > std::uint64_t{1} << 63U;
    // A significand's leading bit, and a carry out of it, count toward the exponent.
    const std::uint64_t bits =
        (std::uint64_t{length - precision} << format::fraction_bits) + kept + (rounds_up ? 1 : 0);
    return bits < format::infinity ? bits : format::infinity;
  }

  std::array<std::int64_t, digits + 3> words_{};
};

}  // namespace coll::detail
