// Sums axes of a distributed array exactly, and rounds each result once.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "coll/array/local_fold.hpp"
#include "coll/array/operations.hpp"
#include "coll/data/integer.hpp"

namespace coll::detail {

// Adds doubles without rounding, in integers, so that neither their order nor the compiler's flags matter.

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

template <class Real>
std::uint64_t double_bits_at(const std::byte* values, std::size_t index) {
  Real value;
  std::memcpy(&value, values + index * sizeof value, sizeof value);
  return std::bit_cast<std::uint64_t>(static_cast<double>(value));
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

/// Numbers that a double holds exactly, and complex ones made of them.
template <class T>
concept exactly_summed = half_float<T> || one_of<operand_t<op_kind::sum, T>, float, double>;

template <exactly_summed T>
class exact_folder {
  using real = operand_t<op_kind::sum, T>;
  static constexpr std::size_t components = complex_number<T> ? 2 : 1;
  static constexpr int precision = is_bfloat16<T> ? 8 : is_binary16<T> ? 11 : sizeof(real) == sizeof(float) ? 24 : 53;
  static constexpr std::size_t chunk = 2048;

 public:
  static constexpr T zero{};
  /// For the ranks to compare; it folds nothing itself.
  static constexpr reduction_type type{.name = "a reproducible sum"};
  static constexpr reducer op{&type, nullptr, &zero};

  exact_folder(const array_state& source, axis_set folded)
      : source_(source),
        table_(source.local, folded, true),
        lines_(table_.by_result()),
        spans_ranks_(has_axis(folded, source.layout.axis)) {}

  /// Writes results to `out`, from the one at position `first` on. If the split axis stays, they are this rank's own.
  void sum_into(const region& out, std::size_t first, const call_site& site) {
    constexpr std::size_t batch = 256;
    small_list<exact_sum, components> sums;
    std::vector<real> values;
    for (std::size_t done = 0; done < table_.results; done += batch) {
      const std::size_t count = smaller(batch, table_.results - done);
      sums.reset(count * components);
      for (std::size_t i = 0; i != count; ++i) add_line(done + i, &sums[i * components]);
      if (spans_ranks_) add_across_ranks(sums, site);
      const std::size_t low = std::clamp(first, done, done + count);
      const std::size_t high = std::clamp(first + out.count(), done, done + count);
      values.clear();
      for (std::size_t i = (low - done) * components; i != (high - done) * components; ++i)
        values.push_back(static_cast<real>(sums[i].rounded(precision)));
      write(out, (low - first) * sizeof(T), (high - low) * sizeof(T), reinterpret_cast<std::byte*>(values.data()));
    }
  }

 private:
  void add_line(std::size_t line, exact_sum* totals) {
    const bool is_long = table_.operands >= exponent_bins::worthwhile;
    for (std::size_t done = 0; done < table_.operands; done += chunk) {
      const std::size_t count = smaller(chunk, table_.operands - done);
      const std::byte* const values =
          readable(lines_, (line * table_.operands + done) * sizeof(T), count * sizeof(T), room_.data());
      if (is_long && components == 1) bins_.add<real>(values, count, *totals);
      else
        for (std::size_t i = 0; i != count * components; ++i)
          totals[i % components].add(double_bits_at<real>(values, i));
      if (done % (chunk << 8U) == 0 && done != 0)
        for (std::size_t i = 0; i != components; ++i) totals[i].carry();
    }
    if (is_long) bins_.drain(*totals);
  }

  void add_across_ranks(small_list<exact_sum, components>& sums, const call_site& site) const {
    for (exact_sum& total : sums) total.carry();
    // Dependent, so that only programs that use it instantiate the kernel.
    using word = std::conditional_t<exactly_summed<T>, std::uint64_t, void>;
    allreduce_words(source_.comm, describe_bytes(sums.data(), sums.bytes()),
                    {&built_in_reduction_type<op_kind::sum, word>}, site);
  }

  const array_state& source_;
  operand_table table_;
  region lines_;
  bool spans_ranks_;
  exponent_bins bins_;
  std::vector<std::byte> room_ = std::vector<std::byte>(smaller(chunk, table_.operands) * sizeof(T));
};

template <class T>
T exact_value(const array_state& source, const call_site& site) {
  T value{};
  prepare_fold(source, {}, exact_folder<T>::op, nullptr, site);
  with_staging([&] { exact_folder<T>{source, every_axis}.sum_into(detail::describe(value), 0, site); });
  return value;
}

template <class T>
array_state exact_array(const array_state& source, integer_span given, const array_kind& kind, const call_site& site) {
  const fold_plan plan = prepare_fold(source, given, exact_folder<T>::op, &kind, site);
  const array_state& result = plan.result;
  const std::size_t first = has_axis(plan.folded, source.layout.axis) ? stripes{result.layout, result.rank()}.first : 0;
  with_staging([&] { exact_folder<T>{source, plan.folded}.sum_into(result.local, first, site); });
  return result;
}

}  // namespace coll::detail
