// Adds doubles without rounding, in integers, so that neither their order nor the compiler's flags matter.
#pragma once

#include <array>
#include <limits>
#include <vector>

#include "coll/data/integer.hpp"
#include "coll/data/lanes.hpp"

namespace coll::detail {

COLL_DETAIL_PRECISE_BEGIN

/// A fixed-point number wide enough for 2^63 doubles, in units of the least one. After `carry`, two of them are added
/// by adding their words.
class exact_sum {
 public:
  /// The leading 12 bits of a double, and its significand as an integer.
  static constexpr std::size_t head_of(std::uint64_t bits) { return bits >> 52U; }
  static constexpr std::uint64_t significand_of(std::uint64_t bits) {
    return (bits & fraction_mask) | ((bits & exponent_mask) != 0 ? fraction_mask + 1 : 0);
  }
  static constexpr bool is_finite(std::uint64_t bits) { return (bits & exponent_mask) != exponent_mask; }

  void add(std::uint64_t bits) {
    if (is_finite(bits)) add(head_of(bits), significand_of(bits));
    else words_[(bits & fraction_mask) != 0 ? nans : infinities + (bits >> 63U)] = 1;
  }

  /// Adds a sum of significands of doubles that have one head. `carry` is due after 2^30 calls.
  void add(std::size_t head, std::uint64_t significands) {
    const std::size_t place = larger(head & 0x7ffU, 1) - 1;
    const std::int64_t sign = head > 0x7ffU ? -1 : 1;
    const std::uint64_t upper = significands >> (32 - place % 32);
    words_[place / 32] += sign * static_cast<std::int64_t>(significands << place % 32 & digit_mask);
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

  /// The nearest number with `precision` significant bits; a tie goes to the even one.
  [[nodiscard]] double rounded(int precision) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const bool rises = words_[infinities] != 0;
    const bool falls = words_[infinities + 1] != 0;
    if (words_[nans] != 0 || (rises && falls)) return std::numeric_limits<double>::quiet_NaN();
    if (rises || falls) return rises ? infinity : -infinity;
    carry();
    if (words_[digits - 1] >= 0) return rounded_magnitude(precision);
    for (std::int64_t& word : words_) word = -word;
    carry();
    return -rounded_magnitude(precision);
  }

 private:
  static constexpr std::uint64_t fraction_mask = (std::uint64_t{1} << 52U) - 1;
  static constexpr std::uint64_t exponent_mask = std::uint64_t{0x7ff} << 52U;
  static constexpr std::uint64_t digit_mask = 0xffffffffU;
  static constexpr std::size_t digits = 68;
  static constexpr std::size_t infinities = digits;
  static constexpr std::size_t nans = digits + 2;

  [[nodiscard]] double rounded_magnitude(int precision) const {
    std::size_t used = digits;
    while (used != 0 && words_[used - 1] == 0) --used;
    if (used == 0) return 0;
    const auto digit = [&](std::size_t i) { return i < used ? static_cast<std::uint64_t>(words_[used - 1 - i]) : 0; };
    const int width = 64 - std::countl_zero(digit(0));
    // The leading 64 bits, of which the last also stands for all that follow.
    std::uint64_t leading = digit(0) << (64 - width) | digit(1) << (32 - width) | digit(2) >> width;
    for (std::size_t i = 2; i < used; ++i) leading |= (i == 2 ? digit(i) << (64 - width) : digit(i)) != 0 ? 1U : 0U;
    const std::uint64_t kept = leading >> (64 - precision);
    const bool rounds_up = (leading << precision | (kept & 1U)) > std::uint64_t{1} << 63U;
    return __builtin_ldexp(static_cast<double>(kept + (rounds_up ? 1 : 0)),
                           32 * static_cast<int>(used - 1) + width - precision - 1074);
  }

  std::array<std::int64_t, digits + 3> words_{};
};

COLL_DETAIL_PRECISE_END

template <class Real>
std::uint64_t double_bits_at(const std::byte* values, std::size_t index) {
  return bits_of(load_unaligned<Real>(values + index * sizeof(Real)));
}

/// Stands before an `exact_sum` for many values: each costs one addition, to the bin for its sign and exponent.
class exponent_bins {
 public:
  /// From this many values on, the bins repay the time it takes to drain them.
  static constexpr std::size_t worthwhile = 256;

  template <class Real>
  void add(const std::byte* values, std::size_t count, exact_sum& total) {
    bins_.resize(heads * ways);
    std::uint64_t* const bins = bins_.data();
    std::uint64_t used = used_;
    const auto add_one = [&](std::size_t index, std::size_t way) __attribute__((always_inline)) {
      const std::uint64_t bits = double_bits_at<Real>(values, index);
      if (!exact_sum::is_finite(bits)) [[unlikely]]
        return total.add(bits);
      std::uint64_t& bin = bins[exact_sum::head_of(bits) * ways + way];
      used |= std::uint64_t{1} << exact_sum::head_of(bits) / group;
      bin += exact_sum::significand_of(bits);
      if (bin >> 63U != 0) [[unlikely]]
        total.add(exact_sum::head_of(bits), std::exchange(bin, 0));
    };
    std::size_t i = 0;
    for (; i + ways <= count; i += ways) {
      add_one(i, 0);
      add_one(i + 1, 1);
    }
    if (i != count) add_one(i, 0);
    used_ = used;
  }

  void drain(exact_sum& total) {
    for (; used_ != 0; used_ &= used_ - 1) {
      const std::size_t first = to_size(std::countr_zero(used_)) * group * ways;
      for (std::size_t i = first; i != first + group * ways; ++i)
        if (bins_[i] != 0) total.add(i / ways, std::exchange(bins_[i], 0));
    }
  }

 private:
  static constexpr std::size_t heads = 4096;
  static constexpr std::size_t group = heads / 64;
  /// Neighbors often share an exponent, and would wait for each other at a single bin.
  static constexpr std::size_t ways = 2;

  std::vector<std::uint64_t> bins_;
  std::uint64_t used_ = 0;  ///< One bit for each group of heads.
};

}  // namespace coll::detail
